"""A masked entry is missing, so it is refused as NaN is. What is behind the mask is never used."""

import warnings
from collections import deque

import numpy as np
import pytest

import dynucb
from dynucb.compat.coba import CobaLearner
from dynucb.compat.contextualbandits import LinUCB as ContextualLinUCB
from dynucb.compat.mabwiser import MAB, LearningPolicy
from dynucb.compat.obp import OBPPolicy
from dynucb.validation._arrays import as_floats
from tests.policies.kinds import make, state_of

TABLE = np.eye(3)
HIDDEN = np.ma.array(0.5, mask=True)


def hide(values):
    """The values, with the second masked."""
    return np.ma.array(values, mask=(np.arange(np.size(values)) == 1).reshape(np.shape(values)))


ROWS = list(hide(TABLE))
CALLS = {
    "users": lambda p: p.learn(TABLE, [1, 0, 1], users=hide([1, 2, 3])),
    "text users": lambda p: p.learn(TABLE, [1, 0, 1], users=hide(["a", "b", "c"])),
    "listed users": lambda p: p.learn(TABLE, [1, 0, 1], users=list(hide([1, 2, 3]))),
    "batch of users": lambda p: p.select_many(catalog=TABLE, users=hide([1, 2, 3])),
    "user": lambda p: p.select(TABLE, np.ma.masked),
    "forgotten user": lambda p: p.forget(np.ma.array(1, mask=True)),
    "arms": lambda p: p.select(TABLE, 1, hide([1, 2, 3])),
    "reward": lambda p: p.update(p.select([[1.0, 0, 0]], 1), np.ma.masked),
    "hidden reward": lambda p: p.update(p.select([[1.0, 0, 0]], 1), HIDDEN),
    "weight": lambda p: p.update(p.select([[1.0, 0, 0]], 1), 1.0, weight=HIDDEN),
    "slate's rewards": lambda p: p.update(p.rank([[1.0, 0, 0]], 1, 1), [HIDDEN]),
    "rewards": lambda p: p.learn(TABLE, list(hide([1, 0, 1])), users=[1, 2, 3]),
    "clicks": lambda p: p.learn(TABLE[:2], [True, np.ma.array(True, mask=True)], users=[1, 2]),
    "weights": lambda p: p.learn(TABLE, [1, 0, 1], users=[1, 2, 3], weights=HIDDEN),
    "rows": lambda p: p.learn(ROWS, [1, 0, 1], users=[1, 2, 3]),
    "batch of rows": lambda p: p.select_many([ROWS, ROWS], [1, 2]),
    "factor": lambda p: p.decay(HIDDEN),
    "alpha": lambda _: dynucb.LinUCB(3, alpha=HIDDEN),
    "epsilon": lambda _: dynucb.EpsilonGreedy(np.ma.masked),
    "epsilons": lambda _: dynucb.ExponentiatedGradient([0.1, HIDDEN]),
    "rounds' users": lambda _: dynucb.Rounds(TABLE, TABLE, users=hide([1, 2, 3])),
    "rounds' rewards": lambda _: dynucb.Rounds(TABLE, ROWS),
    "friends": lambda _: dynucb.GOBLin(3, friends=hide([[1, 2], [3, 4]])),
    "listed friends": lambda _: dynucb.GOBLin(3, friends=list(hide([[1, 2], [3, 4]]))),
    "club's graph": lambda _: dynucb.CLUB(3, [1, 2, 3, 4], graph=hide([[1, 2], [3, 4]])),
    "own decision": lambda _: dynucb.Decision.of(0, features=ROWS),
    "baseline's reward": lambda _: (b := dynucb.Popularity()).update(b.select(TABLE), HIDDEN),
    "level": lambda p: p.interval(TABLE, 1, level=HIDDEN),
    "labels": lambda _: dynucb.datasets.classification(TABLE, list(hide([1, 2, 3]))),
    "coba's context": lambda p: CobaLearner(p, user=0).learn(hide([1, 2]), (1, 0, 0), 1.0),
    "coba's entry": lambda p: CobaLearner(p, user=0).learn([1, HIDDEN], (1, 0, 0), 1.0),
    "coba's action": lambda p: CobaLearner(p, user=0).predict([1], ROWS),
    "coba's reward": lambda p: CobaLearner(p, user=0).learn([1], (1, 0, 0), HIDDEN),
    "obp's reward": lambda p: OBPPolicy(p, 3, user=0).update_params(0, [HIDDEN], [[1, 1]]),
    "mabwiser's arms": lambda _: mab().fit(hide([0, 1, 2]), [1, 0, 1], TABLE),
    "mabwiser's list": lambda _: mab().fit(list(hide([0, 1, 2])), [1, 0, 1], TABLE),
    "mabwiser's rows": lambda _: mab().fit([0, 1, 2], [1, 0, 1], ROWS),
    "a": lambda _: ContextualLinUCB(3).fit(TABLE, hide([0, 1, 2]), [1, 0, 1]),
    "nchoices": lambda _: ContextualLinUCB(hide(["a", "b"])),
}


def mab():
    return MAB([0, 1, 2], LearningPolicy.LinUCB())


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_masked_entry_is_refused_and_changes_nothing(call):
    policy = make("per-user").learn(TABLE, [1, 0, 1], users=[1, 1, 2])
    before = state_of(policy)
    with pytest.raises(ValueError, match="is masked"):
        call(policy)
    assert state_of(policy) == before


def test_mabwiser_refuses_a_masked_reward_with_the_error_that_it_has_for_nan():
    with pytest.raises(TypeError, match=r"rewards\[1\] is masked"):
        mab().fit([0, 1, 2], hide([1, 0, 1]), TABLE)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        tuple(ROWS),
        deque(ROWS),
        [list(row) for row in ROWS],
        [[1, np.ma.array(1, mask=True)]],
        [[True, np.ma.array(True, mask=True)]],
        np.array([[1, np.ma.masked]], object),
    ],
)
def test_the_error_names_the_place(rows):
    with pytest.raises(ValueError, match=r"features\[0, 1\] is masked"):
        as_floats("features", rows)


def test_a_masked_entry_among_floats_is_refused_where_warnings_are_ignored():
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=r"\[0, 1\] is"):
        make("shared").learn([[1.0, HIDDEN, 0.0]], [1])


def test_a_mask_that_hides_nothing_is_fine():
    policies = []
    for wrap in np.array, np.ma.array, lambda values: np.ma.array(values, mask=False):
        policy = make("per-user", alpha=wrap(0.5))
        policy.learn(list(wrap(TABLE)), wrap([1, 0, 1]), users=wrap([1, 2, 1]))
        policy.update(policy.select(TABLE, 1, wrap([4, 5, 6])), wrap(0.5), weight=wrap(2))
        policies.append(state_of(policy))
    assert policies[0] == policies[1] == policies[2]
