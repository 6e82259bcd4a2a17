import shutil

import pytest

from dynucb.engine import compile_all, survey_cache
from dynucb.engine._cache import cached_files


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """A value for NUMBA_CACHE_DIR, with a copy of the checkout's kernels: none compiles twice."""
    if not survey_cache().filled:
        compile_all()
    folder = tmp_path_factory.mktemp("cache")
    for file, inner in cached_files():
        (folder / "dynucb" / inner).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / "dynucb" / inner)
    return folder


@pytest.fixture
def homeless(monkeypatch):
    """A user as containers have them, with no HOME and no entry in the list of users."""
    pwd = pytest.importorskip("pwd")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
