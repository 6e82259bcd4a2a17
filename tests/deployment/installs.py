"""Copies of the package as it is shipped, and a way to run a program on one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.serving.processes import PATIENCE, ROOT

PROGRAM = Path(__file__).with_name("program.py")
COMPILED = 3  # the program's exit code if Numba starts to compile
_SETTINGS = "PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"
_LITTER = shutil.ignore_patterns("__pycache__", "*.tmp.*")  # Other workers may be writing.


def install(site):
    """The package as pip lays it out, with no kernel compiled. Returns `site`."""
    shutil.copytree(ROOT / "dynucb", site / "dynucb", ignore=_LITTER)
    return site


def clone_without_symlinks(folder):
    """What Git checks out under `core.symlinks=false`: a link is a file that holds its target."""
    package = install(folder) / "dynucb"
    (package / "kernels").rename(folder / "kernels")
    (package / "kernels").write_text("../kernels")
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder)
    return folder


def run(*command, cwd, **variables):
    """Only `variables` say where the package and the caches are. The home is `cwd` by default."""
    environment = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    environment |= {name: str(v) for name, v in ({"HOME": cwd} | variables).items() if v}
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


def answer(process):
    assert process.returncode == 0, process.stdout + process.stderr[-3000:]
    return json.loads(process.stdout)
