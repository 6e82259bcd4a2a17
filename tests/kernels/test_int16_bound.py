"""Widths from factors in 16 bits: within their bound, and never the cause of another choice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats, ShortInts
from dynucb.kernels.linalg import int16_bound
from dynucb.kernels.linalg.int16_bound import Rounded, rough_width, round_factor, round_row
from dynucb.kernels.linalg.layout import Model, padded_size

DIM, ARMS = 40, 30


@entry
def _bound(
    rounded: Rounded, model: Model, x: Floats, length: float, pairs: ShortInts, out: Floats
) -> None:
    round_factor(rounded, model)
    out[0], out[1] = rough_width(rounded, model.dim, pairs, round_row(pairs, x, model.dim, length))


def twin(gram, x):
    """V is lower triangular, and V'V is the inverse."""
    factor, length = np.linalg.inv(np.linalg.cholesky(gram)), np.linalg.norm(x)
    step, x_step = np.linalg.norm(factor, axis=1).max() / 32000, length / 32000
    return step * x_step * np.linalg.norm(np.rint(factor / step) @ np.rint(x / x_step))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 70), st.integers(1, 200), st.integers(-3, 2), st.integers(0, 2**32))
def test_a_rough_width_is_its_twins_and_within_its_bound(dim, n_rows, power, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(n_rows + 1, dim)) * 10.0**power * random.random(dim)
    policy = dynucb.LinUCB(dim).learn(rows[1:], np.zeros(n_rows))
    model = int(policy._engine.state.read_owners(np.zeros(1, int), "model")[0])
    sizes = int16_bound.rounded_size(dim), padded_size(dim), padded_size(dim), 2
    rounded, x, pairs, out = map(aligned_zeros, sizes)
    x[:dim] = rows[0]
    _bound(
        address_of(rounded), model, address_of(x), np.linalg.norm(x), *map(address_of, (pairs, out))
    )
    width, error = out
    assert width == pytest.approx(
        twin(np.eye(dim) + rows[1:].T @ rows[1:], rows[0]), abs=error / 50
    )
    assert abs(width - policy.predict(rows[:1]).width[0]) <= error
    assert error <= np.linalg.norm(x) * (dim + 1) / 30_000


def learn_some(policy, random):
    rows = random.normal(size=(300, DIM))
    return policy.learn(rows, random.random(300) < 0.02, arms=random.integers(ARMS, size=300))


def replace_an_arm(policy, random):
    """By one in the same slot with as many rows, which would have the same stamp."""
    for _ in range(2):
        policy.remove_arm(0)
        policy.learn(30 * random.normal(size=(39, DIM)), np.zeros(39), arms=[0] * 39)
        for _ in range(5):
            policy.select(random.normal(size=DIM))
    policy.remove_arm(0)
    policy.learn(np.zeros((39, DIM)), np.zeros(39), arms=[0] * 39)


CHANGES = {
    "learn": learn_some,
    "decay": lambda policy, random: policy.decay(0.001),
    "merge": lambda policy, random: policy.merge(learn_some(dynucb.LinUCB(DIM, per="arm"), random)),
    "replace": replace_an_arm,
}


@pytest.mark.parametrize(
    ("kind", "change"),
    [(dynucb.LinUCB, change) for change in CHANGES]
    + [(dynucb.LogisticUCB, change) for change in CHANGES if change != "merge"],
)
@pytest.mark.parametrize("shape", [(DIM,), (ARMS, DIM)], ids=["context", "rows"])
def test_the_choice_is_that_of_the_exact_scores_after_every_change(kind, change, shape):
    random, policy = np.random.default_rng(0), kind(DIM, per="arm", arms=range(ARMS), seed=0)
    for _ in range(3):
        learn_some(policy, random)
        for step in range(40):
            if step == 20:
                CHANGES[change](policy, random)
            x = random.normal(size=shape) / 6
            decision, scores = policy.select(x), policy.predict(x).score
            assert scores[decision.index] == scores.max()
            policy.update(decision, float(random.random() < 0.02))
    assert vars(policy._engine.state.fields)["rounded"].view(np.int64).any()


@pytest.mark.parametrize("scale", [0.0, 1e-200, 1e-30, 1e7])
def test_extreme_contexts_choose_as_the_exact_scores_do(scale):
    random = np.random.default_rng(0)
    policy = learn_some(dynucb.LinUCB(DIM, per="arm", seed=0), random)
    for x in scale * random.normal(size=(10, DIM)):
        scores = policy.predict(x).score
        assert scores[policy.select(x).index] == scores.max()
