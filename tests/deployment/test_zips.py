"""The package in a zip, or with no sources, and then upgraded."""

import compileall
import py_compile
import shutil
import zipapp

import pytest

from tests.deployment.installs import PROGRAM, answer, install, python

# A kernel that is quick to compile. Numba does not notice when the function it inlines changes.
OUTER = """
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.linalg.inner import release

@entry
def version() -> int:
    return release()
"""
INNER = """
from dynucb.kernels.jit.compiling import inline

@inline
def release() -> int:
    return {}
"""
IMPORT = "import json, pathlib; from dynucb.kernels.drivers.outer import version"
REPORT = "print(json.dumps([version(), len(version.dispatcher.stats.cache_hits)]))"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The package and the kernel above, with bytecode beside each source."""
    site = install(tmp_path_factory.mktemp("built"))
    (site / "dynucb" / "kernels" / "drivers" / "outer.py").write_text(OUTER)
    compileall.compile_dir(site, quiet=1, legacy=True)
    return site


@pytest.fixture
def site(built, tmp_path):
    return shutil.copytree(built, tmp_path / "site")


def release(site, number):
    inner = site / "dynucb" / "kernels" / "linalg" / "inner.py"
    inner.write_text(INNER.format(number))
    py_compile.compile(inner, inner.with_suffix(".pyc"))
    return inner


@pytest.mark.parametrize("has_sources", [True, False], ids=["sources", "bytecode"])
def test_an_upgraded_zip_runs_its_new_kernels(site, has_sources, tmp_path):
    def ship(number):
        release(site, number)
        for source in [] if has_sources else list(site.rglob("*.py")):
            source.unlink()
        return shutil.make_archive(tmp_path / "library", "zip", site)

    def start(archive):
        return answer(python("-c", f"{IMPORT}; {REPORT}", cwd=tmp_path, PYTHONPATH=archive))

    archive = ship(1)
    assert [start(archive), start(archive)] == [[1, 0], [1, 1]]
    assert start(ship(2)) == [2, 0]


def test_an_upgrade_under_a_running_process_does_not_spoil_the_cache(site, tmp_path):
    upgrade = f"pathlib.Path({str(release(site, 1))!r}).write_text({INNER.format(20)!r})"
    assert answer(python("-c", f"{IMPORT}; {upgrade}; {REPORT}", cwd=site)) == [1, 0]
    assert answer(python("-c", f"{IMPORT}; {REPORT}", cwd=site)) == [20, 0]


def test_nothing_is_cached_under_an_importer_that_lists_no_modules(site):
    release(site, 1)
    program = f"import pkgutil; pkgutil.iter_modules = lambda *_: []; {IMPORT}; {REPORT}"
    assert answer(python("-c", program, cwd=site)) == [1, 0]
    assert not list(site.rglob("*.nbc"))


def test_a_zipapp_uses_the_kernels_that_a_plain_install_compiled(cache, tmp_path):
    site, app = install(tmp_path / "site"), tmp_path / "app.pyz"
    shutil.copy(PROGRAM, site / "__main__.py")
    zipapp.create_archive(site, app, compressed=True)
    found = answer(python(app, "read-only", cwd=tmp_path, NUMBA_CACHE_DIR=cache))
    assert found == {"learned": [1, 2], "kernels": str(app / "dynucb" / "kernels" / "__init__.py")}
