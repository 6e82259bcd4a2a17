"""Keep a twin beside a policy, and compare the two."""

import copy

import numpy as np

from tests import naive
from tests.policies.kinds import USERS, offer, payable


def partition(policy, users):
    clusters = {}
    for user in users:
        clusters.setdefault(policy.cluster_of(user), set()).add(user)
    return set(map(frozenset, clusters.values()))


def introduce(policy, twin, user):
    """Tell the twin where a stranger starts, which is the policy's to decide."""
    if isinstance(twin, naive.AutoUCB):
        twin.policy = policy
    if user in twin.rows:
        return
    if isinstance(twin, naive.DynUCB):
        twin.home[user] = policy.cluster_of(user)
    elif isinstance(twin, naive.CLUB):
        cluster = policy.cluster_of(user)
        twin.hosts = [other for other in twin.rows if policy.cluster_of(other) == cluster]
        assert len(twin.hosts) == max(map(len, twin.partition()), default=0)


def teach(policy, twin, features, rewards, users, arms, weights=None):
    """Call `learn` once on the policy, and row by row on the twin."""
    rewards = payable(policy, rewards)
    follow(policy, twin, features, rewards, users, arms, weights)
    policy.learn(features, rewards, users=users, arms=arms, weights=weights)


def follow(policy, twin, features, rewards, users, arms, weights=None):
    """Teach the twin the rows that the policy is about to learn."""
    weights = np.ones(len(rewards)) if weights is None else weights
    # Which of CLUB's largest clusters a stranger joins depends on the rows before hers.
    looks_ahead = isinstance(twin, naive.CLUB) and not set(users) <= twin.rows.keys()
    guide = copy.deepcopy(policy) if looks_ahead else policy
    for x, reward, user, arm, weight in zip(features, rewards, users, arms, weights, strict=True):
        introduce(guide, twin, user)
        twin.learn(x, reward, user, arm, weight)
        if looks_ahead:
            guide.learn([x], [reward], users=[user], weights=[weight])


def assert_same_clusters(policy, twin):
    if isinstance(twin, naive.DynUCB):
        assert {u: policy.cluster_of(u) for u in twin.rows} == {u: twin.home[u] for u in twin.rows}
        sizes = [len(twin.members(k)) for k in range(twin.n_clusters)]
        assert policy.cluster_sizes.tolist() == sizes
    elif isinstance(twin, naive.CLUB):
        assert partition(policy, twin.rows) == twin.partition()
        homes = [policy.cluster_of(user) for user in twin.rows]
        assert policy.cluster_sizes.tolist() == np.bincount(np.array(homes, int)).tolist()


def assert_same(policy, twin, users=(*USERS, "stranger"), arms=range(5), tolerance=1e-9):
    assert policy.n_updates == twin.t - 1
    assert_same_clusters(policy, twin)
    features = offer(7, len(arms), policy.n_features)
    for user in users if twin.per == "user" else users[:1]:
        introduce(policy, twin, user)
        np.testing.assert_allclose(
            policy.predict(features, user, arms),
            twin.predict(features, user, arms),
            rtol=tolerance,
            atol=tolerance,
            err_msg=f"user {user!r}",
        )
        if isinstance(twin, naive.AutoUCB) and policy.trust:
            np.testing.assert_allclose(policy.membership(user), twin.membership(user), 0, tolerance)
