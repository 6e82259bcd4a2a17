"""What one platform has saved goes on to the same picks on every other."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

import dynucb
from dynucb.policies._learner import _SAVED
from tests.platforms.kinds import KINDS, future_of, future_of_ledger
from tests.platforms.write import write

FOLDERS = {Path(name).name: Path(name) for name in os.environ.get("DYNUCB_TEST_FILES", "").split()}


@pytest.fixture(scope="module", params=FOLDERS or ["own"])
def folder(request, tmp_path_factory):
    if FOLDERS:
        return FOLDERS[request.param]
    write(own := tmp_path_factory.mktemp("files"))
    return own


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def assert_same(future, expected):
    assert future["picks"] == expected["picks"]
    assert future["chances"] == pytest.approx(expected["chances"], rel=1e-6)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.has_file])
def test_a_file_and_a_decision_in_json(name, folder, expected):
    policy, waiting = dynucb.load(folder / f"{name}.npz"), expected[name]["waiting"]
    choice = getattr(dynucb, waiting["class"]).from_json(waiting["json"])
    assert choice.to_json() == waiting["json"]
    assert_same(future_of(name, policy, choice), expected[name]["future"])


@pytest.mark.parametrize("name", KINDS)
def test_a_pickle(name, folder, expected):
    policy, choice = pickle.loads((folder / f"{name}.pickle").read_bytes())
    assert_same(future_of(name, policy, choice), expected[name]["future"])


def test_a_ledger(folder, expected, tmp_path):
    recorded = expected["ledger"]
    with dynucb.Ledger(shutil.copytree(folder / "ledger", tmp_path / "ledger")) as ledger:
        assert (ledger.status(), list(ledger.decisions())) == (recorded["status"], recorded["log"])
        assert_same(future_of_ledger(ledger, recorded["waiting"]), recorded["future"])


def test_no_class_is_left_out(folder):
    saved = {type(dynucb.load(file)) for file in folder.glob("*.npz")}
    assert saved >= {kind for kind in _SAVED if kind.__module__.startswith("dynucb.")}
