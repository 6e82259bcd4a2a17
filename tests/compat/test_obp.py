"""The wrapper for Open Bandit Pipeline. `make test-hosts` installs the host."""

import numpy as np
import pytest

import dynucb
from dynucb.compat.obp import OBPPolicy
from tests.compat import worlds
from tests.compat.worlds import ARMS, CONTEXTS, LOGGED, REWARDS, ROUNDS, USERS
from tests.policies.kinds import every_policy

WITH_USERS = np.column_stack([CONTEXTS, USERS])
FEEDBACK = {
    "n_rounds": ROUNDS,
    "context": WITH_USERS,
    "action": np.array(LOGGED),
    "reward": REWARDS[range(ROUNDS), LOGGED],
    "position": np.zeros(ROUNDS, int),
    "pscore": np.full(ROUNDS, 1 / ARMS),
    "expected_reward": REWARDS,
}


@pytest.fixture
def simulator():
    return pytest.importorskip("obp.simulator")


@every_policy
def test_a_replay_chooses_what_the_policy_chooses_alone(simulator, kind):
    wrapped = OBPPolicy(worlds.make(kind), ARMS, user=-1)
    chosen = simulator.run_bandit_simulation(FEEDBACK, wrapped)[:, :, 0].argmax(axis=1)
    decisions, _, alone = worlds.play(kind, replay=True)
    assert chosen.tolist() == [decision.arm for decision in decisions]
    worlds.assert_same_model(kind, wrapped.policy, alone)


@every_policy
def test_the_true_value_is_what_the_policy_earns_alone(simulator, kind):
    def pay(context, action):
        return REWARDS[(context == WITH_USERS).all(axis=1), action]

    wrapped = OBPPolicy(worlds.make(kind), ARMS, user=-1)
    value = simulator.calc_ground_truth_policy_value(FEEDBACK, pay, wrapped, n_sim=2)
    assert value == pytest.approx(np.mean(worlds.play(kind)[1]), rel=1e-12)


def test_slates_match_those_of_the_hosts_own_linucb(simulator):
    from obp.policy import LinUCB

    feedback = FEEDBACK | {"context": CONTEXTS, "position": np.arange(ROUNDS) % 2}
    both = OBPPolicy(dynucb.LinUCB(2, per="arm"), ARMS, len_list=2), LinUCB(2, ARMS, 2, epsilon=1.0)
    for policy in both:
        for arm in range(ARMS):  # Untried arms would tie.
            policy.update_params(arm, 1.0, CONTEXTS[[arm]])
    np.testing.assert_array_equal(*(simulator.run_bandit_simulation(feedback, p) for p in both))


@every_policy
def test_the_rewarded_slot_of_a_slate_is_learned(kind):
    wrapped, alone = OBPPolicy(worlds.make(kind), ARMS, len_list=2, user=2), worlds.make(kind)
    for t in range(60):
        slate = alone.rank(worlds.table(kind, CONTEXTS[t]), 2, USERS[t], range(ARMS))
        assert wrapped.select_action(WITH_USERS[[t]]).tolist() == slate.arms
        arm = slate.arms[t % 2]
        wrapped.update_params(np.int64(arm), REWARDS[t, [arm]], WITH_USERS[[t]])
        alone.update(slate, REWARDS[t, slate.arms], weight=np.arange(2) == t % 2)
    worlds.assert_same_model(kind, wrapped.policy, alone)


def test_mistakes_are_named():
    wrapped = OBPPolicy(dynucb.LinUCB(4), ARMS)
    with pytest.raises(ValueError, match=r"make 6 features.*n_features=4"):
        wrapped.select_action(CONTEXTS[:1])
    with pytest.raises(ValueError, match="must be one row"):
        wrapped.select_action(CONTEXTS)
    with pytest.raises(ValueError, match="action must be at most 2"):
        wrapped.update_params(3, 1, CONTEXTS[:1])
    with pytest.raises(ValueError, match="len_list must be at most 3"):
        OBPPolicy(wrapped.policy, ARMS, len_list=4)
