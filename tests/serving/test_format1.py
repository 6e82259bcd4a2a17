"""Files, pickles and decisions of format 1. Every later release must pass on these files."""

import json
import pickle

import numpy as np
import pytest

import dynucb
from tests.serving.files import unpack
from tests.serving.format1.write import FOLDER, USERS, observe, reward_and_observe

BY_USER = ["per-user", "dynucb-mean", "dynucb-pooled", "club-random", "club-complete", "club-pairs"]
BY_USER += ["goblin", "hierarchical", "auto", "logistic-per-user"]
NAMES = ["shared", "per-arm", "gradient", "logistic", "logistic-per-arm", *BY_USER]


def read(name):
    path = FOLDER / name
    return dynucb.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


def assert_as_recorded(observed, name):
    recorded = json.loads((FOLDER / f"{name}.json").read_text())
    assert observed["facts"] == recorded["facts"]
    for what, numbers in recorded["numbers"].items():
        np.testing.assert_allclose(observed["numbers"][what], numbers, 1e-9, 1e-12, err_msg=what)


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
def test_autoucb_predicts_as_recorded_until_it_learns(suffix):
    """What it learns from there has changed since that release."""
    found, recorded = (
        observe(read(f"auto.{suffix}")),
        json.loads((FOLDER / "auto.json").read_text()),
    )
    for what, count in ("predictions", len(USERS) + 1), ("propensities", 1):
        first = (numbers["numbers"][what][:count] for numbers in (found, recorded))
        np.testing.assert_allclose(*first, 1e-9, 1e-12, err_msg=what)
    for facts in found["facts"], recorded["facts"]:
        del facts["choices"][1:]
    assert found["facts"] == recorded["facts"]


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "auto"])
def test_a_policy_predicts_clusters_and_chooses_as_recorded(name, suffix):
    assert_as_recorded(observe(read(f"{name}.{suffix}")), name)


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
@pytest.mark.parametrize("name", NAMES)
def test_a_policy_loads_whole(name, suffix, tmp_path):
    """Saving it again gives back every field. A later format must map its fields onto these."""
    read(f"{name}.{suffix}").save(tmp_path / "again.npz")
    (header, arrays), (again, arrays_again) = map(
        unpack, [FOLDER / f"{name}.npz", tmp_path / "again.npz"]
    )
    assert (header.pop("version"), again["version"]) == (1, 2 if name == "auto" else 1)
    assert header.pop("settings").items() <= again["settings"].items()
    assert header.items() <= again.items()
    for field, array in arrays.items():
        np.testing.assert_array_equal(arrays_again[field], array, err_msg=field)


@pytest.mark.parametrize("name", BY_USER)
def test_the_files_have_users_both_compact_and_full(name):
    _, arrays = unpack(FOLDER / f"{name}.npz")
    assert len(arrays["owner_rows"]) > 0
    assert len(arrays["owner_sums"]) > 0


def test_the_file_of_autoucb_has_clusters_in_use_and_a_sweep_in_progress():
    header, arrays = unpack(FOLDER / "auto.npz")
    assert header["fit"]["trust"] > 0
    assert arrays["scatters"][1:].any()


@pytest.mark.parametrize("form", ["json", "pickle"])
def test_decisions_read_and_teach_as_recorded(form):
    lines = (FOLDER / "decisions.jsonl").read_text().splitlines()
    kinds = dynucb.Decision, dynucb.Slate, dynucb.Decisions
    choices = [kind.from_json(line) for kind, line in zip(kinds, lines, strict=True)]
    if form == "pickle":
        choices = read("decisions.pickle")
    assert [choice.id for choice in choices] == [json.loads(line)["id"] for line in lines]
    assert (choices[0].user, choices[1].user) == ("Zoë", 2**63)
    assert choices[0].propensity == json.loads(lines[0])["propensity"]
    assert_as_recorded(reward_and_observe(read("gradient.npz"), choices), "decisions")
