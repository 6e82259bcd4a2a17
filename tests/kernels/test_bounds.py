"""No kernel touches memory past a buffer: each ends at a page that cannot be read or written."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

import dynucb
from dynucb import _memory
from dynucb.policies import _dynucb, _state

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def fenced_zeros(size):
    """Floats whose last is followed at once by a fence."""
    length = -(-8 * size // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, length + mmap.PAGESIZE))
    fence = ctypes.c_void_p(whole.ctypes.data + length)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return whole[length // 8 - size : length // 8]


def fenced(random, *shape):
    array = fenced_zeros(int(np.prod(shape))).reshape(shape)
    array[:] = random.normal(size=shape)
    array.flags.writeable = False  # So that `Rounds` does not copy it.
    return array


MAKERS = {
    "shared": dynucb.LinUCB,
    "per user": lambda dim, **common: dynucb.LinUCB(dim, per="user", **common),
    "per arm": lambda dim, **common: dynucb.LinUCB(dim, per="arm", **common),
    "DynUCB": lambda dim, **common: dynucb.DynUCB(dim, n_clusters=3, **common),
    "CLUB": lambda dim, **common: dynucb.CLUB(dim, users=[0, 1], alpha2=0.1, **common),
}


@pytest.mark.parametrize(
    "explore", [None, dynucb.Thompson(propensity_samples=2), dynucb.SquareCB()]
)
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_awkward_sizes_stay_inside_their_buffers(make, explore, monkeypatch):
    for module in _memory, _state, _dynucb:
        monkeypatch.setattr(module, "aligned_zeros", fenced_zeros)
    random = np.random.default_rng(0)
    for dim in 1, 2, 4, 7, 8, 9, 15, 16, 23, 24, 25, 32, 65, 130:
        for count in 1, 9, 32, 33, 49, 1025:
            policy, users = make(dim, explore=explore, seed=0), random.integers(4, size=12)
            offers = fenced(random, 12 if count < 100 else 1, count, dim)
            rounds = dynucb.Rounds(
                offers, fenced(random, *offers.shape[:2]), users=users[: len(offers)]
            )
            dynucb.simulate(policy, rounds, k=2)
            policy.learn(fenced(random, 12, dim), fenced(random, 12), users=users, arms=[0] * 12)
            policy.decay(0.5)
            policy.update(policy.select(offers[-1], user=1), 1.0)
            assert len(policy.rank(offers[-1], 3, user=9)) == min(count, 3)
            assert np.isfinite(policy.predict(offers[-1], user=2).score).all()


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
