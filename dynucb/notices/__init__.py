"""What is said beside a result: warnings and progress bars."""

from dynucb.notices._progress import progress_bar
from dynucb.notices._warnings import warn
