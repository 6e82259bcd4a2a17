"""Threads, signals, forks and files."""

import contextlib
import copy
import json
import os
import pickle
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import dynucb
from dynucb import Bandit
from tests.bandit.traffic import ARMS, PROBES, beliefs, log, play, trained, visits
from tests.policies.test_interrupts import at_each_line, contents, ctrl_c
from tests.serving.files import pack, unpack
from tests.serving.format2.write_bandit import FOLDER, seasoned
from tests.serving.policies import state, through_pickle
from tests.serving.processes import call
from tests.serving.test_format_reference import undocumented
from tests.serving.test_inconsistent_files import wrong_files
from tests.serving.test_threads import frequent_switches, together  # noqa: F401

MORE = log(6, 1, arms=["p", "new"])
ROUNDS = dynucb.Rounds(visits(12), np.eye(12, 3))
CALLS = {
    "select": lambda b: b.select({"on": np.datetime64("2024-01-01")}, range(70)),
    "rank": lambda b: b.rank(PROBES[1], 2),
    "update": lambda b: b.update(b.pending, 1.0),
    "learn": lambda b: b.learn(**MORE),
    "simulate": lambda b: dynucb.simulate(b, ROUNDS),
    "merge": lambda b: b.merge(b.other),
    "add_arm": lambda b: b.add_arm("new", like="p", cap=0.5),
    "remove_arm": lambda b: b.remove_arm("p"),
    "erase_rows": lambda b: b.erase_rows(),
    "decay": lambda b: b.decay(0.5),
    "set_params": lambda b: b.set_params(explore=dynucb.SquareCB(), caps={"p": 0.5}),
}


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_at_any_line(name):
    bandit, other = trained(12), Bandit().learn(**MORE)
    bandit.pending = bandit.select(PROBES[2], ["new"])
    saved = pickle.dumps(bandit)

    def prepare():
        subject = pickle.loads(saved)
        subject.other = other
        return subject

    CALLS[name](done := prepare())
    states = [contents(prepare()), contents(done)]
    for line, subject in at_each_line(prepare, CALLS[name], ctrl_c):
        assert contents(subject) in states, line


def test_threads_lose_no_row():
    bandit, apart = Bandit(ARMS, seed=0), [Bandit(ARMS, seed=1) for _ in range(2)]

    def churn():
        bandit.add_arm("brief")
        bandit.predict(PROBES[2]), through_pickle(bandit)
        bandit.remove_arm("brief")

    def serve(seed):
        for row in visits(1500, seed):
            bandit.update(bandit.select(row, ARMS), row["age"])

    jobs = [partial(serve, 0), partial(serve, 1), lambda: bandit.learn(**log(2000))]
    *_, history = together(*jobs, lambda: play(apart[0], visits(1000)), meanwhile=[churn])
    assert bandit.n_updates == 5000
    assert sum(bandit._engine_model.read(slot)["n_learned"] for slot in range(3)) == 5000
    assert history == play(apart[1], visits(1000))


def draws_of_forks():
    bandit, runs = Bandit(range(50)), []
    bandit.select(), bandit.select()
    for _ in range(3):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            os.write(writer, bytes(bandit.select().arm for _ in range(20)))
            os._exit(0)
        runs.append(os.read(reader, 20).hex())
        os.waitpid(child, 0)
    return runs


def test_forks_of_an_unseeded_bandit_draw_apart():
    assert len(set(call(draws_of_forks))) == 3


def test_a_released_file_goes_on_as_recorded(tmp_path):
    bandit, recorded = dynucb.load(FOLDER / "bandit.npz"), (FOLDER / "bandit.json").read_text()
    np.testing.assert_allclose(beliefs(bandit)[:, :2], json.loads(recorded)["beliefs"], 1e-3, 1e-4)
    bandit.save(tmp_path / "again.npz")
    (header, arrays), (_, again) = unpack(FOLDER / "bandit.npz"), unpack(tmp_path / "again.npz")
    for field, array in arrays.items():
        np.testing.assert_array_equal(again[field], array, err_msg=field)
    assert not undocumented([*header, *arrays])

    decision, twin = (
        dynucb.Decision.from_json(json.loads(recorded)["decision"]),
        copy.deepcopy(bandit),
    )
    bandit.update(decision, 1.0)
    assert state(bandit) == state(twin.learn(PROBES[2:], [1.0], arms=[decision.arm]))


def try_wrong_files(folder):
    warnings.simplefilter("ignore")
    seasoned(20).save(path := Path(folder) / "bandit.npz")
    refused, more = 0, log(40, 1)
    for name, header, arrays in wrong_files(*unpack(path)):
        print(name, file=sys.stderr, flush=True)  # The last line names a crash.
        try:
            bandit = dynucb.load(pack(path, header, arrays))
        except ValueError:
            refused += 1
            continue
        for step in lambda b: play(b, visits(2)), lambda b: b.learn(**more), Bandit.erase_rows:
            with contextlib.suppress(ValueError):
                step(bandit)
    return refused


def test_each_field_made_wrong_in_turn_is_refused_or_harmless(tmp_path):
    assert call(try_wrong_files, tmp_path) > 500
