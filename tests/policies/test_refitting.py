"""AutoUCB's settings move, row by row and sweep by sweep, as those of its twin do."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from tests.naive.adapting import clear
from tests.naive.refitting import Fit


class Pair:
    """A policy and its users' rows, by slot. Each step starts the twin from the policy's state."""

    def __init__(self, dim, n_users, seed=0, adapt=True):
        self.policy, self.random = dynucb.AutoUCB(dim, adapt=adapt), np.random.default_rng(seed)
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
        (x,), (reward,) = self.draw(np.array([user]), tastes, 0.3)
        self.learn_row(user, x, reward, weight)

    def learn_row(self, user, x, reward, weight=1.0):
        twin = Fit(self.policy)
        twin.learn(self.slots, user, x, reward, weight)
        self.policy.learn([x], [reward], users=[user], weights=[weight])
        self.compare(twin)

    def decay(self, factor):
        twin, self.slots = Fit(self.policy), [np.sqrt(factor) * z for z in self.slots]
        twin.fade(factor)
        twin.sweep(self.slots)
        self.policy.decay(factor)
        self.compare(twin)

    def forget(self, user):
        twin, self.slots[user] = Fit(self.policy), self.slots[user][:0]
        twin.sweep(self.slots)
        twin.homes[user] = twin.watch.mean = twin.watch.variance = 0
        twin.detectors = 0 * twin.detectors
        clear(twin.jumps)
        clear(twin.trial)
        self.policy.forget(user)
        self.compare(twin)

    def compare(self, twin):
        fit, wanted = Fit(self.policy), numbers(twin)
        for name, found in numbers(fit).items():
            expected = wanted[name]
            if isinstance(found, float):  # The same test, in a tenth of the time.
                assert abs(found - expected) <= 1e-7 * abs(expected) + 1e-11, name
                continue
            assert np.shape(found) == np.shape(expected), name
            assert np.abs(found - expected).max() <= 1e-7 * np.abs(expected).max() + 1e-11, name
        user = self.random.integers(len(self.slots))
        taste, covariance = fit.belief(self.slots[user], fit.excess)
        mean, width, _ = self.policy.predict(np.diag(fit.scales**-1), user)
        np.testing.assert_allclose(mean, taste / fit.scales, 1e-6, 1e-7 * fit.noise)
        np.testing.assert_allclose(width, np.diag(covariance) ** 0.5 / fit.scales, 1e-6)
        self.events, self.watch = self.events | twin.events, fit.watch


def numbers(fit):
    """Its numbers and arrays by name, with those of its parts."""
    found = {}
    for name, part in vars(fit).items():
        if isinstance(part, SimpleNamespace):
            found |= {f"{name}.{field}": value for field, value in vars(part).items()}
        elif name not in ("adapt", "events"):
            found[name] = part
    return found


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
        pair = Pair(8, 120, seed, adapt=False)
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
    fit, struct = pair.policy._engine_model.fit, pair.policy._engine.state.fields
    assert struct.count > 4
    fit.agreement, struct.count = np.sqrt(fit.doubt) + trust * fit.boldness, 4
    pair.decay(0.999)
    assert pair.events - {"discredit"} == {event}


def test_units_bots_and_outliers_are_met_as_by_the_twin():
    pair, sizes = Pair(5, 40), np.array([1, 3, 20, 0.05, 1])
    for t in range(420):
        user = t if t < 40 else 0 if t % 2 else pair.random.integers(40)
        x = pair.random.normal(size=5) * [1, 1, 1, t % 7 == 0, 1]
        reward = 30.0 if user == 0 else 1e5 if t == 200 else x.sum() + pair.random.normal()
        x[0] *= 1e3 if t == 300 else 1
        pair.learn_row(user, x * sizes, reward if t < 150 or user else x.sum())
    assert pair.events >= {"clip", "unheard", "discredit"}
    assert np.ptp(np.log(Fit(pair.policy).scales * sizes)) < np.log(4)


def test_a_heavy_user_counts_as_in_the_twin():
    pair = Pair(2, 30)
    for t in range(200):
        pair.learn(t if t < 30 else 0, tastes(1, 2), 1)
    assert "heavy" in pair.events


@pytest.mark.parametrize(("factor", "event"), [(-1, "fade"), (50, "gain"), (0.02, "gain")])
def test_a_change_is_met_as_by_the_twin(factor, event):
    """Some users have models and some hold rows, and they go on learning while it reaches them."""
    pair, due = Pair(3, 100), 0
    for t in range(330):
        x, user = pair.random.normal(size=3), t if t < 100 else pair.random.integers(100)
        reward = (factor if t >= 200 else 1) * (x.sum() + 0.3 * pair.random.normal())
        pair.learn_row(user, x, reward, [1, 0.5, 2][t % 3])
        due += pair.watch.kept * pair.watch.gain != 1
    assert pair.events & {"fade", "gain"} == {event}
    assert due > 10
