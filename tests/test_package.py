import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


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
    heavy = {"sklearn", "scipy.sparse", "rich", "matplotlib", "narwhals", "pandas", "polars"}
    assert not heavy & set(loaded)
