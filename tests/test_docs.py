"""Every example in the docs and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import benches.loopback  # noqa: F401, since listing the modules imports Ray
import dynucb
from tests.shared_data import SHARED_DATA

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"(<!-- needs: lastfm -->\n+)?```python\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# What needs Ray is run by distributed/test_examples.py.
RUNNABLE = [p for p in PAGES if SNIPPET.search(p.read_text()) and p.name != "distributed.md"]
MODULES = ["dynucb"] + [
    module.name
    for module in pkgutil.walk_packages(dynucb.__path__, "dynucb.")
    if not module.name.startswith(("dynucb.kernels", "dynucb.__main__", "dynucb.distributed"))
]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda p: str(p.relative_to(ROOT)))
def test_the_snippets_of_a_page_run(page):
    lastfm, namespace = SHARED_DATA / "hetrec2011-lastfm-2k", {}
    if lastfm.is_dir():
        Path(lastfm.name).symlink_to(lastfm)
    for needs_data, snippet in SNIPPET.findall(page.read_text()):
        if lastfm.is_dir() or not needs_data:
            exec(compile(snippet, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(ROOT)))
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_examples_in_docstrings_run():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50
