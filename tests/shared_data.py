"""Where the tests look for public data that the repository may not hold."""

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def data_or_skip(name: str) -> Path:
    """Return the folder of the data set `name`, or skip the test that needs it."""
    folder = SHARED_DATA / name
    if not folder.is_dir():
        pytest.skip(f"needs the data set {name}, which is not in {SHARED_DATA}")
    return folder
