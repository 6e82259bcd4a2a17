"""The short cuts for long logs, big catalogues and many contexts give what the long way does."""

import copy
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from dynucb.validation._ids import encode
from tests.policies.kinds import BY_ARM, KINDS, make, offer, state_of, traffic, trained

quick = settings(max_examples=25, deadline=None, derandomize=True)
dims, seeds = st.sampled_from([1, 3, 7, 8, 9, 25, 33, 64]), st.integers(0, 2**32)


def solved(features, rewards, weights, probes):
    """Means and widths, by QR, which does not square the condition number."""
    roots, dim = np.sqrt(weights), features.shape[1]
    q, r = np.linalg.qr(np.vstack([features * roots[:, None], np.eye(dim)]))
    whitened = np.linalg.solve(r.T, probes.T)
    return (q[:-dim].T @ (rewards * roots)) @ whitened, np.linalg.norm(whitened, axis=0)


@quick
@given(dims, st.sampled_from([100, 127, 4096, 9000]), seeds)
def test_a_long_log_gives_the_ridge_solution_of_each_arm(dim, rows, seed):
    random = np.random.default_rng(seed)
    features, rewards = random.normal(size=(rows, dim)), random.normal(size=rows)
    arms, weights = random.choice(3, rows, p=[0.95, 0.04, 0.01]), random.choice([0, 1, 2.5], rows)
    policy, probes = dynucb.LinUCB(dim, per="arm"), offer(dim=dim)
    for part in slice(3), slice(3, None):
        policy.learn(features[part], rewards[part], arms=arms[part], weights=weights[part])
    assert policy.n_updates == np.count_nonzero(weights)
    for arm in range(3):
        expected = solved(features, rewards, weights * (arms == arm), probes)
        found = policy.predict(probes, arms=[arm] * len(probes))[:2]
        np.testing.assert_allclose(found, expected, 1e-10, 1e-12)


def one_by_one(policy, log):
    for i in range(len(log["rewards"])):
        policy.learn(**{name: column[i : i + 1] for name, column in log.items()})
    return policy


@pytest.mark.parametrize("kind", ["per-user", "logistic-per-user"])
def test_users_with_few_rows_learn_the_very_bits_of_one_row_at_a_time(kind):
    log = traffic(400, users=range(90), kind=kind)
    at_once, in_turn = make(kind).learn(**log), one_by_one(make(kind), log)
    for user in range(90):
        np.testing.assert_array_equal(
            at_once.predict(offer(), user), in_turn.predict(offer(), user)
        )
    assert at_once.n_updates == 400


def test_rows_whose_sums_would_lose_digits_are_learned_one_by_one():
    log = traffic(300)
    log["features"] = 1e5 * log["features"][:, [0, 1, 1]]
    assert state_of(make("shared").learn(**log)) == state_of(one_by_one(make("shared"), log))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in BY_ARM])
@pytest.mark.parametrize("count", [1300, 70_001])
def test_a_slate_is_the_top_of_the_exact_scores(kind, count):
    policy, table = trained(kind, dim=9), offer(count=count, dim=9)
    best = table[policy.predict(table, "ann").score.argmax()]
    table[::97] = best * (1 + 1e-10 * offer(2, len(table[::97]), 9))  # Too close for float32.
    order = np.argsort(-policy.predict(table, "ann").score)
    for k in 1, 2, 10:
        assert policy.rank(table, k, "ann").arms == order[:k].tolist()
    assert policy.select(table, "ann").index == order[0]


def test_select_takes_an_offer_that_is_scored_in_parts():
    policy, table = trained("mean", dim=64), offer(count=9000, dim=64)
    decision = policy.select(table, "ann")
    assert decision.index == policy.predict(table, "ann").score.argmax()
    policy.update(decision, 1.0)


def test_a_catalogue_is_not_copied():
    policy, table = trained("shared", dim=64), offer(count=50_000, dim=64)
    table.flags.writeable = False
    policy.rank(table[:9], 2)
    tracemalloc.start()
    policy.rank(table, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 10


@pytest.mark.parametrize("count", [20, 5000])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e31, 1e200])
def test_a_quick_look_lets_no_bad_feature_through(count, value):
    table = offer(count=count)
    table[-2, 1] = value
    policy, arms = trained("shared", alpha=0), trained("per-arm", alpha=0)
    for call in policy.select, lambda table: policy.rank(table, 3), arms.select_many:
        with pytest.raises(ValueError, match=rf"features\[{count - 2}, 1\] is"):
            call(table)


@quick
@given(dims, st.sampled_from([1e-25, 1e-3, 1, 1e6]), st.sampled_from([0, 0.3, 50]), seeds)
def test_each_context_gets_the_arm_with_the_highest_exact_score(dim, scale, alpha, seed):
    random, policy = np.random.default_rng(seed), dynucb.LinUCB(dim, per="arm", alpha=alpha)
    features, rewards = random.normal(size=(40, dim)), random.normal(size=40)
    for arm in range(6):  # Pairs of arms that float32 cannot tell apart.
        policy.learn(features + arm // 2, rewards * (1 + 1e-9 * arm), arms=[arm] * 40)
    contexts = scale * random.normal(size=(300, dim))
    scores = np.array([policy.predict(context).score for context in contexts])
    chosen = scores[np.arange(300), policy.select_many(contexts).indices]
    np.testing.assert_array_equal(chosen, scores.max(axis=1))


@quick
@given(st.sampled_from(["i1", "u1", "i8", "u8", ">i4"]), st.integers(0, 300), seeds)
def test_an_array_of_ids_is_numbered_as_a_list_is(dtype, size, seed):
    random = np.random.default_rng(seed)
    ids = random.integers(random.choice([0, -9]), random.choice([3, 127]), size).astype(dtype)
    (distinct, codes), expected = encode("ids", ids), encode("ids", ids.tolist())
    assert (distinct, codes.tolist()) == (expected.distinct, expected.codes.tolist())


@quick
@given(dims, st.sampled_from([9, 25, 3001]), st.sampled_from([0, 0.2, 1, 5]), seeds)
def test_a_well_trained_model_still_picks_the_highest_exact_scores(dim, count, alpha, seed):
    random, policy = np.random.default_rng(seed), dynucb.LinUCB(dim, alpha=alpha)
    features = random.normal(size=(3000, dim)) * random.uniform(0.2, 1, dim)
    policy.learn(features, 0.2 * features[:, 0])
    for _ in range(30):
        table = random.normal(size=(count, dim))
        table[[0, -1]] *= random.choice([1, 4])  # Spare lanes repeat a row.
        order = np.argsort(-policy.predict(table).score)
        assert policy.select(table).index == order[0]
        assert policy.rank(table, 3).arms == order[:3].tolist()


@quick
@given(dims, st.sampled_from([0, 0.2, 1, 5]), st.sampled_from([0.01, 1, 100]), seeds)
def test_arms_that_are_passed_over_could_not_have_won(dim, alpha, ridge, seed):
    random = np.random.default_rng(seed)
    policy = dynucb.LinUCB(dim, per="arm", arms=range(30), alpha=alpha, ridge=ridge)
    features, arms = random.normal(size=(900, dim)), random.geometric(0.2, 900) % 30
    policy.learn(features, np.vecdot(features, random.normal(size=(30, dim))[arms]), arms=arms)
    for shape in [dim, (30, dim)] * 20:
        table = random.normal(size=shape)
        decision, scores = policy.select(table), policy.predict(table).score
        assert scores[decision.index] == scores.max()
        assert decision.propensity == 1 / (scores == scores.max()).sum()


@pytest.mark.parametrize("weight", [0, 1e-200, 1, 1e20])
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e31])
@pytest.mark.parametrize("arm", [0, 1])
def test_a_long_log_with_one_bad_feature_teaches_nothing(weight, value, arm):
    features, weights, arms = offer(count=20_000), np.ones(20_000), np.zeros(20_000, int)
    features[777, 1], weights[777], arms[777] = value, weight, arm
    policy = dynucb.LinUCB(3, per="arm")
    with pytest.raises(ValueError, match=r"features\[777, 1\] is"):
        policy.learn(features, np.ones(20_000), arms=arms, weights=weights)
    assert (policy.n_updates, len(policy.arms)) == (0, 0)


@pytest.mark.parametrize("kind", ["per-arm", "per-user", "mean", "hierarchical", "auto"])
@pytest.mark.parametrize("scale", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("is_restored", [False, True])
def test_short_cuts_allow_for_widths_that_rounding_has_stretched(kind, scale, is_restored):
    random = np.random.default_rng(0)
    collinear = random.normal(size=(3000, 2)) @ random.normal(size=(2, 8)) * scale
    ids = random.integers(12, size=3000)
    policy = make(kind, dim=8).learn(collinear, random.random(3000), users=ids % 3, arms=ids)
    policy.decay(0.9)
    policy = copy.deepcopy(policy) if is_restored else policy
    tables = random.normal(size=(100, 8) if kind == "per-arm" else (100, 40, 8)) * scale
    if kind != "per-arm":  # Near ties
        tables = tables[:, :1] + tables * 10.0 ** random.integers(-7, 0, (100, 1, 1))
    best = [policy.predict(table, 0).score.argmax() for table in tables]
    assert [policy.select(table, 0).index for table in tables] == best
    assert policy.select_many(tables, [0] * 100).indices.tolist() == best
