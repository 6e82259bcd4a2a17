"""AutoUCB's settings move, row by row and sweep by sweep, as those of its twin do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from tests.naive.refitting import Fit


class Pair:
    """A policy and its users' rows, by slot. Each step starts the twin from the policy's state."""

    def __init__(self, dim, n_users, seed=0):
        self.policy, self.random = dynucb.AutoUCB(dim), np.random.default_rng(seed)
        self.slots, self.events = [np.empty((0, dim + 1))] * n_users, set()

    def draw(self, users, tastes, noise):
        features = self.random.normal(size=(len(users), self.policy.n_features))
        means = (features * tastes[users % len(tastes)]).sum(axis=1)
        return features, means + noise * self.random.normal(size=len(users))

    def learn_unchecked(self, rows_each, tastes, noise=0.3):
        users = np.tile(np.arange(len(self.slots)), rows_each)
        features, rewards = self.draw(users, tastes, noise)
        self.policy.learn(features, rewards, users=users)
        rows = np.column_stack([features, rewards])
        self.slots = [np.vstack([z, rows[users == u]]) for u, z in enumerate(self.slots)]

    def learn(self, user, tastes, weight):
        twin, ((x,), (reward,)) = Fit(self.policy), self.draw(np.array([user]), tastes, 0.3)
        twin.learn(self.slots, user, np.sqrt(weight) * np.append(x, reward), weight)
        self.policy.learn([x], [reward], users=[user], weights=[weight])
        self.compare(twin)

    def decay(self, factor):
        twin, self.slots = Fit(self.policy), [np.sqrt(factor) * z for z in self.slots]
        twin.mass *= factor
        twin.freshness *= factor
        twin.sweep(self.slots)
        self.policy.decay(factor)
        self.compare(twin)

    def forget(self, user):
        twin, self.slots[user] = Fit(self.policy), self.slots[user][:0]
        twin.sweep(self.slots)
        self.policy.forget(user)
        self.compare(twin)

    def compare(self, twin):
        for name, found in vars(Fit(self.policy)).items():
            expected = getattr(twin, name)
            assert np.shape(found) == np.shape(expected), name
            assert np.abs(found - expected).max() <= 1e-7 * np.abs(expected).max() + 1e-11, name
        self.events |= getattr(twin, "events", set())


def tastes(count, dim):
    return np.random.default_rng(1).normal(size=(count, dim))


@pytest.mark.parametrize("dim", [3, 8, 9])
def test_each_row_does_its_share_of_a_sweep(dim):
    pair, trusts = Pair(dim, 24), []
    for t in range(220):
        pair.learn(t % 24, tastes(2, dim) + np.array([[1], [-1]]), [1, 1, 0.5, 2, 1][t % 5])
        trusts.append(pair.policy.trust)
    assert "first split" in pair.events
    assert max(trusts) > 0.5


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(
    dim=st.sampled_from([1, 2, 7, 8, 9, 15, 16, 17, 25, 33]),
    n_users=st.integers(2, 60),
    rows_each=st.integers(1, 20),
    communities=st.integers(1, 5),
    factor=st.sampled_from([0.999, 0.5, 0.01]),
)
def test_decay_and_forget_each_do_one_whole_sweep(dim, n_users, rows_each, communities, factor):
    pair = Pair(dim, n_users)
    pair.learn_unchecked(rows_each, tastes(communities, dim))
    pair.decay(factor)
    pair.forget(1)


def test_clusters_split_merge_and_go_by_the_twins_rules():
    events = set()
    for seed in range(2):
        pair = Pair(8, 120, seed)
        for communities in 6, 1:
            for _ in range(6):
                pair.learn_unchecked(2, tastes(communities, 8), noise=1.5)
                pair.decay(0.999 if communities > 1 else 0.3)
        events.update(pair.events)
        pair = Pair(3, 30, seed)
        pair.learn_unchecked(10, tastes(3, 3))
        for user in [*range(0, 30, 3), *range(1, 30, 3)]:
            pair.forget(user)
        events.update(pair.events)
    assert events >= {"split", "merge", "drop", "dissolve"}


@pytest.mark.parametrize(("trust", "event"), [(0.49, "full"), (0.51, "split")])
def test_only_trusted_clusters_split_beyond_four(trust, event):
    """Four centres are left to serve twelve communities."""
    pair = Pair(8, 600)
    pair.learn_unchecked(30, tastes(12, 8), noise=3)
    fit, struct = pair.policy._model.fit, pair.policy._engine.state.fields
    assert struct.count > 4
    fit.agreement, struct.count = np.sqrt(fit.doubt) + trust * fit.boldness, 4
    pair.decay(0.999)
    assert pair.events == {event}
