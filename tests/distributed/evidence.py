"""Policies to shard, rows to teach them, and their statistics in plain NumPy."""

import numpy as np

from dynucb import DynUCB, HierarchicalUCB, LinUCB

DIM = 3
SHARDABLE = {
    "DynUCB": lambda **more: DynUCB(DIM, n_clusters=3, seed=0, **more),
    "DynUCB pooled": lambda: DynUCB(DIM, n_clusters=3, centroid="pooled", seed=0),
    "hierarchical": lambda: HierarchicalUCB(DIM, seed=0),
    "per user": lambda: LinUCB(DIM, per="user", seed=0),
}
OFFER = np.random.default_rng(9).normal(size=(5, DIM))


def some_rows(count, n_users=40, seed=0):
    """Features, rewards and users. Some users have many rows, and some hold their few."""
    random = np.random.default_rng(seed)
    users = (n_users * random.random(count) ** 3).astype(int)
    features = random.normal(size=(count, DIM))
    rewards = features[np.arange(count), users % DIM] + 0.1 * random.normal(size=count)
    return features, rewards, users


def sums_by_owner(policy):
    """Each owner's count of rows, and then the triangle of her sum of [x r][x r]'."""
    snapshot, found = policy._snapshot(), {}
    arrays, (i, j) = snapshot.arrays, np.tril_indices(policy.n_features + 1)
    sums, rows = iter(arrays["owner_sums"]), iter(arrays["owner_rows"])
    for name, count, has_model in zip(
        snapshot.header["ids"], arrays["owner_n_rows"], arrays["owner_has_model"], strict=True
    ):
        held = [] if has_model else [next(rows) for _ in range(count)]
        found[name] = np.append(count, next(sums) if has_model else sum(z[i] * z[j] for z in held))
    return found


def assert_same_sums(policy, expected):
    ours, theirs = sums_by_owner(policy), sums_by_owner(expected)
    assert ours.keys() == theirs.keys()
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-9, atol=1e-9)


def assert_same_predictions(policy, expected, users):
    for user in users:
        np.testing.assert_allclose(
            policy.predict(OFFER, user), expected.predict(OFFER, user), rtol=1e-9, atol=1e-9
        )
