import numpy as np
import pytest

import dynucb
from dynucb import DynUCB, EpsilonGreedy, LinUCB, Rounds, datasets, distributed

pytestmark = pytest.mark.ray


def test_the_results_are_identical_to_the_local_ones():
    world, trained = datasets.planted(n_users=30, seed=0), LinUCB(25, per="user", seed=0)
    dynucb.simulate(trained, world.rounds(300, seed=9))
    policies = {"new": DynUCB(25, explore=EpsilonGreedy(0.1)), "trained": trained}
    arguments = {"settings": {"n_clusters": [2, 4]}, "seeds": [3, 1], "k": 2, "every": 70}
    here, there = (
        compare(policies, lambda seed: world.rounds(500, seed=seed), **arguments)
        for compare in (dynucb.compare, distributed.compare)
    )
    assert str(there) == str(here)
    for ours, theirs in zip(there.outcomes, here.outcomes, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def test_errors_and_warnings_arrive_as_they_would_locally():
    rounds = Rounds([[[1e9], [2.0]]], [[0.0, 1.0]])
    with pytest.raises(ValueError, match=r"^rounds\.features has shape") as caught:
        distributed.compare({"wide": LinUCB(2)}, rounds, seeds=3)
    assert "This was wide" in caught.value.__notes__[0]
    with pytest.warns(UserWarning, match="a feature is as large as"):
        distributed.compare(LinUCB(1), rounds, seeds=1)
