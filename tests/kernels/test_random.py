import numpy as np
from scipy import stats

from dynucb.engine._memory import address_of
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.state.random import Random, normal, uniform


@entry
def _fill(random: Random, out: Floats, count: int, is_normal: bool) -> None:
    for i in range(count):
        out[i] = normal(random) if is_normal else uniform(random)


def draws(seed, count, is_normal=False):
    random, out = Random(seed), np.zeros(count)
    _fill(address_of(random), address_of(out), count, is_normal)
    return out


def test_uniform_draws_are_those_of_splitmix64():
    z = np.arange(1, 1001, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) - np.uint64(5)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    np.testing.assert_array_equal(draws(-5, 1000), ((z ^ (z >> 31)) >> 11) / 2**53)


def test_normal_draws_are_normal():
    assert stats.kstest(draws(3, 100_000, is_normal=True), "norm").pvalue > 0.01
