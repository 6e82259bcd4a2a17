"""`python -m dynucb` is the command `dynucb`."""

import sys

from dynucb.cli import main

if __name__ == "__main__":
    sys.exit(main())
