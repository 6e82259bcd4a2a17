"""The change detector fires soon after a shift, and hardly ever without one."""

import numpy as np
import pytest

from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.monitors.change import SIZE, observe, share_to_keep
from tests.naive import change as naive


@entry
def _observe_all(detector: Floats, errors: Floats, count: int) -> None:
    for i in range(count):
        errors[i] = observe(detector, errors[i])


def shifts_of(errors):
    detector, shifts = np.zeros(SIZE), np.array(errors, float)
    _observe_all(detector.ctypes.data, shifts.ctypes.data, len(shifts))
    return shifts


def test_it_fires_as_its_twin():
    errors = np.random.default_rng(0).normal(np.repeat([0, 3, -0.7, 0.25], [50, 50, 400, 1500]))
    errors[20], start, expected = 1e300, 0, []
    for t in range(len(errors)):
        expected.append(naive.observe(np.zeros(SIZE), errors[start : t + 1])[1])
        start = t + 1 if expected[-1] else start
    assert np.count_nonzero(expected) > 5
    np.testing.assert_allclose(shifts_of(errors), expected)


@pytest.mark.parametrize("kind", ["normal", "rare clicks", "wild"])
def test_a_million_steady_errors_fire_it_at_most_thrice(kind):
    random, count = np.random.default_rng(0), 1_000_000
    errors = random.normal(size=count)
    if kind == "rare clicks":
        errors = ((random.random(count) < 0.002) - 0.002) / np.sqrt(0.002)
    if kind == "wild":
        errors[::100_000] = 1e9
    assert np.count_nonzero(shifts_of(errors)) <= 3


@pytest.mark.parametrize(("shift", "within"), [(-3, 30), (1, 120), (-0.3, 900), (0.1, 9000)])
def test_it_fires_soon_after_a_shift_and_tells_its_sign(shift, within):
    for seed in range(10):
        errors = np.random.default_rng(seed).normal(np.repeat([0, shift], [3000, within]))
        shifts = shifts_of(errors)
        assert not shifts[:3000].any()
        assert 0.1 < shifts[np.flatnonzero(shifts)[0]] / shift < 2.5


def test_the_share_to_keep_widens_a_belief_by_the_shift():
    assert 0.5 / share_to_keep(0.5, 2.0) == pytest.approx(0.5 + 2.0)
    assert share_to_keep(0.0, 0.0) == 1
