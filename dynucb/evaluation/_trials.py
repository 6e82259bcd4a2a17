"""Put each policy through the log."""

from collections.abc import Mapping

import numpy as np

from dynucb.evaluation._estimators import Trial
from dynucb.evaluation._reward_model import CrossFit
from dynucb.evaluation._targets import PAIRS, Target
from dynucb.logs import CHUNK_ROWS, Log, Rows
from dynucb.notices import progress_bar

_RAREST = (
    0.05  # This share of rows, the least likely, gets weights in replay, so the rest need none.
)


def run_trials(
    targets: Mapping[str, Target],
    model: CrossFit,
    log: Log,
    rows: Rows,
    random: np.random.Generator,
) -> dict[str, Trial]:
    size, step = len(rows), min(CHUNK_ROWS, PAIRS // len(log.arms))
    trials = {name: Trial(*np.zeros((3, size))) for name in targets}
    with progress_bar("Scoring", size, log.progress) as show:
        for first in range(0, size, step):
            part = slice(first, min(first + step, size))
            expected, shown = model.predict(part), (np.arange(part.stop - first), rows.arms[part])
            for name, target in targets.items():
                chances, trial = target.chances(part), trials[name]
                if chances.ndim == 1:  # The model must then predict alike for every arm.
                    weights = trial.weights[part] = chances / rows.propensities[part]
                    trial.corrections[part] = (1 - weights) * expected.mean(axis=1)
                    continue
                weights = trial.weights[part] = chances[shown] / rows.propensities[part]
                direct = np.einsum("ij,ij->i", chances, expected)
                trial.corrections[part] = direct - weights * expected[shown]
            show(part.stop)

    # Thin the log until every arm is as likely as any other, and keep what the policy would choose.
    ratios = np.quantile(rows.propensities, _RAREST) / rows.propensities
    offered = np.flatnonzero(random.random(size) < ratios)
    for name, target in targets.items():
        with progress_bar("Replaying", size, log.progress) as show:
            matched = target.replay(offered, show)
        if matched is None:  # It does not learn, so rejecting rows would only add noise.
            trials[name].replayed[:] = trials[name].weights
        else:
            trials[name].replayed[offered[matched]] = np.maximum(ratios[offered[matched]], 1.0)
    return trials
