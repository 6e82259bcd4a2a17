"""The wrapper inside coba."""

import coba
import numpy as np
import pytest

import dynucb
from dynucb.compat.coba import CobaLearner
from tests.compat import worlds
from tests.compat.worlds import ARMS, CONTEXTS, LOGGED, REWARDS, ROUNDS, USERS
from tests.policies.kinds import every_policy

ACTIONS = {
    "ints": [0, 1, 2],
    "one-hot": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "strings": ["a", "b", "c"],
    "sparse": [{"a": 1}, {"b": 1}, {"c": 1}],
}


class Stream:
    def __init__(self, actions):
        self.actions = actions

    def read(self):
        for t, arm in enumerate(LOGGED):
            logged = {
                "action": self.actions[arm],
                "reward": REWARDS[t, arm],
                "probability": 1 / ARMS,
            }
            context = [USERS[t], *CONTEXTS[t].tolist()]
            yield {"context": context, "actions": self.actions, "rewards": [*REWARDS[t]]} | logged


def run(environments, learners, *evaluator):
    """The experiment's result. coba logs errors and goes on, so count its rows."""
    result = coba.Experiment(environments, learners, *evaluator).run(quiet=True)
    assert len(result.interactions) > 0
    return result


@every_policy
@pytest.mark.parametrize("actions", ACTIONS.values(), ids=ACTIONS)
def test_an_experiment_earns_what_the_policy_earns_alone(kind, actions):
    learner = CobaLearner(worlds.make(kind), user=0)
    result, (decisions, rewards, _) = run([Stream(actions)], [learner]), worlds.play(kind)
    assert list(result.interactions["reward"]) == rewards
    chances = [decision.propensity for decision in decisions]  # coba rounds them to 5 places.
    assert list(result.interactions["probability"]) == pytest.approx(chances, abs=5.1e-6)
    assert result.learners["family"][0] == f"dynucb.{type(learner.policy).__name__}"


@pytest.mark.parametrize("kind", ["per-arm", "mean"])
def test_it_learns_and_is_scored_off_policy(kind):
    learner, alone, wanted = CobaLearner(worlds.make(kind), user=0), worlds.make(kind), []
    for t, arm in enumerate(LOGGED):
        table, paid = worlds.table(kind, CONTEXTS[t]), REWARDS[t, arm]
        wanted.append(alone.probabilities(table, USERS[t], range(ARMS))[arm] * paid * ARMS)
        alone.learn(table[[arm]], [paid], users=[USERS[t]], arms=[arm])
    evaluator = coba.SequentialCB(record=["reward"], learn="off", eval="ips")
    result = run([Stream(ACTIONS["one-hot"])], [learner], evaluator)
    assert list(result.interactions["reward"]) == pytest.approx(wanted)
    worlds.assert_same_model(kind, learner.policy, alone)


def test_it_chooses_as_cobas_own_linucb_does():
    environments = coba.Environments.from_linear_synthetic(
        200, n_actions=4, n_context_features=3, n_action_features=2
    )
    learners = CobaLearner(dynucb.LinUCB(8), intercept=True), coba.LinUCBLearner(1, ["a", "ax"])
    rewards = run(environments, learners).interactions["reward"]
    assert list(rewards[:200]) == list(rewards[200:])


def test_each_environment_gets_a_copy_of_its_own():
    learner = CobaLearner(worlds.make("auto"), user=0)
    result = run([Stream(ACTIONS["ints"]), Stream(ACTIONS["strings"])], [learner])
    assert list(result.interactions["reward"]) == 2 * worlds.play("auto")[1]
    assert learner.policy.n_updates == 0


def test_batches_are_taken_row_by_row():
    learner = CobaLearner(worlds.make("mean", explore=None), user=0)
    result = run(coba.Environments(Stream(ACTIONS["one-hot"])).batch(10), [learner])
    assert learner.policy.n_updates == len(result.interactions) == ROUNDS
    assert np.mean(result.interactions["reward"]) > REWARDS.mean() + 0.1


def test_thompson_sampling_runs_without_a_context_or_a_probability():
    learner = CobaLearner(dynucb.LinUCB(1, per="arm", explore=dynucb.Thompson(1), seed=0))
    result = run(coba.Environments.from_bandit_synthetic(50, n_actions=3), [learner])
    assert learner.policy.n_updates == len(result.interactions) == 50
    assert "Thompson" in result.learners["explore"][0]
