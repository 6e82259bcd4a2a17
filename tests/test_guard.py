"""What `make bench` compares, and when it fails. Nothing here is timed."""

import json
import math
import runpy

import pytest

import dynucb
from benches.guard import comparison
from benches.guard.runs import Reading, read_results
from benches.guard.trees import ROOT, base_commit, export, git, snapshot
from benches.suite.entrants import ENTRANTS


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "repo"
    for name in "dynucb", "kernels":
        (folder / name).mkdir(parents=True)
        (folder / name / "code.py").touch()
    git(folder, "init", "--initial-branch=main")
    return folder


def commit(repo, text):
    (repo / "kernels" / "code.py").write_text(text)
    git(repo, "add", ".")
    settings = "user.name=a", "user.email=a@example.com", "commit.gpgsign=false"
    git(repo, *(part for setting in settings for part in ("-c", setting)), "commit", "-m", text)
    return git(repo, "rev-parse", "HEAD")


def test_on_main_the_base_is_the_last_commit_or_the_one_before(repo, tmp_path):
    first, second = commit(repo, "first"), commit(repo, "second")
    assert base_commit(repo) == first
    (repo / "kernels" / "code.py").write_text("edited")
    assert base_commit(repo) == second
    assert base_commit(repo, "main~1") == first
    trees = export(repo, second, tmp_path / "old"), snapshot(repo, tmp_path / "new")
    assert [(tree / "kernels" / "code.py").read_text() for tree in trees] == ["second", "edited"]


def test_a_branch_is_not_blamed_for_what_main_gained_since(repo):
    fork = commit(repo, "fork")
    commit(repo, "later")
    git(repo, "switch", "--create", "work", fork)
    commit(repo, "one")
    commit(repo, "two")
    assert base_commit(repo) == fork
    with pytest.raises(ValueError, match="nowhere"):
        base_commit(repo, "nowhere")


@pytest.mark.parametrize(
    ("unit", "before", "after", "passes"),
    [
        ("seconds", [1] * 3, [1.2] * 3, True),
        ("seconds", [1] * 7, [1.3] * 7, False),
        ("seconds", [1] * 9, [2, 2, 2, 2, 2, 2, 1, 1, 1], True),
        ("seconds", [2, 2, 1, 1, 1, 1, 1, 1, 1], [1.5] * 9, False),
        ("bytes", [100] * 2, [115] * 2, False),
        ("regret", [0.1], [0.12], False),
        ("regret", [0.1], [0.05], True),
        ("seconds", [None], [1], True),
        ("seconds", [1], [None], False),
    ],
)
def test_only_a_lasting_regression_fails(unit, before, after, passes, monkeypatch):
    left = {"old": [1, *before], "new": [1, *after]}  # The first run does not count.

    def measure(tree, *_):
        return {"module.case('a')": Reading(left[tree.name].pop(0), unit)}, ""

    monkeypatch.setattr(comparison, "measure", measure)
    monkeypatch.setattr(comparison, "git", lambda *_: "")
    for copy in "export", "snapshot":
        monkeypatch.setattr(comparison, copy, lambda *arguments: arguments[-1])
    assert comparison.compare("main", []) is passes
    assert left == {"old": [], "new": []}


def test_results_tell_a_failure_from_a_case_that_was_not_chosen(tmp_path):
    rows = {
        "timed": [[2.0, None, math.nan], [["1", "2", "3"]], [[3.0, 1.0, 2.0], None, None]],
        "raised": [None, []],
        "tracked": [[5.0], []],
    }
    saved = {"result_columns": ["result", "params", "samples"], "results": rows}
    (tmp_path / "machine").mkdir()
    (tmp_path / "machine" / "commit-python.json").write_text(json.dumps(saved))
    (tmp_path / "benchmarks.json").write_text(json.dumps({name: {"unit": ""} for name in rows}))
    values = {name: reading.value for name, reading in read_results(tmp_path).items()}
    assert values == {"timed(1)": 1.0, "timed(2)": None, "raised": None, "tracked": 5.0}


def test_the_suite_has_every_policy_and_explorer():
    public = [getattr(dynucb, name) for name in dynucb.__all__]
    bases = dynucb.Policy, dynucb.Explorer
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, bases)}
    policies = [entrant.make() for entrant in ENTRANTS.values()]
    assert kinds - {type(part) for p in policies for part in (p, p.explore)} == set(bases)


def test_the_suite_imports_beside_the_first_release(monkeypatch):
    """One module that fails to import leaves asv with nothing to compare."""
    for name in "Bandit", "GOBLin", "Ledger", "Popularity", "Recommender", "Uniform":
        monkeypatch.delattr(dynucb, name)
    names = set()
    for path in (ROOT / "benches" / "suite").glob("[a-z]*.py"):
        names |= set(runpy.run_path(str(path), {}, f"benches.suite.{path.stem}"))
    assert {"Scan", "RawRounds", "LedgerRounds"} <= names
