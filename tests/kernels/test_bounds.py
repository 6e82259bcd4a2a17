"""No kernel touches memory past a buffer: each ends at a page that cannot be read or written."""

import copy
import ctypes
import mmap
import sys

import numpy as np
import pytest

import dynucb
from dynucb.engine import _workers, aligned_zeros
from tests.policies.kinds import payable

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def fenced_zeros(size):
    """Floats whose last is followed at once by a fence."""
    length = -(-8 * size // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, length + mmap.PAGESIZE))
    fence = ctypes.c_void_p(whole.ctypes.data + length)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return whole[length // 8 - size : length // 8]


def fenced(random, *shape, paid_to=None):
    array = fenced_zeros(int(np.prod(shape))).reshape(shape)
    array[:] = payable(paid_to, random.normal(size=shape))
    array.flags.writeable = False  # So that `Rounds` does not copy it.
    return array


MAKERS = {
    "shared": dynucb.LinUCB,
    "per user": lambda dim, **common: dynucb.LinUCB(dim, per="user", **common),
    "per arm": lambda dim, **common: dynucb.LinUCB(dim, per="arm", **common),
    "DynUCB": lambda dim, **common: dynucb.DynUCB(dim, n_clusters=3, **common),
    "CLUB": lambda dim, **common: dynucb.CLUB(dim, users=[0, 1], alpha2=0.1, **common),
    "HierarchicalUCB": dynucb.HierarchicalUCB,
    "AutoUCB": dynucb.AutoUCB,
    "LogisticUCB": dynucb.LogisticUCB,
    "LogisticUCB per user": lambda dim, **common: dynucb.LogisticUCB(dim, per="user", **common),
    "LogisticUCB per arm": lambda dim, **common: dynucb.LogisticUCB(dim, per="arm", **common),
}


@pytest.fixture
def _fences(monkeypatch):
    modules = [module for name, module in sys.modules.items() if name.startswith("dynucb.")]
    for module in [m for m in modules if vars(m).get("aligned_zeros") is aligned_zeros]:
        monkeypatch.setattr(module, "aligned_zeros", fenced_zeros)


@pytest.mark.usefixtures("_fences")
@pytest.mark.parametrize(
    "explore", [None, dynucb.Thompson(propensity_samples=2), dynucb.SquareCB()]
)
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_awkward_sizes_stay_inside_their_buffers(make, explore):
    random = np.random.default_rng(0)
    for dim in 1, 2, 4, 7, 8, 9, 15, 16, 23, 24, 25, 32, 65, 130:
        for count in 1, 9, 32, 33, 49, 1025:
            policy, users = make(dim, explore=explore, seed=0), random.integers(4, size=12)
            offers = fenced(random, 12 if count < 100 else 1, count, dim)
            rounds = dynucb.Rounds(
                offers,
                fenced(random, *offers.shape[:2], paid_to=policy),
                users=users[: len(offers)],
            )
            dynucb.simulate(policy, rounds, k=2)
            rewards = fenced(random, 12, paid_to=policy)
            policy.learn(fenced(random, 12, dim), rewards, users=users, arms=[0] * 12)
            policy.decay(0.5)
            policy.update(policy.select(offers[-1], user=1), 1.0)
            assert len(policy.rank(offers[-1], 3, user=9)) == min(count, 3)
            assert np.isfinite(policy.predict(offers[-1], user=2).score).all()


@pytest.mark.usefixtures("_fences")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", ["shared", "per arm", "AutoUCB"])
def test_large_work_stays_inside_its_buffers(name, n_jobs, monkeypatch):
    monkeypatch.setattr(_workers, "LEAST_EFFORT", 1)
    random = np.random.default_rng(0)
    for dim in 1, 3, 7, 8, 15, 25, 64:
        for count in 257, 4096, 4129:
            policy, table = MAKERS[name](dim, n_jobs=n_jobs), fenced(random, count, dim)
            ids, arms = [0] * count, range(count) if name == "per arm" else None
            policy.learn(table, fenced(random, count), users=ids, arms=ids)
            assert len(policy.rank(table, 2, 0, arms)) == 2
            offers = table if name == "per arm" else fenced(random, count, 3, dim)
            assert len(policy.select_many(offers, ids, range(3))) == count


@pytest.mark.usefixtures("_fences")
@pytest.mark.parametrize("dim", [9, 15, 16])
def test_the_most_clusters_stay_inside_their_buffers(dim):
    random, policy = np.random.default_rng(0), dynucb.AutoUCB(dim, seed=0)
    users, features = random.integers(3000, size=60_000), fenced(random, 60_000, dim)
    tastes = random.normal(size=(60, dim))
    rewards = (features * tastes[users % 60]).sum(axis=1) + random.normal(0, 2, len(users))
    policy.learn(features, rewards, users=users)
    for part in np.split(np.arange(30_000), 15):  # At the limit, a sweep may have just merged two.
        if policy.n_clusters < 39:
            policy.learn(features[part], rewards[part], users=users[part])
    assert policy.n_clusters == 39
    policy.forget(0)
    for served in policy, copy.copy(policy):
        assert served.membership(1).sum() == pytest.approx(1)
        assert np.isfinite(served.predict(features[-9:], user=1)).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("candidates", 10**12), ("candidates", -1), ("rewards", np.nan), ("features", np.inf)],
)
def test_rounds_that_were_changed_after_their_check_are_refused(name, value):
    rounds = dynucb.Rounds(np.eye(3), np.ones((4, 2)), candidates=[[0, 1]] * 4)
    array, policy = getattr(rounds, name), dynucb.LinUCB(3)
    array.flags.writeable = True
    array[0] = value
    with pytest.raises(ValueError, match="in round 0"):
        dynucb.simulate(policy, rounds)
    assert policy.n_updates == 0
