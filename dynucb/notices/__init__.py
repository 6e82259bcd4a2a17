"""What is said beside a result: warnings, progress bars and HTML."""

from dynucb.notices._html import Markup, html_table, shortened, tag
from dynucb.notices._progress import progress_bar
from dynucb.notices._warnings import warn
