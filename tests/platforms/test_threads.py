"""Threads, which only a free-threaded Python runs at the very same time."""

import pickle
import threading
from functools import partial

import numpy as np
import pytest

import dynucb
from dynucb.engine import _workers
from tests.platforms.kinds import KINDS, for_a_visit, go_on
from tests.recommender import worlds
from tests.serving import policies
from tests.serving.test_threads import frequent_switches, together  # noqa: F401

THREADS = 4
some_kinds = pytest.mark.parametrize(
    "name", ["shared", "per-arm", "dynucb-mean", "auto-effects", "bandit", "recommender"]
)


def play(name, policy):
    return go_on(partial(KINDS[name].choose, policy), policy.update)


@some_kinds
def test_policies_that_are_made_and_used_side_by_side_do_as_one_alone(name):
    def make_and_play():
        return play(name, pickle.loads(pickle.dumps(KINDS[name].make())))

    assert together(*[make_and_play] * THREADS) == [make_and_play()] * THREADS


@some_kinds
def test_a_shared_policy_learns_every_row_once(name):
    policy = KINDS[name].make()
    before, futures = policy.n_updates, together(*[partial(play, name, policy)] * THREADS)
    assert policy.n_updates == before + sum(len(future["picks"]) for future in futures)
    assert play(name, pickle.loads(pickle.dumps(policy))) == play(name, policy)


def test_a_shared_ledger_learns_every_row_once(tmp_path):
    with dynucb.Ledger(tmp_path, KINDS["bandit"].make) as ledger:
        before = ledger.policy.n_updates
        calls = partial(for_a_visit, ledger), lambda made, reward: ledger.reward(made.id, reward)
        futures = together(*[partial(go_on, *calls)] * THREADS)
    with dynucb.Ledger(tmp_path) as ledger:
        assert ledger.policy.n_updates == before + sum(len(future["picks"]) for future in futures)


def test_separate_policies_never_give_out_the_same_id():
    def ids():
        policy = dynucb.LinUCB(policies.DIM)
        return [policy.select(policies.PROBE).id for _ in range(2000)]

    assert len(set().union(*together(*[ids] * THREADS))) == 2000 * THREADS


def test_a_slot_that_all_threads_take_from_one_slate_is_rewarded_once():
    policy, in_step = dynucb.LinUCB(policies.DIM), threading.Barrier(THREADS, timeout=600)
    slates = [policy.rank(policies.PROBE, 2) for _ in range(500)]

    def take_slots():
        return [(in_step.wait(), slate[0])[1] for slate in slates]

    for slots in zip(*together(*[take_slots] * THREADS), strict=True):
        assert len(set(slots)) == 1


@pytest.mark.parametrize("kind", ["per-user", "per-arm"])
def test_n_jobs_changes_no_bit(kind, monkeypatch):
    monkeypatch.setattr(_workers, "LEAST_EFFORT", 1)
    rows = policies.log(20_000, users=range(200))
    offers = np.random.default_rng(0).normal(size=(500, len(policies.ARMS), policies.DIM))

    def outcome(n_jobs):
        policy = policies.make(kind, n_jobs=n_jobs).learn(**rows)
        picks = policy.select_many(offers, range(500), policies.ARMS).indices.tolist()
        scores = policy.predict(offers.reshape(-1, policies.DIM), 7, policies.ARMS * 500).score
        return picks, scores.tobytes(), policies.state(policy.set_params(n_jobs=None))

    assert [outcome(THREADS) for _ in range(5)] == [outcome(None)] * 5


def test_n_jobs_changes_no_slate(monkeypatch):
    monkeypatch.setattr("dynucb.engine._recommending._THREADS_SHARE", 1)
    one, many = (worlds.trained("embeddings", 3000, n_jobs=n) for n in (None, THREADS))
    assert play("embeddings", many) == play("embeddings", one)
