"""Modules of the first release that its pickles name, and where their contents are now."""

import importlib
import sys

_MOVED = {
    "_compare": "simulation._compare",
    "_comparison": "simulation._comparison",
    "_decisions": "decisions._decisions",
    "_explorers": "explorers",
    "_ids": "validation._ids",
    "_rounds": "simulation._rounds",
    "_simulation": "simulation._simulate",
}


def forward_old_modules() -> None:
    """Let `pickle` import each old name."""
    for old, new in _MOVED.items():
        sys.modules[f"dynucb.{old}"] = importlib.import_module(f"dynucb.{new}")
