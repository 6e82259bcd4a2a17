import doctest
import importlib
import pkgutil
import subprocess
import sys

import pytest

from dynucb import datasets


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, dynucb; before = set(sys.modules); import dynucb.datasets\n"
        "new = set(sys.modules) - before\n"
        "print({'sklearn', 'rich', 'scipy.sparse', 'urllib.request'} & set(sys.modules)"
        " | {'scipy', 'zipfile'} & new)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "set()", result.stderr


@pytest.mark.parametrize("module", [info.name for info in pkgutil.iter_modules(datasets.__path__)])
def test_the_examples_in_docstrings_run(module):
    assert doctest.testmod(importlib.import_module(f"dynucb.datasets.{module}")).failed == 0
