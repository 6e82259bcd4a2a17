"""Row by row, the model is that of its NumPy twin."""

import numpy as np
import pytest

from tests import naive
from tests.naive.recommender import taste_ridge
from tests.naive.refitting import Fit, square
from tests.recommender.worlds import CONTEXTS, descriptions, features_of, log, make


def assert_same(rec, twin):
    for user, context in zip(["ann", 5, "stranger", None], CONTEXTS[::-1], strict=True):
        ours = rec.predict(user, among=rec.items, context=context)
        np.testing.assert_allclose(ours, twin.predict_items(user, rec.items, context), 1e-6, 1e-7)


@pytest.mark.parametrize("bias", [None, [1.0, 0.9, 0.7], "learn"], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_contexts_positions_and_weights(bias, seed):
    rec, random = make("vectors", 12, position_bias=bias, adapt=False), np.random.default_rng(seed)
    twin = naive.Recommender(rec)
    for turn in range(4):
        rows = log(range(12), 40, 10 * seed + turn) | {"weights": random.uniform(0.5, 1.5, 40)}
        if bias:
            rows["positions"] = random.integers(4, size=40)
        rec.learn(**rows)
        twin.learn_log(**rows)
        assert_same(rec, twin)
    assert all(feature.gamma for feature in twin.contexts.features.values())
    if bias == "learn":
        np.testing.assert_allclose(rec.attention, twin.attention.shares, 1e-6)


def test_the_bonus_grows_among_few_items():
    rec, rows = make("ids", 2, n_directions=3, adapt=False), log(range(2), 150, users=["ann", 5])
    twin = naive.Recommender(rec)
    rec.learn(**rows)
    twin.learn_log(**rows)
    assert_same(rec, twin)
    mean, width, score = rec.predict("ann", among=[0, 1])
    assert (score > mean + width).all()


def test_novel_items():
    rec, multipliers = make("vectors", 100, adapt=False), []
    twin = naive.Recommender(rec)
    for turn, (added, shown) in enumerate([(0, [0, 1]), (2, range(9)), (1, [1, 2]), (0, [100])]):
        for each in (rec, twin) if added else ():
            each.add_items(
                range(98 + 2 * turn, 98 + 2 * turn + added), descriptions("vectors", added)
            )
        rows = log(shown, 50, turn)
        rec.learn(**rows)
        twin.learn_log(**rows)
        assert_same(rec, twin)
        multipliers.append(twin.multiplier)
    assert multipliers[1] > 0 > multipliers[3]


def test_the_jitter_of_random_directions():
    rec, rows = make("ids", 70, n_directions=40, alpha=0.1, adapt=False), log(range(70), 40)
    twin = naive.Recommender(rec)
    rec.learn(**rows)
    twin.learn_log(**rows)
    assert_same(rec, twin)


@pytest.mark.parametrize("agreement", [0.0, 0.5])
def test_the_centre_is_shrunk_unless_users_agree(agreement):
    rec, random = make("vectors", 70, adapt=False), np.random.default_rng(0)
    users, items = np.arange(800) % 80, random.integers(70, size=800)
    x = features_of(rec, items)
    rewards = 1 + agreement * x[:, 0] + random.normal(0, 0.3, 800)
    before = Fit(rec.learn(users, items, rewards))
    rec._engine_model.rebuild()  # One whole sweep, under the ridge from before.
    after, arrays = Fit(rec), rec.__getstate__()[1]
    sums = square(arrays["shared_sums"])[0]

    inverses = (np.linalg.inv(x[u::80].T @ x[u::80] + before.ridge * np.eye(6)) for u in range(80))
    plain = sum(before.ridge * (np.eye(6) - before.ridge * inverse) for inverse in inverses)
    added = np.diag(sums[:-1, :-1] - plain)
    sums[:-1, :-1] = plain
    expected = taste_ridge(sums, after.noise**2, 80)
    np.testing.assert_allclose(added, [expected] * 5 + [0], 1e-6, 1e-6)
    assert expected < 5 if agreement else expected == pytest.approx(80)
