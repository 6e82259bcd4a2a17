"""How often the 95% intervals hold the truth, in 500 trials. `pytest -s` prints the figures."""

from collections import defaultdict

import numpy as np
import pytest

from dynucb import LinUCB
from dynucb.evaluation._targets import Learner
from tests.evaluation.worlds import ARMS, MEANS, World, evaluate

TRIALS = 500
ESTIMATORS = "ips", "snips", "dr", "replay"
LEANING = np.array([0.7, 0.1, 0.1, 0.1])
FIXED = {"uniform": "uniform", "leaning": dict(zip(ARMS, LEANING, strict=True))}


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def rates(title, hits):
    found = {key: np.mean(values) for key, values in hits.items()}
    print(f"\n{title}:", *(f"{key} {rate:.1%}," for key, rate in found.items()))
    return found


@pytest.mark.parametrize("spread", [0.0, 0.7], ids=["clicks", "revenue"])
def test_fixed_policies_and_their_differences(spread):
    world, hits = World(spread=spread), defaultdict(list)
    truth = {"uniform": world.value(0.25), "leaning": world.value(LEANING)}
    for seed in range(TRIALS):
        found = evaluate(world.log(1000, seed), FIXED, features="segment", seed=seed)
        for key in ESTIMATORS[:3]:  # The replay of a fixed policy is its snips.
            for name in FIXED:
                hits[f"{name} {key}"].append(holds(found.policies[name][key], truth[name]))
            gap = found.difference("leaning", "uniform", key)
            hits[f"difference {key}"].append(holds(gap, truth["leaning"] - truth["uniform"]))
        gain = truth["leaning"] - world.value(world.logger)
        hits["gain dr"].append(holds(found.difference("leaning"), gain))
    assert all(0.92 <= rate <= 0.98 for rate in rates(f"spread {spread}", hits).values())


def test_a_policy_that_learns_as_it_goes(monkeypatch):
    """The truth is the mean expected reward of the choices that the policy made in that trial."""
    world, hits, earned = World(), defaultdict(list), defaultdict(list)

    def watched(learner, part, ask=Learner.chances):
        chances, segments = ask(learner, part), learner._rows.values["segment"][part].astype(int)
        earned["scored"].extend((MEANS[segments] * chances).sum(axis=1))
        return chances

    monkeypatch.setattr(Learner, "chances", watched)

    class Watched(LinUCB):
        def select(self, features, *others):
            decision = super().select(features, *others)
            earned["replayed"].append(MEANS[features[1:].argmax(), decision.index])
            return decision

        def probabilities(self, *arguments):  # Without this, scoring too would call `select`.
            return super().probabilities(*arguments)

    for seed in range(TRIALS):
        earned.clear()
        policies = {"uniform": "uniform", "linucb": Watched(1, per="arm")}
        found = evaluate(world.log(1000, seed), policies, features="segment", seed=seed)
        for key in ESTIMATORS:
            truth = np.mean(earned["replayed" if key == "replay" else "scored"])
            hits[key].append(holds(found.policies["linucb"][key], truth))
            gap = found.difference("linucb", "uniform", key)
            hits[f"difference {key}"].append(holds(gap, truth - world.value(0.25)))
    assert all(0.92 <= rate <= 0.98 for rate in rates("linucb", hits).values())


@pytest.mark.parametrize(
    ("scale", "rarest"), [(0.02, 0.25), (1.0, 0.004), (0.02, 0.004)], ids=["rare", "heavy", "both"]
)
def test_with_rare_clicks_or_heavy_weights_they_cover_or_warn(scale, rarest):
    logger = np.tile([rarest, *[(1 - rarest) / 3] * 3], (3, 1))
    world, hits, warned = World(MEANS * scale, logger), defaultdict(list), []
    for seed in range(TRIALS):
        log = world.log(2000, seed)
        found = evaluate(log, {"leaning": FIXED["leaning"]}, seed=seed)
        warned.append(any(note.startswith("leaning rests on") for note in found.warnings))
        for key in ESTIMATORS[:3]:
            hits[key].append(holds(found.policies["leaning"][key], world.value(LEANING)))
    covered = rates(f"scale {scale}, rarest {rarest}, warned {np.mean(warned):.1%}", hits)
    assert all(warned)
    assert min(covered.values()) >= 0.85
