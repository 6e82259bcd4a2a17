import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = [*(ROOT / "kernels").rglob("*.py")]


def test_the_build_lists_every_subpackage():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(file.parent.relative_to(ROOT).parts)
        for top in ("dynucb", "kernels")
        for file in (ROOT / top).rglob("__init__.py")
    }
    assert set(listed) == {
        name if name.startswith("dynucb") else f"dynucb.{name}" for name in found
    }


def test_importing_loads_no_heavy_dependency():
    program = "import sys, dynucb; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"sklearn", "scipy.sparse", "rich", "matplotlib", "pandas", "polars"}
    assert not heavy & set(loaded)


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))
def test_kernels_import_nothing_above_them(source):
    imports = (
        node for node in ast.walk(ast.parse(source.read_text())) if isinstance(node, ast.ImportFrom)
    )
    ours = [node.module for node in imports if node.module.split(".")[0] == "dynucb"]
    assert all(module.startswith("dynucb.kernels") for module in ours)
