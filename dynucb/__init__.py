"""Fast, exact contextual bandits."""

from dynucb._rounds import Rounds

__version__ = "0.1.0"
__all__ = ["Rounds"]
