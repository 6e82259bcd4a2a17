"""A clone in which Git made no symlinks, as is usual on Windows."""

import shutil

import pytest

from tests.deployment.installs import PROGRAM, answer, clone_without_symlinks, python


@pytest.fixture
def clone(tmp_path):
    return clone_without_symlinks(tmp_path / "clone")


def test_it_runs_in_place(clone, cache):
    found = answer(python(PROGRAM, cwd=clone, PYTHONPATH=clone, NUMBA_CACHE_DIR=cache))
    assert found == {"learned": [1, 2], "kernels": str(clone / "kernels" / "__init__.py")}


def test_a_copy_of_the_package_alone_says_what_it_lacks(clone):
    shutil.rmtree(clone / "kernels")
    assert (
        "a link to kernels/, which is not there" in python("-c", "import dynucb", cwd=clone).stderr
    )


def test_pip_installs_it(clone, cache, tmp_path):
    pytest.importorskip("setuptools", "70.1", reason="needs setuptools 70.1, to build offline")
    options = "--quiet --no-index --no-deps --no-build-isolation --no-compile --target site"
    process = python("-m", "pip", "install", *options.split(), clone, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    found = answer(python(PROGRAM, cwd=tmp_path, PYTHONPATH="site", NUMBA_CACHE_DIR=cache))
    assert found["kernels"] == str(tmp_path / "site" / "dynucb" / "kernels" / "__init__.py")
