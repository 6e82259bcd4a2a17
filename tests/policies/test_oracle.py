"""Every pick, and every cluster, equals that of a twin that solves afresh."""

import copy

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import dynucb
from tests import naive
from tests.policies.kinds import (
    BY_ARM,
    EXPLORERS,
    USERS,
    every_policy,
    make,
    payable,
    twin_of,
    with_ridge,
)
from tests.policies.lockstep import assert_same, assert_same_clusters, introduce, teach

AWKWARD = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65]
COUNTS = [*AWKWARD, 127, 128, 129, 255, 257, 1000]
both_rules = pytest.mark.parametrize("kind", ["mean", "pooled"])


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On matrices this small, BLAS threads only wait for each other."""
    with threadpool_limits(1):
        yield


def dense(random, count, dim):
    return random.normal(size=(count, dim)) / np.sqrt(dim)


def one_hot(random, count, dim):
    return np.eye(dim)[random.integers(dim, size=count)]


def nearly_tied(random, count, dim):
    """Copies of three rows that differ by about 1e-9, which single precision cannot see."""
    rows = dense(random, 3, dim)[random.integers(3, size=count)]
    return rows * (1 + 1e-9 * random.permutation(count))[:, None]


def sometimes_tied(random, count, dim):
    """Rare enough ties that the bound in single precision is never given up."""
    return (nearly_tied if random.random() < 0.1 else dense)(random, count, dim)


def race(policy, counts, draw=dense, clicks=False, users=USERS):
    """Play a round for each of `counts` on the policy and its twin, and return the twin."""
    dim, twin = policy.n_features, twin_of(policy)
    random = np.random.default_rng([dim, len(counts)])
    tastes = 2 * random.normal(size=(3, dim))
    for t, count in enumerate(counts):
        who, features = random.integers(len(users)), draw(random, count, dim)
        introduce(policy, twin, users[who])
        scores = twin.predict(features, users[who]).score
        decision = policy.select(features, users[who], range(count))
        assert naive.leaders(scores, 1e-11)[decision.index], f"round {t} of d={dim}, n={count}"

        x = features[decision.index]
        reward = x @ tastes[who % 3] + random.normal(0, 0.5)
        reward = float(reward > 1) if clicks else payable(policy, reward)
        policy.update(decision, reward)
        twin.learn(x, reward, users[who], decision.arm)
        if isinstance(twin, naive.DynUCB):
            assert policy.cluster_of(users[who]) == twin.home[users[who]], f"round {t} of d={dim}"
    assert_same(policy, twin, users[:6])
    return twin


@pytest.mark.parametrize("dims", np.arange(1, 131).reshape(-1, 10).tolist(), ids=lambda d: d[0])
def test_every_dimension_up_to_130_picks_as_the_twin(dims):
    for dim in dims:
        race(make("shared", dim=dim), [5, 9, 17, 33] * 2)
        race(make("per-arm", dim=dim), [3] * 4)
        policy = make("pooled", dim=dim, n_clusters=2, initial_clusters={0: 0, 1: 0, 2: 0})
        assert race(policy, [12] * 12, users=[0, 1, 2]).moves


@every_policy
@pytest.mark.parametrize("dim", [1, 2, 7, 8, 9, 15, 16, 17, 25, 31, 32, 33, 63, 64, 65, 130])
def test_awkward_dimensions_pick_as_the_twin(kind, dim):
    count = 3 if kind in BY_ARM else 11
    users = USERS[:2] if kind == "hierarchical" and dim > 30 else USERS  # Its twin solves for all.
    policy = make(kind, dim=dim, alpha=0.4, **with_ridge(kind, 0.7))
    race(policy, [count] * (50 if dim < 60 else 30), users=users)


@every_policy
@pytest.mark.parametrize("dim", [3, 25])
def test_any_number_of_candidates_picks_as_the_twin(kind, dim):
    race(make(kind, dim=dim), COUNTS + AWKWARD[::-1])


@pytest.mark.parametrize("kind", ["shared", "per-user", "mean"])
def test_the_largest_sizes_pick_as_the_twin(kind):
    race(make(kind, dim=130), [1000, 999, 1023, 1025, 2049])


@every_policy
@pytest.mark.parametrize("draw", [dense, one_hot])
@pytest.mark.parametrize("dim", [2, 9])
def test_clicks_pick_as_the_twin(kind, draw, dim):
    race(make(kind, dim=dim, alpha=0.5), [10] * 120, draw, clicks=True)


@every_policy
@pytest.mark.parametrize("draw", [nearly_tied, sometimes_tied])
@pytest.mark.parametrize("dim", [1, 8, 25])
def test_candidates_a_billionth_apart_are_told_apart(kind, draw, dim):
    race(make(kind, dim=dim), [9, 16, 33] * (5 if kind in BY_ARM else 20), draw)


@pytest.mark.parametrize("scale", [1e-25, 1e-12, 1e-4, 30.0])
@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_features_of_any_scale_pick_as_the_twin(scale, alpha):
    race(make("shared", dim=9, alpha=alpha), [20] * 60, lambda *shape: scale * dense(*shape))


@both_rules
@pytest.mark.parametrize("n_clusters", [1, 2, 7, 8, 9, 17, 40])
@pytest.mark.parametrize(("draw", "clicks"), [(dense, False), (dense, True), (one_hot, True)])
def test_users_move_as_in_the_twin(kind, n_clusters, draw, clicks):
    policy = make(kind, dim=5, n_clusters=n_clusters, alpha=0.3)
    twin = race(policy, [9] * 150, draw, clicks, users=range(18))
    assert twin.moves >= 2 or n_clusters == 1


@pytest.mark.parametrize("graph", ["complete", "ring", "sparse"])
@pytest.mark.parametrize(("clicks", "alpha2"), [(False, 1.2), (True, 0.6)])
def test_club_splits_as_the_twin(graph, clicks, alpha2):
    pairs = {
        "ring": [(u, (u + step) % 18) for u in range(18) for step in (1, 3)],
        "sparse": np.random.default_rng(0).integers(18, size=(45, 2)).tolist(),
    }
    policy = dynucb.CLUB(4, range(18), graph=pairs.get(graph, graph), alpha2=alpha2, seed=0)
    at_first = len(policy.cluster_sizes)
    race(policy, [9] * 300, clicks=clicks, users=range(18))
    assert at_first < len(policy.cluster_sizes) < 18


@every_policy
@pytest.mark.parametrize("explorer", ["none", "epsilon"])
def test_simulate_picks_as_the_twin(kind, explorer):
    random = np.random.default_rng(0)
    items, who = dense(random, 200, 17), random.integers(len(USERS), size=80)
    candidates = np.array([random.permutation(200)[:12] for _ in who])
    rewards = np.einsum("tnd,td->tn", items[candidates], random.normal(0, 2, (3, 17))[who % 3])
    users, policy = [USERS[i] for i in who], make(kind, EXPLORERS[explorer], dim=17)
    rewards, guide = payable(policy, rewards), copy.deepcopy(policy)
    twin, exploration = twin_of(policy), naive.Exploration(policy.explore)
    for user in USERS:
        introduce(guide, twin, user)

    rounds = dynucb.Rounds(items, rewards, candidates=candidates, users=users)
    result = dynucb.simulate(policy, rounds)
    for t, (user, arms, index) in enumerate(zip(users, candidates, result.indices, strict=True)):
        chances = exploration.probabilities(twin.predict(items[arms], user, arms).score, twin.t)
        assert result.propensities[t] == pytest.approx(chances[index])
        teach(guide, twin, items[arms[[index]]], rewards[t, [index]], [user], arms[[index]])
    assert_same_clusters(policy, twin)
