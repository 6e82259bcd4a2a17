"""A state machine that calls every method in any order, on a policy and on its twin."""

import contextlib
import copy
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import dynucb
from tests import naive
from tests.policies.kinds import (
    EXPLORERS,
    POLICIES,
    RIDGE_POLICIES,
    USERS,
    choices_of,
    every_policy,
    make,
    payable,
    traffic,
    twin_of,
    with_ridge,
)
from tests.policies.lockstep import assert_same, follow, introduce, teach

SETTINGS = settings(
    max_examples=20,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
EVERYBODY = [*USERS, "late", 77]  # few enough that CLUB links a later user to a whole cluster
ARMS = [0, 1, 2, 3, "x", "y"]

seeds = st.integers(0, 2**16)
users = st.sampled_from(EVERYBODY)
arms = st.sampled_from(ARMS)
lineups = st.lists(arms, min_size=1, unique=True)
explorers = st.sampled_from([*EXPLORERS.values(), dynucb.ExponentiatedGradient(tau=2.0)])
factors = st.sampled_from([1.0, 0.9, 0.5, 1e-3])

by_arm = precondition(lambda self: self.twin.per == "arm")
by_user = precondition(lambda self: self.twin.per == "user")
merges = precondition(lambda self: self.kind in POLICIES)


def warns_if(condition, match):
    return pytest.warns(UserWarning, match=match) if condition else contextlib.nullcontext()


def outcomes(random, count):
    """Rewards, many of them 0 or 1, and weights, some of them 0."""
    rewards = np.where(
        random.random(count) < 0.5, random.integers(2, size=count), random.normal(0, 2, count)
    )
    return rewards, random.choice([1.0, 1.0, 1.0, 0.0, 0.25, 3.0], count)


class Interleaving(RuleBasedStateMachine):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.waiting, self.checkpoint = kind, [], None
        self.clock, self.removed_at = 0, {}

    @initialize(
        explore=explorers,
        dim=st.sampled_from([2, 3, 8, 9]),
        ridge=st.sampled_from([1.0, 0.2, 5.0]),
        seed=seeds,
    )
    def start(self, explore, dim, ridge, seed):
        self.policy = make(self.kind, explore, dim, seed=seed, **with_ridge(self.kind, ridge))
        self.twin, self.exploration = twin_of(self.policy), naive.Exploration(explore)
        self.dim = dim

    def random(self, seed):
        """Hypothesis repeats seeds, and equal rows would make ties that rounding decides."""
        self.clock += 1
        return np.random.default_rng([seed, self.clock])

    def check(self, policy, pending, features, user, lineup):
        """The choices were possible, and their propensities are the twin's."""
        choices = choices_of(pending)
        indices = [choice["index"] for choice in choices]
        assert [choice["arm"] for choice in choices] == [lineup[i] for i in indices]
        assert [choice["x"] for choice in choices] == features[indices].tolist()
        if not isinstance(policy.explore, dynucb.Thompson):
            introduce(policy, self.twin, user)
            scores = self.twin.predict(features, user, lineup).score
            expected = self.exploration.propensities(scores, self.twin.t, indices)
            assert [choice["propensity"] for choice in choices] == pytest.approx(expected)
        if self.exploration.learns:
            j, _, chance = choices[0]["draw"]
            assert chance == pytest.approx(self.exploration.epsilon_probabilities()[j])

    def credit(self, choice, reward):
        if self.exploration.learns and "draw" in choice:
            j, epsilon, chance = choice["draw"]
            if self.policy.explore.epsilons[j : j + 1] == (epsilon,):
                self.exploration.credit(j, chance, reward)

    def settle(self, policy, pending, made_at, rewards, weights):
        choices = choices_of(pending)
        features, who, shown = ([c[key] for c in choices] for key in ("x", "user", "arm"))
        late = [a in self.twin.removed and self.removed_at[a] > made_at for a in shown]
        counted = np.where(late, 0.0, weights)
        follow(policy, self.twin, features, rewards, who, shown, counted)
        with warns_if((counted != weights).any(), "removed arm"):
            if isinstance(pending, dynucb.Decision):
                policy.update(pending, rewards[0], weight=weights[0])
            else:
                policy.update(pending, rewards, weight=weights)
        seen = np.flatnonzero(counted)
        if isinstance(pending, dynucb.Slate) and len(seen):
            self.credit(choices[0], rewards[seen].mean())
        else:
            for i in seen:
                self.credit(choices[i], rewards[i])

    @rule(seed=seeds, user=users, lineup=lineups, k=st.none() | st.integers(1, 7))
    def choose(self, seed, user, lineup, k):
        if self.twin.per != "arm" and seed % 2:
            lineup = list(range(9 + seed % 30))
        features = self.random(seed).normal(size=(len(lineup), self.dim))
        if k is None:
            pending = self.policy.select(features, user, lineup)
        else:
            pending = self.policy.rank(features, k, user, lineup)
            assert len(set(pending.arms)) == min(k, len(lineup))
        self.check(self.policy, pending, features, user, lineup)
        self.waiting.append((pending, self.clock))

    @rule(seed=seeds, who=st.lists(users, max_size=5), lineup=lineups)
    def choose_many(self, seed, who, lineup):
        features = self.random(seed).normal(size=(len(who), len(lineup), self.dim))
        batch = self.policy.select_many(features, who, lineup)
        for decision, table, user in zip(batch, features, who, strict=True):
            self.check(self.policy, decision, table, user, lineup)
        self.waiting.append((batch, self.clock))

    @precondition(lambda self: self.waiting)
    @rule(seed=seeds, travels=st.booleans())
    def reward(self, seed, travels):
        pending, made_at = self.waiting.pop(seed % len(self.waiting))
        pending = pickle.loads(pickle.dumps(pending)) if travels else pending
        rewards, weights = outcomes(self.random(seed), len(choices_of(pending)))
        self.settle(self.policy, pending, made_at, payable(self.policy, rewards), weights)

    def log(self, seed, rows):
        random = self.random(seed)
        log = traffic(rows, random, self.dim, EVERYBODY, ARMS)
        rewards, weights = outcomes(random, rows)
        return log | {"weights": weights} | ({"rewards": rewards} if seed % 2 else {})

    @rule(seed=seeds, rows=st.integers(0, 25))
    def learn(self, seed, rows):
        teach(self.policy, self.twin, **self.log(seed, rows))

    @rule(seed=seeds, who=st.lists(users, min_size=1, max_size=6), k=st.none() | st.integers(1, 3))
    def simulate(self, seed, who, k):
        random = self.random(seed)
        items = random.normal(size=(4, self.dim))
        candidates = np.array([random.permutation(4)[:3] for _ in who])
        rewards = payable(self.policy, random.normal(size=candidates.shape))
        rounds = dynucb.Rounds(items, rewards, candidates=candidates, users=who)
        guide = copy.deepcopy(self.policy)
        result = dynucb.simulate(self.policy, rounds, k=k)
        for t, (user, lineup) in enumerate(zip(who, candidates.tolist(), strict=True)):
            slate = guide.rank(items[lineup], k or 1, user, lineup)
            assert slate.indices.tolist() == np.ravel(result.indices[t]).tolist()
            self.check(guide, slate, items[lineup], user, lineup)
            self.settle(guide, slate, self.clock, rewards[t, slate.indices], np.ones(len(slate)))

    @rule(factor=factors)
    def decay(self, factor):
        self.policy.decay(factor)
        self.twin.decay(factor)

    @by_user
    @rule(user=users)
    def forget(self, user):
        self.policy.forget(user)
        self.twin.forget(user)

    @by_arm
    @rule(arm=arms)
    def add_or_remove_arm(self, arm):
        if arm in self.twin.rows:
            self.policy.remove_arm(arm)
            self.twin.remove_arm(arm)
            self.clock = self.removed_at[arm] = self.clock + 1
        else:
            self.policy.add_arm(arm)
            self.twin.enrol(arm)

    @precondition(lambda self: isinstance(self.twin, naive.DynUCB))
    @rule(max_sweeps=st.sampled_from([1, 2, 20]))
    def recluster(self, max_sweeps):
        with warns_if(not self.twin.recluster(max_sweeps), "still moving"):
            self.policy.recluster(max_sweeps=max_sweeps)

    def merge(self, other, other_twin, base=None, base_twin=None):
        dropped = self.twin.removed_since(base_twin) & other_twin.news(base_twin).keys()
        with warns_if(dropped, "removed arm"):
            self.policy.merge(other, base=base)
        self.twin.merge(other_twin, base_twin)

    @merges
    @rule(seed=seeds, rows=st.integers(0, 25))
    def merge_a_stranger(self, seed, rows):
        own = {"users": EVERYBODY[seed % 5 :]} if self.kind == "club" else {}
        own |= with_ridge(self.kind, self.policy.ridge)
        other = make(self.kind, dim=self.dim, seed=seed, **own)
        other_twin = twin_of(other)
        teach(other, other_twin, **self.log(seed, rows))
        self.merge(other, other_twin)

    @merges
    @rule()
    def take_checkpoint(self):
        self.checkpoint = copy.deepcopy((self.policy, self.twin))

    @precondition(lambda self: self.checkpoint)
    @rule(seed=seeds, rows=st.integers(0, 15), factor=factors, leaver=st.none() | users)
    def merge_a_replica(self, seed, rows, factor, leaver):
        other, other_twin = copy.deepcopy(self.checkpoint)
        teach(other, other_twin, **self.log(seed, rows // 2))
        for replica in other, other_twin:
            replica.decay(factor)
            if leaver is not None and self.twin.per == "user":
                replica.forget(leaver)
        teach(other, other_twin, **self.log(seed, rows))
        self.merge(other, other_twin, *self.checkpoint)

    @rule(alpha=st.sampled_from([0.0, 0.3, 2.0]), explore=explorers)
    def set_params(self, alpha, explore):
        if explore != self.policy.explore:
            self.exploration = naive.Exploration(explore)
        self.policy.set_params(alpha=alpha, explore=explore)
        self.twin.alpha = alpha

    @rule(through_a_file=st.booleans())
    def restart(self, through_a_file):
        if through_a_file:
            with tempfile.TemporaryDirectory() as folder:
                self.policy.save(Path(folder) / "policy.npz")
                self.policy = dynucb.load(Path(folder) / "policy.npz")
        else:
            self.policy = pickle.loads(pickle.dumps(self.policy))

    @invariant()
    def agrees_with_the_twin(self):
        assert_same(self.policy, self.twin, EVERYBODY, ARMS)
        if self.twin.per == "arm":
            assert self.policy.arms == list(self.twin.rows)
        if self.exploration.learns:
            expected = self.exploration.epsilon_probabilities()
            assert self.policy.epsilon_probabilities == pytest.approx(expected)


@every_policy
def test_any_order_of_calls_agrees_with_the_twin(kind):
    chosen = SETTINGS if kind in RIDGE_POLICIES else settings(SETTINGS, max_examples=7)
    run_state_machine_as_test(lambda: Interleaving(kind), settings=chosen)
