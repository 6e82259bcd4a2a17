"""The README's code runs."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import dynucb
from dynucb.cli import _demo_papers, main
from tests.logs.samples import saved

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    """The first line of the README that starts so."""
    line = re.search(rf"^dynucb ({command}\b.*)", README.replace("\\\n", ""), re.MULTILINE)[1]
    assert main(shlex.split(line, comments=True)) == 0


def rows():
    """One ad suits each city."""
    random = np.random.default_rng(0)
    visits = random.integers([18, 0, 0], [70, 2, 2], (400, 3)).tolist()
    return [["age", "city", "ad", "click", "p"]] + [
        [age, ["Zürich", "Oslo"][city], ["wine", "skis"][ad], int(city == ad), 0.5]
        for age, city, ad in visits
    ]


def simulate_a_few(policy, rounds):
    parts = {name: getattr(rounds, name) for name in ("candidates", "users")}
    parts = {name: part[:500] for name, part in parts.items() if part is not None}
    features = rounds.features if "candidates" in parts else rounds.features[:500]
    return dynucb.simulate(policy, dynucb.Rounds(features, rounds.rewards[:500], **parts))


def test_the_python_runs():
    snippets, namespace = re.findall(r"```python\n(.*?)```", README, re.DOTALL), {}
    assert snippets
    for snippet in snippets:
        exec(compile(snippet, "README.md", "exec"), namespace)


def test_the_demo_runs(capsys):
    run("demo")
    found = re.findall(r"^ (A uniform choice|Bandit) +([\d,]+) *$", capsys.readouterr().out, re.M)
    uniform, learned = (int(clicks.replace(",", "")) for _, clicks in found)
    assert learned > 1.5 * uniform > 0


def test_the_demo_of_the_papers_runs(capsys, monkeypatch):
    if os.environ.get("DYNUCB_TEST_PLATFORM") == "arm":  # Emulated, it would take many minutes.
        monkeypatch.setattr(_demo_papers, "simulate", simulate_a_few)
    assert main(["demo", "--papers"]) == 0
    found = re.findall(r"^ (\S.*?)  +([\d,]+)  +[\d,]+ *$", capsys.readouterr().out, re.MULTILINE)
    rewards = {name: int(reward.replace(",", "")) for name, reward in found}
    assert rewards["LinUCB"] > 3 * rewards["Uniform"] > 0


def test_a_log_is_evaluated(capsys):
    saved(rows())
    run("evaluate")
    out, err = capsys.readouterr()
    assert "bandit" in out.lower()
    assert all(err.splitlines()), "a progress bar that is not drawn leaves no empty line"
