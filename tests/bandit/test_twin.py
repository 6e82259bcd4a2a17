"""Each kernel of `Bandit` gives what its plain twin does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dynucb
from dynucb import Bandit
from dynucb.engine import read_raw_row
from dynucb.engine._arm_memory import write_arm
from dynucb.engine._raw_transfers import _matrix
from dynucb.kernels.arms.changes import has_grown, jump_of, rows_since_change
from dynucb.kernels.arms.state import Arm, BanditState, arm_at
from dynucb.kernels.features.vocabulary import CAPACITY, OPEN
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats, Vectors
from dynucb.kernels.jit.wide import Wides, add_halves, narrow_sums, power_of_two
from tests.bandit.traffic import log, trained, visits
from tests.naive import bandit as naive


@entry
def _wide(rows: Wides, sums: Vectors) -> None:
    a, b, c, d = add_halves(rows[0]), add_halves(rows[1]), add_halves(rows[2]), add_halves(rows[3])
    sums[0] = narrow_sums(a, b, c, d, d, c, b, a)
    for i in range(8):
        rows[i] = power_of_two(rows[i])


@entry
def _rows_since_change(arm: Arm, shift: float) -> int:
    return rows_since_change(arm, 1.0, shift)


@entry
def _jump(policy: BanditState, count: int, out: Floats) -> None:
    out[0], out[1] = jump_of(policy, arm_at(policy, 0), count)


@entry
def _has_grown(policy: BanditState, reward: float) -> int:
    return has_grown(arm_at(policy, 0), reward)


def encoded(row):
    return np.frombuffer(read_raw_row("row", row)).reshape(-1, 2)


def arm_of(bandit, slot=0):
    return bandit._engine_model.read_whole(slot)


def effects_of(bandit, arm, row):
    known = {feature[0]: feature[2:4] for feature in bandit.__getstate__()[1]["vocabulary"]}
    return list(naive.effects(arm, row, bandit._engine_model._columns, known))


def without_cities(count, seed=0):
    """Rows of one curved arm, all of whose features are inputs."""
    rows = log(count, seed, arms=["q"])
    contexts = [row | {"city": None} for row in rows["contexts"]]
    return rows | {"contexts": contexts, "weights": 1.0 + np.arange(count) % 3}


def just_reviewed(count):
    """A bandit whose latest row set off a review, and its arm before that row."""
    bandit = Bandit(adapt=False).learn(**without_cities(count))
    for seed in range(1, 1000):
        before = bandit._engine_model.read(0)
        if bandit.learn(**without_cities(1, seed))._engine_model.read(0)["due"] > before["due"]:
            return bandit, before
    raise AssertionError("no review came")


def test_wide_vectors():
    powers = np.random.default_rng(0).uniform(-35, 2, (8, 16)).astype(np.float32)
    rows, sums = powers.copy(), np.zeros(8)
    _wide(rows.ctypes.data, sums.ctypes.data)
    assert_allclose(sums, powers.sum(axis=1)[[0, 1, 2, 3, 3, 2, 1, 0]], 1e-6)
    assert_allclose(rows, np.exp2(powers.clip(-29)), 5e-6)


def test_the_vocabulary_describes_each_feature():
    rows = log(300)
    twin = naive.describe(list(map(encoded, rows["contexts"])))
    features = Bandit().learn(**rows).__getstate__()[1]["vocabulary"]
    assert_allclose(features[:, :4], [[key, *three] for key, (*three, _) in twin.items()])


def test_once_crowded_it_admits_what_returns_in_place_of_what_is_rare():
    def admits(*names):
        bandit.learn([{"id": name} for name in names], np.zeros(len(names)), arms=[0] * len(names))
        keys = set(bandit._engine_model.vocabulary.keys)
        return np.mean([encoded({"id": name})[0, 0] in keys for name in set(names)])

    bandit = Bandit()
    assert admits(*[f"a{i}" for i in range(OPEN)]) == 1
    assert admits(*[f"b{i}" for i in range(500)]) == 0
    admits(*[f"c{i // 2}" for i in range(2 * CAPACITY)])
    assert bandit._engine_model.vocabulary.size == CAPACITY
    assert admits(*[f"d{i // 2}" for i in range(1000)]) == 1


def test_curves_and_the_metric():
    bandit, before = just_reviewed(30)
    arm = arm_of(bandit)
    described = naive.describe(naive.rows_of(arm)[: arm["scaling"]])
    assert (arm["n_numbers"], arm["n_inputs"]) == (2, 9)
    for j, key in enumerate(arm["keys"][:2]):
        _, mean, variance, sample = described[key]
        assert_allclose(
            [arm["knots"][:, j], naive.heights(arm, j)], naive.curve(sample, mean, variance)
        )
    x = np.array([naive.inputs(arm, row) for row in naive.rows_of(arm)])
    assert_allclose(naive.centres(arm), x, atol=1e-6)
    assert 0.7 < x.var(axis=0) @ arm["metric"] < 1.1
    assert before["n_bumps"] < arm["n_bumps"]


@pytest.mark.parametrize("count", [20, 300])
def test_a_review_sums_the_buffer_and_solves_by_evidence(count):
    bandit, before = just_reviewed(count)
    arm = arm_of(bandit)
    total = naive.sums(arm, rows := naive.rows_of(arm), arm["rewards"], arm["weights"])
    assert_allclose(_matrix(arm), total, 1e-4, 1e-3)

    previous = naive.belief(before, rows[-1], [])
    error, weight = arm["rewards"][-1] - previous[0], arm["weights"][-1]
    loss = before["loss"] + error**2 / (1 / weight + previous[1])
    step = before["sizes"], before["freedom"], loss
    for _ in range(2):
        *step, w, inverse = naive.step_of_evidence(arm, total, *step)
    assert_allclose([*arm["sizes"], *arm["freedom"], arm["loss"]], np.hstack(step), 1e-2, 1e-4)
    for row in rows[:20]:
        x = naive.expand(arm, naive.inputs(arm, row))
        assert_allclose(
            naive.belief(arm, row, [])[:2], [arm["level"] + x @ w, x @ inverse @ x], 2e-3, 2e-4
        )
    assert_allclose(arm["relevance"], naive.relevance(arm, rows[-64:]), 1e-3, 1e-5)


@pytest.mark.parametrize("count", [300, 9000])
def test_between_reviews_it_is_the_exact_posterior(count):
    bandit, more = Bandit(adapt=False).learn(**without_cities(count)), without_cities(60, 1)
    before, after = arm_of(bandit), arm_of(bandit.learn(**more))
    assert after["due"] == before["due"] - 60
    added = naive.sums(before, map(encoded, more["contexts"]), more["rewards"], more["weights"])
    assert_allclose(_matrix(after) - _matrix(before), added, 1e-4, 1e-3)
    precision = np.linalg.inv(naive.covariance(before))
    inverse = np.linalg.inv(precision + added[:-1, :-1])
    w = inverse @ (precision @ before["coefficients"] + added[-1, :-1])
    for row in map(encoded, visits(10, 2)):
        x = naive.expand(after, naive.inputs(after, row))
        assert_allclose(
            naive.belief(after, row, [])[:2], [after["level"] + x @ w, x @ inverse @ x], 1e-3, 1e-5
        )


@pytest.mark.parametrize("count", [12, 200, 8000])
def test_means_widths_and_scores(count):
    bandit = trained(count)
    bandit.learn([{"plan": "new"}] * 40, [0.5] * 40, arms=bandit.arms[:1] * 40)
    counts = dict(bandit.__getstate__()[1]["vocabulary"][:, :2])
    arms, fields = [arm_of(bandit, slot) for slot in range(3)], bandit._engine.state.fields
    for row in [None, {"age": 1e9, "spend": -5}, {"plan": "new"}, *visits(10, 1)]:
        others = [effects_of(bandit, arm, encoded(row)) for arm in arms]
        twin = naive.predict(
            arms, encoded(row), others, counts, fields.reward_mean, fields.reward_variance
        )
        assert_allclose(bandit.predict(row), twin, 2e-3, 2e-4)


def test_an_effect_learns_the_error_of_the_whole_prediction():
    bandit = Bandit(adapt=False).learn(**log(1000, arms=["p"]))
    row, before = encoded(visits(1)[0]), arm_of(bandit)
    ((key, _, effect, _),) = others = effects_of(bandit, before, row)
    after = arm_of(bandit.learn(visits(1), [0.9], arms=["p"], weights=[2]))
    old, new = (arm["terms"][arm["terms"][:, 0] == key][0, 2:] for arm in (before, after))
    assert_allclose(new - old, [2, 2 * (0.9 - naive.belief(before, row, others)[0] + effect)], 1e-4)


@pytest.mark.parametrize(("shift", "count"), [(2, 12), (-0.8, 90)])
def test_the_rows_since_a_change(shift, count):
    errors = np.random.default_rng(0).normal(np.repeat([0, shift], [300 - count, count]))
    arm, _ = write_arm(arm_of(Bandit().learn(**log(300, arms=[7]))) | {"errors": errors})
    assert _rows_since_change(arm.address, shift) == naive.rows_since_change(errors, shift)
    assert naive.rows_since_change(errors, shift) == pytest.approx(count, rel=0.3)


@pytest.mark.parametrize(("rise", "doubt"), [(3, 0), (3, 9), (-3, 0)])
def test_the_size_of_a_jump(rise, doubt):
    bandit, late, out = trained(adapt=False), log(12, 1, arms=["p"]), np.zeros(2)
    bandit.learn(**log(100, 2, arms=["q"]) | {"rewards": np.arange(100) % 4})
    bandit.learn(**late | {"rewards": late["rewards"] + rise}, weights=1 + np.arange(12) % 3)
    bandit._engine_model.write(0, arm_of(bandit) | {"doubt": doubt}, solves=False)
    _jump(bandit._engine.state.address, 12, out.ctypes.data)
    assert_allclose(out, naive.jump(arm_of(bandit), [arm_of(bandit, 1), arm_of(bandit, 2)], 12))


@pytest.mark.parametrize("times", [2.4, 2.6])
def test_a_record_puts_the_leading_arms_in_doubt(times):
    bandit = trained()
    arms = [arm_of(bandit, slot) for slot in range(3)]
    reward = times * max(arm["rewards"].max() for arm in arms)
    bandit.learn(None, [reward], arms=["p"])
    tries = naive.tries_after_record(arms, reward)
    assert (tries > 0) == (times > 2.5)
    assert_allclose(
        [arm_of(bandit, 1)[k] for k in ("doubted", "doubt")], [tries, bool(tries) * reward**2]
    )


def test_whether_rewards_have_grown():
    random, found = np.random.default_rng(0), []
    for _ in range(60):
        early, late = random.integers(5, 60), random.integers(5, 40)
        rewards = np.repeat([1, 10], [early, late]) * (random.random(early + late) < 0.5)
        bandit = dynucb.Bandit(adapt=False).learn(None, rewards, arms=[0] * len(rewards))
        found.append(naive.has_grown(rewards, 10))
        assert _has_grown(bandit._engine.state.address, 10.0) == found[-1]
    assert 5 < sum(found) < 55
