"""The stand-in and the real mabwiser, side by side."""

import copy
import doctest
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mabwiser import mab as real
from mabwiser.utils import create_rng
from numpy.testing import assert_allclose
from scipy import stats

from dynucb.compat import mabwiser as ours
from tests.compat.logs import COLUMNS, TABLES, as_table, draw_log, seeded

NAMES = {"ints": lambda i: 7 - 3 * i, "floats": lambda i: i / 2 - 0.25, "strings": "arm {}".format}
STEPS = st.tuples(
    st.sampled_from(["fit", "partial_fit", "partial_fit", "add", "remove", "warm", "pickle"]),
    st.integers(0, 2**16),
    st.sampled_from([1, 1, 2, 9, 300]),
    st.sampled_from(list(TABLES)),
    st.sampled_from(list(COLUMNS)),
)


def pair(arms, kind, seed=123456, **settings):
    return [
        library.MAB(arms, getattr(library.LearningPolicy, kind)(**settings), seed=seed)
        for library in (ours, real)
    ]


def mend_untried_arms(mab):
    """mabwiser starts an arm's inverse at the ridge, and not at its reciprocal."""
    for arm in mab.cold_arms:
        model = mab._imp.arm_to_model[arm]
        model.A_inv = np.linalg.inv(model.A)


def take_step(both, step, new_name, dim):
    action, seed, rows, table, column = step
    arms = list(both[1].arms)
    if action == "pickle":
        both[0] = pickle.loads(pickle.dumps(both[0]))
    for mab in both:
        if action in ("fit", "partial_fit"):
            decisions, rewards, contexts = draw_log(seed, arms[seed % 2 :], rows, dim)
            log = COLUMNS[column](decisions), COLUMNS[column](rewards), TABLES[table](contexts)
            assert getattr(mab, action)(*log) is None
        elif action == "add":
            mab.add_arm(new_name)
        elif action == "remove" and len(arms) > 2:
            mab.remove_arm(arms[seed % len(arms)])
        elif action == "warm":
            features = np.random.default_rng(seed).normal(size=(len(arms), 3)).tolist()
            mab.warm_start(dict(zip(arms, features, strict=True)), seed % 5 / 4)


@seeded
@given(
    steps=st.lists(STEPS, min_size=3, max_size=10),
    names=st.sampled_from(list(NAMES)),
    dim=st.sampled_from([1, 3, 8, 25]),
    alpha=st.sampled_from([0, 0.3, 2]),
    ridge=st.sampled_from([1, 1.0, 0.1, 7.5]),
    scale=st.booleans(),
)
def test_any_history_gives_the_same_scores_and_decisions(steps, names, dim, alpha, ridge, scale):
    name = NAMES[names]
    both = pair([*map(name, range(4))], "LinUCB", alpha=alpha, l2_lambda=ridge, scale=scale)
    for count, step in enumerate(steps):
        take_step(both, step, name(4 + count), dim)
        mine, theirs = both
        assert (mine.arms, mine.cold_arms) == (theirs.arms, theirs.cold_arms)
        assert mine._is_initial_fit == theirs._is_initial_fit
        if not theirs._is_initial_fit:
            continue
        if ridge != 1:
            mend_untried_arms(theirs)
        for rows in 1, 11:
            probes = TABLES[step[3]](np.random.default_rng(count).normal(size=(rows, dim)))
            got, wanted = (mab.predict_expectations(probes) for mab in both)
            assert type(got) is type(wanted)
            assert list(got if rows == 1 else got[0]) == theirs.arms
            assert_allclose(as_table(got), as_table(wanted), rtol=1e-9, atol=1e-9)
            assert repr(mine.predict(probes)) == repr(theirs.predict(probes))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("alpha", [0, 1])
def test_long_tables_give_the_same_scores(alpha, scale):
    both = pair([0, 1, 2], "LinUCB", alpha=alpha, scale=scale)
    decisions, rewards, contexts = draw_log(0, [0, 1, 2], 2049, 5)
    for mab in both:
        mab.fit(np.array(decisions, np.int8), rewards, contexts)
    got, wanted = (as_table(mab.predict_expectations(contexts)) for mab in both)
    assert_allclose(got, wanted, rtol=1e-9, atol=1e-9)


def test_scaling_agrees_on_constant_tiny_and_huge_columns():
    both = pair([0, 1], "LinUCB", scale=True)
    for seed, rows in enumerate([40, 1, 200]):
        decisions, rewards, contexts = draw_log(seed, [0, 1], rows, 4)
        contexts = contexts * [0, 1e-8, 1e6, 1] + [0.1, 0, 1.7e9, 0]
        for mab in both:
            mab.partial_fit(decisions, rewards, contexts)
        got, wanted = (as_table(mab.predict_expectations(contexts + 0.01)) for mab in both)
        assert_allclose(got, wanted, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("rows", [40, 400])
def test_no_ridge_agrees_where_the_rows_determine_the_weights(rows):
    both, log = pair([0, 1], "LinUCB", l2_lambda=0), draw_log(0, [0, 1], rows, 4)
    for mab in both:
        mab.fit(*log)
    got, wanted = (as_table(mab.predict_expectations(log[2])) for mab in both)
    assert_allclose(got, wanted, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("dim", "rows"), [(1, 1), (1, 6), (3, 1)])
def test_a_series_is_a_row_or_a_column_as_in_mabwiser(dim, rows):
    both, (decisions, rewards, contexts) = pair([0, 1], "LinUCB"), draw_log(0, [0, 1], rows, dim)
    series = pd.Series(contexts.ravel())
    for mab in both:
        mab.fit(decisions, rewards, series)
    got, wanted = (as_table(mab.predict_expectations(series)) for mab in both)
    assert got.shape == (rows, 2)
    assert_allclose(got, wanted, rtol=1e-9)


@pytest.mark.parametrize("seed", [0, 123456])
def test_lin_greedy_makes_the_very_same_draws(seed):
    both = pair(["a", "b", "c"], "LinGreedy", seed, epsilon=0.4)
    log = draw_log(1, ["a", "b", "c"], 60, 4)
    for mab in both:
        mab.fit(*log)
    for rows in [1] * 20 + [60, 1, 2]:
        assert both[0].predict(log[2][:rows]) == both[1].predict(log[2][:rows])
        got, wanted = (as_table(mab.predict_expectations(log[2][:rows])) for mab in both)
        assert_allclose(got, wanted, rtol=1e-9)


@pytest.mark.parametrize("scale", [False, True])
def test_lin_ts_draws_each_score_from_the_same_distribution(scale):
    both = pair([0, 1, 2], "LinTS", alpha=0.7, l2_lambda=2, scale=scale)
    for mab in both:
        mab.fit(*draw_log(2, [0, 1, 2], 20, 3))
    probes = np.tile([0.5, -1.0, 2.0], (4000, 1))
    wanted = as_table(both[1].predict_expectations(probes))
    singly = as_table([both[0].predict_expectations(probes[:1]) for _ in probes])
    for got in singly, as_table(both[0].predict_expectations(probes)):
        assert stats.ks_2samp(got, wanted).pvalue.min() > 0.001


def test_lin_ts_chooses_as_mabwiser_does_once_its_arms_draw_apart():
    both = pair([0, 1, 2], "LinTS", alpha=2)
    for mab in both:
        mab.fit(*draw_log(3, [0, 1, 2], 30, 3))
    for arm, model in both[1]._imp.arm_to_model.items():
        model.rng = create_rng(arm)
    counts = [np.bincount(mab.predict(np.tile([0.5, -1.0, 2.0], (20_000, 1)))) for mab in both]
    assert np.min(counts) > 1000
    assert stats.chi2_contingency(counts).pvalue > 0.001


def test_lin_ts_tries_both_of_two_equal_arms_where_mabwiser_never_does():
    both = pair([0, 1], "LinTS")
    for mab in both:
        mab.fit([0, 1], [1, 1], [[1, 2], [1, 2]])
    mine, theirs = (np.mean(mab.predict(np.ones((2000, 2)))) for mab in both)
    assert (mine, theirs) == (pytest.approx(0.5, abs=0.04), 0)


def test_warm_start_passes_over_an_arm_of_zeros():
    both = pair([1, 2, 3, 4], "LinUCB")
    for mab in both:
        mab.fit([1, 2], [1, 0], [[1], [1]])
        mab.warm_start({4: [1, 1], 3: [0, 0], 2: [0, 1], 1: [1, 0]}, 1.0)
    assert both[0].cold_arms == both[1].cold_arms == [3]
    assert_allclose(*(as_table(mab.predict_expectations([[1]])) for mab in both))


@pytest.mark.parametrize("kind", ["LinUCB", "LinGreedy", "LinTS"])
def test_policies_have_the_same_fields_and_mabwisers_own_are_accepted(kind):
    value = getattr(real.LearningPolicy, kind)(0.25, 2)
    assert repr(getattr(ours.LearningPolicy, kind)()) == repr(type(value)())
    both = [ours.MAB([0, 1], value), pair([0, 1], kind, **value._asdict())[0]]
    assert both[0].learning_policy is value
    assert b"mabwiser.mab" not in pickle.dumps(both[0])
    for mab in both:
        mab.fit(*draw_log(0, [0, 1], 9, 2))
    assert both[0].predict_expectations([[1, 2]]) == both[1].predict_expectations([[1, 2]])


# mabwiser itself fails its examples of EpsilonGreedy and Random.
@pytest.mark.parametrize(
    "kind", ["LinUCB", "LinGreedy", "LinTS", "Popularity", "Softmax", "ThompsonSampling", "UCB1"]
)
def test_mabwisers_documented_examples_run_with_one_import_changed(kind):
    text = getattr(real.LearningPolicy, kind).__doc__.replace("mabwiser.mab", ours.__name__)
    example = doctest.DocTestParser().get_doctest(text, {}, kind, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    assert (failed, attempted > 5, type(example.globs["mab"])) == (0, True, ours.MAB)


@pytest.mark.parametrize("kind", ["LinUCB", "UCB1"])
def test_the_public_interface_is_whole(kind):
    mine, theirs = pair([0, 1], kind)
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        got, wanted = getattr(mine, name), getattr(theirs, name)
        if callable(wanted):
            assert list(inspect.signature(got).parameters) == [
                *inspect.signature(wanted).parameters
            ]
        else:
            assert got == wanted
    got, wanted = (inspect.signature(type(mab)).parameters.values() for mab in (mine, theirs))
    assert [(p.name, p.default) for p in got] == [(p.name, p.default) for p in wanted]


def test_every_neighbourhood_policy_is_refused_by_name():
    refused = 0
    for library in ours, real:
        for name, kind in vars(real.NeighborhoodPolicy).items():
            if isinstance(kind, type):
                value = getattr(library.NeighborhoodPolicy, name)()
                with pytest.raises(NotImplementedError, match=f"NeighborhoodPolicy.{name}"):
                    ours.MAB([0, 1], library.LearningPolicy.LinUCB(), value)
                refused += 1
    assert refused == 10


FEATURES = {1: [1, 0], 2: [0, 1]}
MISTAKES = [
    "MAB((1, 2), L.LinUCB())",
    "MAB(np.arange(2), L.LinUCB())",
    "MAB([1, None], L.LinUCB())",
    "MAB([1, np.nan], L.LinUCB())",
    "MAB([1, np.inf], L.LinUCB())",
    "MAB([1, 1.0], L.LinUCB())",
    "MAB([1, [2]], L.LinUCB())",
    "MAB([1, 2], 'LinUCB')",
    "MAB([1, 2], L.LinUCB)",
    "MAB([1, 2], L.LinUCB(), L.LinUCB())",
    "MAB([1, 2], L.LinUCB(alpha=-1))",
    "MAB([1, 2], L.LinUCB(alpha=np.nan))",
    "MAB([1, 2], L.LinUCB(alpha='1'))",
    "MAB([1, 2], L.LinUCB(l2_lambda=None))",
    "MAB([1, 2], L.LinUCB(l2_lambda=-1))",
    "MAB([1, 2], L.LinUCB(scale=1))",
    "MAB([1, 2], L.LinTS(alpha=0))",
    "MAB([1, 2], L.LinTS(l2_lambda=0))",
    "MAB([1, 2], L.LinGreedy(epsilon=1.5))",
    "MAB([1, 2], L.LinUCB(), seed=None)",
    "MAB([1, 2], L.LinUCB(), seed=-1)",
    "MAB([1, 2], L.LinUCB(), n_jobs=0)",
    "MAB([1, 2], L.LinUCB(), n_jobs=1.0)",
    "MAB([1, 2], L.LinUCB(), backend=3)",
    "MAB([1, 2], L.LinUCB()).predict([[1, 2]])",
    "MAB([1, 2], L.LinUCB()).predict_expectations([[1, 2]])",
    "mab.fit([1], [1])",
    "mab.fit((1,), [1], [[1, 2]])",
    "mab.fit([1], 1, [[1, 2]])",
    "mab.fit([1], pd.DataFrame([1]), [[1, 2]])",
    "mab.fit([1], [1], ((1, 2),))",
    "mab.fit([1, 2], [1, 1], [1, 2])",
    "mab.fit([1, 2], [1], [[1, 2], [1, 2]])",
    "mab.fit([1, 2], [1, 1], [[1, 2]])",
    "mab.fit([1, 2], [1, 1], [[1, 2], [1]])",
    "mab.fit([1, 2], [1, None], [[1, 2], [1, 2]])",
    "mab.fit([1, 2], [1, np.nan], [[1, 2], [1, 2]])",
    "mab.partial_fit([1], [np.inf], [[1, 2]])",
    "mab.partial_fit([1], ['1'], [[1, 2]])",
    "mab.partial_fit([1], [1], [[1, 2, 3]])",
    "mab.predict()",
    "mab.predict([1, 2])",
    "mab.predict(np.ones(2))",
    "mab.predict({'a': 1})",
    "mab.predict([[1, 2, 3]])",
    "mab.add_arm(1)",
    "mab.add_arm(None)",
    "mab.add_arm(np.nan)",
    "mab.remove_arm(3)",
    "mab.warm_start([[1, 0], [0, 1]], 0.5)",
    "mab.warm_start(FEATURES, 1)",
    "mab.warm_start(FEATURES, 1.5)",
    "mab.warm_start({1: [1, 0]}, 0.5)",
    "mab.warm_start({1: [1, 0], 2: [1]}, 0.5)",
]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_what_mabwiser_raises_and_changes_nothing(mistake):
    both = pair([1, 2], "LinUCB")
    for mab in both:
        mab.fit([1, 2], [1, 0], [[1, 2], [3, 4]])
    before, errors = copy.deepcopy(both[0]), []
    for library, mab in zip((ours, real), both, strict=True):
        with pytest.raises(Exception) as caught:  # noqa: PT011
            eval(mistake, globals() | {"MAB": library.MAB, "L": library.LearningPolicy, "mab": mab})
        errors.append(caught)
    assert issubclass(errors[0].type, errors[1].type)
    assert both[0].predict_expectations([[1, 1]]) == before.predict_expectations([[1, 1]])
