"""The asv suite. It uses the public API alone, so that it can measure any commit.

asv imports this folder as a package of its own, so `workloads.py` here is a link.
"""

import os
from pathlib import Path

import dynucb

# Were an installed dynucb to win the import, the guard would compare it with itself, and pass.
if (tree := os.environ.get("BENCH_TREE")) and Path(dynucb.__file__).parents[1] != Path(tree):
    raise ImportError(f"dynucb should come from {tree}, but it is {dynucb.__file__}")
