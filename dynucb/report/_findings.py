"""The gain over a uniform choice, and what an operator should know, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from dynucb.evaluation import Estimate, Gain, gain_over_uniform
from dynucb.report._charts import duration
from dynucb.report._tally import Tally

_CERTAIN_SHARE = 0.05
_LEAST_COVERED = 0.8  # of a uniform choice's picks, that the log must stand for
_ROUNDING = 1e-9  # of the mean reward. A smaller difference is none.
_EXPLORE = "ledger.policy.set_params(explore=dynucb.EpsilonGreedy(0.05))"


def gain_of(tally: Tally) -> Gain | str:
    """Or why the log cannot tell."""
    is_known = ~np.isnan(tally.weights)
    if not len(is_known):
        return "No decision has had its reward or timed out yet."
    if tally.bias and not np.ptp(tally.first_rewards):
        return (
            "All finished decisions have earned the same, and many others are still pending. If "
            "you send only successes, come back when the first of those have timed out."
        )
    if is_known.mean() < 0.5:
        return (
            "The decisions have no propensities, so the log cannot say what other choices would "
            "have earned. Give Thompson some propensity_samples, or use another explorer."
        )
    if tally.n_certain >= _CERTAIN_SHARE * len(is_known):
        return (
            f"In {tally.n_certain / len(is_known):.0%} of the decisions the policy gave other arms "
            "no chance, so the log cannot say what they would have earned. To find out, let it "
            f"explore: {_EXPLORE}."
        )
    rewards, weights = tally.first_rewards[is_known], tally.weights[is_known]
    gain = gain_over_uniform(rewards, weights, tally.users[is_known] if tally.has_users else None)
    if not gain.is_supported and weights.mean() < _LEAST_COVERED:
        return (
            "The policy has tried other arms than its favourite too seldom for the log to say what "
            f"they would have earned. More traffic helps, and so does more exploration: {_EXPLORE}."
        )
    return gain


def figures(estimate: Estimate, width: float, sign: str = "") -> tuple[str, str]:
    """Its value and its interval, with the digits that an interval of this width deserves."""
    digits = min(max(0, 1 - math.floor(math.log10(width or 0.1))), 12)
    value, low, high = (f"{number:{sign}z,.{digits}f}" for number in estimate)
    return value, f"{low} to {high}"


def verdict(gain: Gain | str) -> str:
    if isinstance(gain, str):
        return "The gain over a uniform choice is not known yet."
    _, low, high = gain.difference
    if max(low, -high) > _ROUNDING * abs(gain.logged.value):
        return f"The policy earns {'more' if low > 0 else 'less'} than a uniform choice would."
    return "The log cannot yet tell the policy from a uniform choice."


def warnings_of(tally: Tally, gain: Gain | str, never_holds: bool, now: float) -> Iterator[str]:
    finished = tally.n_finished
    if finished and tally.n_timed_out == finished:
        yield (
            f"No reward has arrived: all {finished:,} finished decisions timed out. Check that "
            "rewards are sent, with the decision's id, and before the time-out."
        )
    elif (known := tally.rewards[~np.isnan(tally.rewards)]).size >= 50 and not np.ptp(known):
        yield f"Every reward so far is {known[0]:g}, so there is nothing to learn from."
    elif np.count_nonzero(known) > 150 and not known[-len(known) // 10 :].any():
        yield "Rewards have stopped: the latest tenth of the log has none. Are they still sent?"
    if never_holds and finished >= 1000 and 0.2 * finished < tally.n_timed_out < finished:
        yield (
            "Rewards are learned at once, but their absence only at the time-out. So an arm looks "
            "better than it is while its traffic grows, and traffic can swing. Pass hold=True."
        )
    if tally.bias and finished:
        yield tally.bias
    if isinstance(gain, Gain) and gain.is_rough:
        yield (
            f"The estimate for a uniform choice rests on about {gain.effective_rows:,.0f} rows' "
            "worth of exploration, so take its interval as rough. More traffic narrows it, and so "
            f"does more exploration: {_EXPLORE}."
        )
    elif isinstance(gain, Gain) and not gain.is_supported:
        yield (
            "Some arms seem to have had no chance, or too little to show in the log. The estimate "
            "for a uniform choice leaves them out."
        )
    if tally.recent:
        span, idle = tally.recent[-1].time - tally.recent[0].time, now - tally.recent[-1].time
        if idle > max(86_400, span):
            yield f"The last decision was {duration(idle)} ago. Is the service running?"
