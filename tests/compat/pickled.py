"""An adapter of each kind, part of the way through its life.

`python -m tests.compat.pickled` wrote format1.pickle, with the answers that each then gave. That
file must never change: a new format gets a file of its own.
"""

import copy
import pickle
from pathlib import Path

import numpy as np

import dynucb
from dynucb.compat.coba import CobaLearner
from dynucb.compat.contextualbandits import LinUCB
from dynucb.compat.mabwiser import MAB, LearningPolicy
from dynucb.compat.obp import OBPPolicy
from dynucb.compat.river import RiverPolicy

FORMAT_1 = Path(__file__).with_name("format1.pickle")
X, A, R = np.array([[1.0, 2], [3, -1], [0.5, 0], [2, 2]]), ["a", "b", "b", "a"], [1, 0, 0.5, 0.25]
CONTEXT = {"y": 2.0, "who": "ann", "x": 1.0}


def adapters():
    mab = MAB(["gone", "a", "b", "warm", 2.5], LearningPolicy.LinTS(0.5, 2, scale=True), seed=1)
    mab.fit(A, R, X)
    mab.remove_arm("gone")
    mab.warm_start({"a": [1, 0], "b": [0, 1], "warm": [1, 0.1], 2.5: [-1, -1]}, 0.25)
    mab.predict(X)
    policy = LinUCB(["gone", "a", "b", "new"], lambda_=2, smoothing=(1, 2), random_state=1)
    wrappers = {
        "river": RiverPolicy(dynucb.DynUCB(4, n_clusters=2, seed=1), user="who", burn_in=1),
        "coba": CobaLearner(dynucb.GradientLinUCB(3, seed=1), user="who", intercept=True),
        "obp": OBPPolicy(dynucb.GradientLinUCB(2, seed=1), 3, len_list=2),
    }
    wrappers["river"].update("b", {"x": 3.0, "y": 1.0, "who": "ann"}, 0.5)
    wrappers["coba"].learn({"x": 3.0, "y": 1.0, "who": "ann"}, "b", 0.5)
    wrappers["coba"].predict(CONTEXT, ["a"])
    wrappers["obp"].select_action(X[:1])
    return {
        "mab": mab,
        "unfitted mab": MAB(["a", "b"], LearningPolicy.LinGreedy(0.5)),
        "contextualbandits": policy.fit(X[:3], A[:3], R[:3]).drop_arm("gone"),
    } | wrappers


def go_on(adapter):
    """Use it some more, and return numbers that depend on all of its state."""
    match adapter:
        case MAB():
            adapter.partial_fit(A, R, X)
            scores = [x for row in adapter.predict_expectations(X) for x in row.values()]
            return [*scores, len(adapter.cold_arms)]
        case LinUCB():
            adapter.fit(X, A, R, continue_from_last=True)
            return adapter.decision_function(X).ravel().tolist()
        case RiverPolicy():
            adapter.update(adapter.pull(["b", "a"], CONTEXT), CONTEXT, 1.0)
            scores = adapter.policy.predict(np.eye(4), "ann").score.tolist()
            return [*scores, adapter._n, adapter._rewards["b"].get()]
        case CobaLearner():
            adapter.learn(CONTEXT, "a", 1.0)
        case OBPPolicy():
            for action in range(3):
                adapter.update_params(action, action / 2, X[:1])
    policy = adapter.policy
    scores = policy.predict(np.arange(policy.n_features)).score
    return np.append(scores, policy.epsilon_probabilities).tolist()


if __name__ == "__main__":
    saved = {name: (one, go_on(copy.deepcopy(one))) for name, one in adapters().items()}
    with FORMAT_1.open("xb") as file:
        pickle.dump(saved, file, protocol=4)
