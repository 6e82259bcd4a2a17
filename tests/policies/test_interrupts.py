"""Ctrl-C leaves a policy whole, wherever it comes."""

import copy
import signal

import pytest

import dynucb
from dynucb.engine._index import Registry
from tests.policies.kinds import DIM, make, offer, state_of, traffic, trained

NEWCOMERS = [f"new {i}" for i in range(6)]
ROUNDS = dynucb.datasets.planted(n_users=9, n_features=DIM, seed=0).rounds(16, seed=0)

CHANGES = {
    "learn": lambda policy: policy.learn(**traffic(20, users=NEWCOMERS)),
    "merge": lambda policy: policy.merge(policy.other),
    "simulate": lambda policy: dynucb.simulate(policy, ROUNDS),
    "forget": lambda policy: policy.forget("ann"),
    "decay": lambda policy: policy.decay(0.5),
}


def interrupt_before(monkeypatch, owner, name):
    original = getattr(owner, name)

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.fixture(autouse=True)
def _default_handler():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.mark.parametrize("kind", ["mean", "club"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_has_begun_is_finished(kind, change, monkeypatch):
    policy = trained(kind)
    policy.other = make(kind).learn(**traffic(20, users=NEWCOMERS))
    expected = copy.deepcopy(policy)
    CHANGES[change](expected)
    with monkeypatch.context() as patch:
        for owner, name in (Registry, "bind"), (Registry, "remove"), (type(policy), "_rebuild"):
            interrupt_before(patch, owner, name)
        with pytest.raises(KeyboardInterrupt):
            CHANGES[change](policy)
    assert state_of(policy) == state_of(expected)


def test_an_interrupted_wait_for_the_lock_is_only_that():
    class Busy:
        def __enter__(self):
            raise KeyboardInterrupt

        def __exit__(self, *details):
            raise RuntimeError("cannot release un-acquired lock")

    policy = make("shared")
    decision, policy._lock = policy.select(offer()), Busy()
    with pytest.raises(KeyboardInterrupt):
        policy.select(offer())
    with pytest.raises(KeyboardInterrupt):
        policy.update(decision, 1.0)
