"""The wrapper inside River."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from river import bandit

import dynucb
from dynucb.compat.river import RiverPolicy
from tests.compat import worlds
from tests.compat.worlds import ARMS, CONTEXTS, LOGGED, REWARDS, ROUNDS, USERS
from tests.policies.kinds import every_policy


class Table(gymnasium.Env):
    """Pays the rewards of the stream."""

    action_space = gymnasium.spaces.Discrete(ARMS)

    def reset(self, seed=None):
        self.round = 0

    def step(self, arm):
        self.round += 1
        return None, REWARDS[self.round - 1, arm], self.round == ROUNDS, False, {}


def history():
    for t, (x, y) in enumerate(CONTEXTS.tolist()):
        context = {"y": y, "who": USERS[t], "x": x} if t % 2 else {"x": x, "y": y, "who": USERS[t]}
        yield [*range(ARMS)], context, LOGGED[t], bool(REWARDS[t, LOGGED[t]])


@every_policy
def test_a_replay_earns_what_the_policy_earns_alone(kind):
    wrapped = RiverPolicy(worlds.make(kind), user="who")
    total, used = bandit.evaluate_offline(wrapped, history())
    _, rewards, alone = worlds.play(kind, replay=True)
    assert (total.get(), used) == (sum(rewards), len(rewards))
    worlds.assert_same_model(kind, wrapped.policy, alone)


@every_policy
def test_each_episode_earns_what_a_new_policy_earns_alone(kind):
    wrapped, alone, wanted = RiverPolicy(worlds.make(kind, 1)), worlds.make(kind, 1), []
    wrapped.update(2, 1.0)
    for paid in REWARDS:
        decision = alone.select(worlds.table(kind, [1.0]), 0, range(ARMS))
        alone.update(decision, paid[decision.arm])
        wanted.append((decision.arm, paid[decision.arm]))
    trace = bandit.evaluate([wrapped], Table(), n_episodes=2)
    assert [(step["arm"], step["reward"]) for step in trace] == 2 * wanted
    assert wrapped.policy.n_updates == 1


def test_it_learns_in_rivers_own_environment():
    policies = [RiverPolicy(dynucb.LinUCB(1, per="arm", seed=0)), bandit.RandomPolicy(seed=0)]
    env = gymnasium.make("river_bandits/KArmedTestbed-v0", max_episode_steps=300)
    trace = pd.DataFrame(bandit.evaluate(policies, env, n_episodes=2, seed=0))
    learned, random = trace.groupby("policy_idx")["reward"].mean()
    assert learned > random + 0.5


def test_burn_in_ranking_and_the_table_work():
    wrapped, pulled = RiverPolicy(dynucb.LinUCB(1, per="arm", alpha=0), burn_in=2), []
    for _ in range(6):
        pulled.append(wrapped.pull(["tea", "cola"]))
        wrapped.update(pulled[-1], reward=float(pulled[-1] == "cola"))
    assert pulled == ["tea"] * 2 + ["cola"] * 4
    assert wrapped.ranking == ["cola", "tea"]
    assert "66.67%" in repr(wrapped)


def test_a_clone_keeps_the_settings_and_only_on_request_the_rest():
    wrapped = RiverPolicy(dynucb.DynUCB(2, alpha=0.3), user="who", intercept=True)
    wrapped.update("tea", {"who": "ann"}, 1)
    blank, full = wrapped.clone({"burn_in": 4}), wrapped.clone(include_attributes=True)
    assert (blank.user, blank.intercept, blank.burn_in, blank.policy.alpha) == ("who", True, 4, 0.3)
    assert (blank._n, blank.policy.n_updates) == (0, 0)
    full.update("tea", {"who": "ann"}, 0)
    assert (full._n, full.policy.n_updates, wrapped.policy.n_updates) == (2, 2, 1)
    assert full._rewards["tea"].get() == 0.5


def test_a_refused_reward_is_not_counted():
    wrapped = RiverPolicy(dynucb.LogisticUCB(1, per="arm"))
    for reward in 2.0, np.nan:
        with pytest.raises(ValueError, match="from 0 to 1"):
            wrapped.update(wrapped.pull([0, 1]), reward)
    assert wrapped._n == wrapped.policy.n_updates == 0
