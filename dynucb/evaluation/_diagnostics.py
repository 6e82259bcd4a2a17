"""When a log cannot answer, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from dynucb.evaluation._estimators import Estimate, Trial, effective_size
from dynucb.evaluation._rewards import Rewards
from dynucb.logs import Log, Rows, option

FEW_CLICKS, FEW_EFFECTIVE_CLICKS, FEW_ROWS, FEW_USERS = 50, 20, 100, 20


def diagnose_log(log: Log, rows: Rows, rewards: Rewards) -> Iterator[str]:
    size, chances, n_arms = len(rows), rows.propensities, len(log.arms)
    if (count := np.count_nonzero(rewards.departures)) < FEW_CLICKS:
        yield (
            f"Too few {rewards.noun}: the log has {count} in {size:,} rows. It can show only very "
            "large differences between policies. Log more rows."
        )
    counts = np.bincount(rewards.users) if rewards.users is not None else None
    if counts is not None and (users := effective_size(counts.astype(float))) < FEW_USERS:
        yield (
            f"Too few users: the rows are worth {users:.0f} of equal weight. The intervals allow "
            "for that, but only roughly."
        )
    if (share := np.mean(chances > 0.999)) >= 0.05:
        yield (
            f"The logger was deterministic in {share:.0%} of the rows: their propensity is 1. They "
            "say nothing of what another arm would have earned, so no estimate for a policy that "
            "chooses otherwise can be trusted. Log with some exploration."
        )
    if count := np.count_nonzero(chances <= max(0.001, 0.01 / n_arms)):
        yield (
            f"Tiny propensities in {count:,} row(s), down to {chances.min():.2g}. "
            "One such row can outweigh many others, and rarer choices may be missing altogether, "
            "so the intervals may be too narrow."
        )
    if size >= 10 * n_arms > 10:
        for name, values in rows.values.items():
            if values.ndim > 1:
                continue
            known, of_arm = np.nan_to_num(values), np.zeros(n_arms)
            of_arm[rows.arms] = known
            if np.ptp(of_arm) and (of_arm[rows.arms] == known).all():
                yield (
                    f"Column {name!r} is fixed by the arm, so it gives away what was shown, and "
                    "the estimates cannot be trusted. Move it from the features to an item table."
                )


def diagnose_trial(name: str, trial: Trial, rewards: Rewards) -> Iterator[str]:
    mean, error = trial.weights.mean(), trial.weights.std() / math.sqrt(len(trial.weights))
    if abs(mean - 1) > max(0.02, 3.5 * error):
        yield (
            f"The weights of {name} average {mean:.2g}, and should average 1. Either it chooses "
            "arms that the logger seldom or never tried there, or the propensities are wrong. "
            "Its estimates may be far off, ips most of all. If some arms were not always on "
            f"offer, say which were with {option('available')}."
        )
    for subject, weights in (name, trial.weights), (f"The replay of {name}", trial.replayed):
        rows, clicks = effective_size(weights), effective_size(weights * rewards.departures)
        if rows < FEW_ROWS or clicks < FEW_EFFECTIVE_CLICKS:
            yield (
                f"{subject} rests on too small an effective sample (rows: {rows:,.0f}; "
                f"{rewards.noun}: {clicks:,.0f}), so take its intervals as rough."
            )
            return


def diagnose_estimates(name: str, found: dict[str, Estimate], rewards: Rewards) -> Iterator[str]:
    slack = 1e-9 * max(-rewards.least, rewards.most)
    for estimator, (value, *_) in found.items():
        if value < rewards.least - slack or value > rewards.most + slack:
            yield (
                f"The {estimator} estimate of {name}, {value:.2g}, is outside the range of the "
                f"rewards, {rewards.least:g} to {rewards.most:g}. That is noise, and is left in "
                "so that the estimate stays unbiased. Go by its interval, or by snips."
            )
            return
