"""The kernels' cache on disk, tried on a copy of the package in other processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dynucb

# One row of weight 4 at x = 1. Its kernels are the quickest to compile.
PROGRAM = """
import dynucb
from dynucb.kernels.drivers import learning
policy = dynucb.LinUCB(1).learn([[1.0]], [1.0], weights=[4.0])
hits = len(learning.learn.dispatcher.stats.cache_hits)
print(policy._snapshot().arrays["owner_weights"].item(), hits)
"""


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(dynucb.__file__).parent, folder / "dynucb", ignore=ignore)
    assert run(folder) == (pytest.approx(0.8), 0)
    return folder


@pytest.fixture
def copy(warm, tmp_path):
    return shutil.copytree(warm, tmp_path / "copy")


def python(folder, program, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def run(folder, **variables):
    """The weight that was learned, and whether the kernel came from the cache."""
    finished = python(folder, PROGRAM, **variables)
    assert (finished.returncode, finished.stderr) == (0, "")
    weight, hits = finished.stdout.split()
    return float(weight), int(hits)


def test_a_second_process_reads_the_cache(copy):
    assert run(copy) == (pytest.approx(0.8), 1)


def test_a_change_to_an_inlined_function_in_another_file_takes_effect(copy):
    source = copy / "dynucb" / "kernels" / "linalg" / "update.py"
    source.write_text(source.read_text().replace("+ reward * one_hot", "+ 2.0 * reward * one_hot"))
    assert run(copy) == (pytest.approx(1.6), 0)


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
def test_cache_files_that_were_cut_short_are_replaced(copy, pattern):
    for file in copy.rglob(pattern):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert run(copy) == (pytest.approx(0.8), 0)
    assert run(copy) == (pytest.approx(0.8), 1)


def test_it_compiles_when_no_folder_can_be_written(copy):
    for folder in list(copy.rglob("__pycache__")):
        shutil.rmtree(folder)
        folder.touch()  # A file in the way stops even root.
    nowhere = str(copy / "dynucb" / "py.typed")
    assert run(copy, HOME=nowhere, XDG_CACHE_HOME=nowhere) == (pytest.approx(0.8), 0)


def test_there_is_no_silent_slow_path_without_the_compiler(copy):
    assert "Unset NUMBA_DISABLE_JIT" in python(copy, PROGRAM, NUMBA_DISABLE_JIT="1").stderr


def test_the_kernels_refuse_to_be_imported_under_another_name(copy):
    assert (
        "import this package as dynucb.kernels" in python(copy / "dynucb", "import kernels").stderr
    )
