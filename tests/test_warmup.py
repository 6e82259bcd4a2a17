"""`dynucb warmup` and `dynucb info`, on the checkout's own cache, so nothing compiles twice."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import dynucb
from dynucb.cli import _warmup, main
from dynucb.engine import _cache, _cache_folders

ROOT = Path(__file__).parents[1]

# It searches the heap, and so finds kernels wherever they were defined or made.
WARM_UP = """
import gc, importlib, json, dynucb.cli
from dynucb.kernels.jit.compiling import Entry, Routine
assert dynucb.cli.main(["warmup"]) == 0
for module in MODULES:
    importlib.import_module(module)
kernels = [kernel for kernel in gc.get_objects() if type(kernel) in (Entry, Routine)]
left = [k.function.__name__ for k in kernels if not {"compiled", "address"} & vars(k).keys()]
print(json.dumps({"kernels": len(kernels), "left": left}))
"""

# Permissions do not bind root, so the refusal to write is planted.
READ_ONLY_SERVICE = """
import errno, os, pathlib
from numba.core import event
from dynucb.cli import main

def refuse(*arguments, **options):
    raise OSError(errno.EROFS, "Read-only file system")

os.open = pathlib.Path.mkdir = refuse
with event.install_recorder("numba:run_pass") as passes:
    assert main(["warmup"]) == 0
print(len(passes.buffer))
"""


def python(program, folder=ROOT, **variables):
    command = [sys.executable, "-W", "error", "-c", program]
    finished = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def info(capsys):
    assert main(["info", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def warmed():
    package = Path(dynucb.__file__).parent
    files = [*package.rglob("*.py"), *(package / "kernels").rglob("*.py")]
    names = (".".join(file.relative_to(package.parent).with_suffix("").parts) for file in files)
    modules = [n.removesuffix(".__init__") for n in names if "distributed" not in n]
    modules = [name for name in modules if name != "dynucb.__main__"]
    return json.loads(python(f"MODULES = {modules}{WARM_UP}").splitlines()[-1])


def test_warmup_leaves_no_kernel_uncompiled(warmed, capsys):
    assert warmed["left"] == []
    cache = info(capsys)["cache"]
    assert cache["cached"] == cache["kernels"] == warmed["kernels"] > 50
    assert cache["bytes"] > 100_000
    assert main(["info"]) == 0
    assert "filled        yes" in capsys.readouterr().out


def test_an_image_compiles_nothing_when_moved_touched_and_read_only(warmed, tmp_path):
    ignore = shutil.ignore_patterns("*.pyc", "*.tmp.*")  # Other workers may be writing.
    shutil.copytree(Path(dynucb.__file__).parent, tmp_path / "dynucb", ignore=ignore)
    for file in tmp_path.rglob("*"):
        os.utime(file, (0, 0))
    assert python(READ_ONLY_SERVICE, tmp_path).splitlines()[-1] == "0"


def test_a_cache_for_one_processor_is_empty_for_another(warmed):
    program = "from dynucb.cli import main; main(['info', '--json'])"
    found = json.loads(python(program, NUMBA_CPU_NAME="generic"))
    assert (found["target"]["processor"], found["target"]["pinned"]) == ("generic", True)
    assert (found["cache"]["cached"], found["cache"]["filled"]) == (0, False)


def test_a_cache_of_another_numba_is_empty(warmed, monkeypatch, capsys):
    monkeypatch.setattr(numba, "__version__", "0.1")
    assert info(capsys)["cache"]["cached"] == 0


def test_info_shows_a_named_folder_and_does_not_make_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "named"))
    assert main(["info"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in [str(tmp_path), numba.__version__, "dynucb warmup"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("named", [True, False])
def test_warmup_refuses_a_cache_that_it_cannot_write(named, tmp_path, monkeypatch, capsys):
    blocked = tmp_path / "file"
    blocked.touch()  # A file in the way stops even root.
    places = [blocked / "first", tmp_path / "open" if named else blocked / "second"]
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(blocked) * named)
    for module in _cache_folders, _cache, _warmup:
        monkeypatch.setattr(module, "folders", lambda: places)
    assert main(["warmup"]) == 1
    assert f"cannot write the kernel cache to {places[0]}" in capsys.readouterr().err
    assert info(capsys)["cache"]["writable"] is named


def test_warmup_fails_if_the_kernels_were_not_saved(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(_warmup, "compile_all", list)
    assert main(["warmup"]) == 1
    assert "only 0 of" in capsys.readouterr().err


def test_warmup_needs_the_compiler(monkeypatch, capsys):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    assert main(["warmup"]) == 1
    assert "NUMBA_DISABLE_JIT" in capsys.readouterr().err


def test_a_helper_that_cannot_start_is_done_without(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    monkeypatch.setattr(_warmup, "_MANY", 0)
    assert main(["warmup"]) == 0
