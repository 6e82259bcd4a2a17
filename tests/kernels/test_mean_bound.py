import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.workbench import Workbench, shortlisted

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
seeds = st.integers(0, 2**32)


@seeded
@given(st.integers(1, 70), st.integers(1, 80), st.integers(0, 200), seeds)
def test_the_mean_bound_follows_its_formula(dim, count, rows, seed):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, dim)) @ random.normal(size=(dim, dim))
    bench, candidates = (
        Workbench(dim).learn(features, features[:, 0]),
        random.normal(size=(count, dim)),
    )
    means, margin = bench.bound_by_means(candidates, 0.7)
    diagonal, below = bench.part("diagonal"), bench.part("lower")
    frobenius = np.sqrt(diagonal[np.tril_indices(dim, -1)[0]] @ below**2)
    widest = (np.sqrt(diagonal.max()) + frobenius) * np.linalg.norm(candidates, axis=1).max()
    np.testing.assert_allclose(means, candidates @ bench.part("weights"), atol=1e-12)
    np.testing.assert_allclose(margin, 0.7 * widest, 1e-4)


@seeded
@given(st.integers(1, 70), st.tuples(*[st.one_of(st.just(0), st.integers(-30, 29))] * 5), seeds)
def test_no_score_is_further_above_its_mean_than_the_margin(dim, exponents, seed):
    past, paid, present, ridge, alpha = 10.0 ** np.array(exponents)
    random = np.random.default_rng(seed)
    features = past * (random.normal(size=(90, dim)) + random.choice([0, 5]))
    bench = Workbench(dim, ridge).learn(features, paid * random.normal(size=90))
    least_known = np.linalg.eigh(bench.inverse)[1][:, -1]
    candidates = present * np.vstack([least_known, random.normal(size=(20, dim)) / (9 * dim)])
    means, margin = bench.bound_by_means(candidates, alpha)
    assert np.ptp(bench.score(candidates, alpha)[2] - means) <= margin


@seeded
@given(st.integers(1, 4), st.integers(32, 300), st.sampled_from([0, 0.01, 1]), seeds)
def test_a_shortlist_holds_all_who_are_within_the_margin_of_a_place(places, count, margin, seed):
    scores = np.random.default_rng(seed).normal(size=count)
    survivors, level, leader = shortlisted(scores, places, margin)
    groups = np.arange(count) // 8 % places
    assert level == min(scores[groups == g].max() for g in range(places)) - margin
    assert level <= np.sort(scores)[-places] - margin
    assert survivors == (scores >= level).sum()
    assert leader == (scores.argmax() if survivors == places == 1 else -1)


@seeded
@given(st.integers(1, 40), seeds)
def test_updating_factor_and_sums_together_gives_the_same_bits_as_apart(dim, seed):
    log = np.random.default_rng(seed).normal(size=(9, dim + 1))
    together, apart = (Workbench(dim).learn(log[:, 1:], log[:, 0], way) for way in (True, False))
    np.testing.assert_array_equal(together.memory, apart.memory)
