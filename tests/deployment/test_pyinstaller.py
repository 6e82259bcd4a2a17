"""A frozen program, built with no option but the hook that dynucb's entry point names."""

import pytest

from tests.deployment.installs import PROGRAM, answer, install, python, run

pytest.importorskip("PyInstaller")

# The program needs none of these, and they are slow to collect.
UNUSED = "ray", "matplotlib", "sklearn", "pandas", "polars", "duckdb", "pytest"


def test_one_file_carries_the_kernels_and_compiles_nothing(cache, tmp_path):
    site = install(tmp_path / "site")
    options = ["--onefile", *(f"--exclude-module={name}" for name in UNUSED), PROGRAM]
    build = python(
        "-m", "PyInstaller", *options, cwd=tmp_path, PYTHONPATH=site, NUMBA_CACHE_DIR=cache
    )
    assert build.returncode == 0, build.stderr[-3000:]
    found = answer(run(tmp_path / "dist" / "program", "logs", cwd=tmp_path))
    assert found["learned"] == [1, 2, 21]
