"""The examples that need Ray, and what a user meets without it."""

import doctest
import importlib
import pkgutil
import subprocess
import sys

import pytest

from dynucb import distributed
from tests.test_docs import ROOT, SNIPPET


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.ray
def test_the_snippets_of_the_page_run(monkeypatch):
    started, namespace = [], {}
    monkeypatch.setattr("ray.init", lambda **options: started.append(options))  # It is running.
    for _, snippet in SNIPPET.findall((ROOT / "docs/reference/distributed.md").read_text()):
        exec(compile(snippet, "distributed.md", "exec"), namespace)
    assert started == [{}]


@pytest.mark.ray
def test_the_examples_in_docstrings_run():
    modules = pkgutil.walk_packages(distributed.__path__, "dynucb.distributed.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) >= 8


WITHOUT_RAY = """
import sys, dynucb
assert "ray" not in sys.modules
sys.modules["ray"] = None
try:
    dynucb.distributed
except ImportError as error:
    print(error)
del sys.modules["ray"]
dynucb.distributed.ShardedPolicy(dynucb.DynUCB(1), 2)
"""


def test_a_missing_or_stopped_ray_is_explained():
    done = subprocess.run([sys.executable, "-c", WITHOUT_RAY], capture_output=True, text=True)
    assert 'pip install "ray[data]"' in done.stdout
    assert "Ray is not running. Call ray.init()" in done.stderr
