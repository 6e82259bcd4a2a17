"""A forked process gets a whole policy, and without a seed, draws of its own."""

import multiprocessing
import threading

import numpy as np
import pytest

import dynucb
from dynucb.compat import contextualbandits
from tests.policies.kinds import make, offer, traffic

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


def in_child(job):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(job()), daemon=True)
    child.start()
    sender.close()
    try:
        assert receiver.poll(120), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def draws(policy):
    return tuple(policy.select(offer(), "ann").index for _ in range(60))


@pytest.mark.parametrize(("seed", "different"), [(None, 4), (0, 1)])
@pytest.mark.parametrize("kind", ["shared", "mean", "uniform"])
def test_children_draw_apart_unless_there_is_a_seed(kind, seed, different):
    if kind == "uniform":
        policy = dynucb.Uniform(seed=seed)
    else:
        policy = make(kind, dynucb.EpsilonGreedy(0.5), seed=seed)
    draws(policy)
    runs = [in_child(lambda: draws(policy)) for _ in range(3)]
    assert len({*runs, draws(policy)}) == different


@pytest.mark.parametrize(("seed", "different"), [(None, 2), ("random", 2), (3, 1)])
def test_so_do_those_of_a_loaded_policy(seed, different, tmp_path):
    make("shared", dynucb.EpsilonGreedy(0.5), seed=None).save(tmp_path / "policy.npz")
    policy = dynucb.load(tmp_path / "policy.npz", seed=seed)
    assert len({in_child(lambda: draws(policy)) for _ in range(2)}) == different


@pytest.mark.parametrize(("seed", "different"), [(None, 2), (0, 1)])
def test_and_those_of_an_adapter(seed, different):
    policy = contextualbandits.LinUCB(5, random_state=seed)
    runs = {in_child(lambda: policy.predict(np.ones((40, 1))).tobytes()) for _ in range(2)}
    assert len(runs) == different


@pytest.mark.parametrize("work", ["learn", "learn in threads", "simulate", "predict"])
def test_a_fork_while_another_thread_works_gets_a_whole_policy(work, tmp_path, monkeypatch):
    monkeypatch.setattr("dynucb.engine._workers.LEAST_EFFORT", 1)
    policy = make("per-user", n_jobs=2) if work == "learn in threads" else make("mean")
    rows, stop = traffic(2000), threading.Event()
    rounds = dynucb.datasets.planted(n_features=3, seed=0).rounds(2000, seed=0)
    catalog = offer(count=300_000)
    call = {
        "learn": lambda: policy.learn(**rows),
        "simulate": lambda: dynucb.simulate(policy, rounds),
        "learn in threads": lambda: policy.learn(**rows),
        "predict": lambda: policy.predict(catalog, "ann"),
    }[work]

    def keep_working():
        while not stop.is_set():
            call()

    def look():
        policy.save(tmp_path / "child.npz")
        loaded = dynucb.load(tmp_path / "child.npz")
        is_same = np.array_equal(policy.predict(catalog, "ann"), loaded.predict(catalog, "ann"))
        return is_same, policy.n_updates, policy._snapshot().arrays["owner_n_rows"].sum()

    call()
    look()  # The children then have every kernel.
    (worker := threading.Thread(target=keep_working)).start()
    try:
        seen = [in_child(look) for _ in range(5)]
    finally:
        stop.set()
        worker.join()
    for is_same, n_updates, n_rows in seen:
        assert is_same
        assert n_updates == n_rows
        assert "learn" not in work or n_updates % 2000 == 0
