"""On this log, would these policies have earned more, and how sure is that?"""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from dynucb.evaluation import _estimators
from dynucb.evaluation._diagnostics import diagnose_log, diagnose_trial
from dynucb.evaluation._estimators import ESTIMATORS, Estimate, Trial
from dynucb.evaluation._evaluation import Evaluation
from dynucb.evaluation._matching import Matcher
from dynucb.evaluation._reward_model import CrossFit, check_regressor
from dynucb.evaluation._rewards import Rewards
from dynucb.evaluation._specs import LOGGED, open_policies
from dynucb.evaluation._trials import run_trials
from dynucb.logs import Dialect, Log, Roles, column_names, read_items
from dynucb.notices import warn
from dynucb.validation import whole_number

MAX_ROWS, MAX_PAIRS = 50_000_000, 10**10


def evaluate(
    log: Any,
    policies: Any,
    *,
    arm: str,
    reward: str,
    propensity: str,
    user: str | None = None,
    features: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    time: str | None = None,
    position: str | None = None,
    items: Any = None,
    item_features: str | Iterable[str] | None = None,
    reward_model: Any = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Evaluation:
    """Estimate from a log what each policy would have earned per row, with 95% intervals.

    A new policy learns as it goes, and is scored on each row before it learns from that row. Where
    the log cannot answer, there is a warning, which the result also keeps.

    Parameters
    ----------
    log : path, data frame or dict of columns
    policies : one policy, a list of them, or a dict from names to them
        Each is "uniform", which picks evenly among the log's arms; "popularity"; a name or a new
        policy, as `fit` takes; a policy that has learned elsewhere, or its saved file; any object
        with `select` and `update`, which is copied; or a dict or a data frame that gives arms
        their chances, once or for each row.
    propensity : str
        The column of the chance with which the logger chose the arm that it showed.
    position : str, optional
        The column of each row's place in a slate, counted from 0 or from 1. The propensity is then
        the chance of that arm in that place.
    reward_model : scikit-learn regressor, optional
        For the doubly robust estimate, cross-fitted in 5 folds. The default is a ridge regression
        for each arm.
    seed : int
        For the folds, for replay, and for policies that have no seed of their own.
    arm, reward, user, features, categorical, time, items, item_features
        As for `fit`.
    delimiter, encoding, decimal, progress
        As for `fit`.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> hour, drink = random.uniform(0, 24, 5000), random.choice(["tea", "wine"], 5000)
    >>> sold = random.random(5000) < np.where((hour > 12) == (drink == "wine"), 0.4, 0.1)
    >>> log = {"hour": hour, "drink": drink, "sold": sold, "p": np.full(5000, 0.5)}
    >>> found = evaluate(
    ...     log, ["uniform", "linucb"], arm="drink", reward="sold", propensity="p", features="hour"
    ... )
    >>> [round(x, 1) for x in found.policies["linucb"]["dr"]]
    [0.4, 0.4, 0.4]
    >>> found.difference("linucb", "uniform").low > 0.1
    True
    """
    if propensity is None:
        raise TypeError("propensity must be the name of a column, but it is None")
    seed, opened = whole_number("seed", seed, 0), open_policies(policies, items is not None)
    check_regressor(reward_model)
    named = column_names("features", features), column_names("categorical", categorical)
    roles = Roles(arm, reward, propensity, user, time, position, *named)
    surveyed = Log(log, roles, Dialect(delimiter, encoding, decimal), progress)
    _check_size(surveyed)
    matcher = Matcher(surveyed, surveyed.load(), read_items(items, item_features, surveyed), seed)
    targets = {name: matcher.target(name, spec) for name, spec in opened.items()}

    # A stream of its own: a simulated log may have been drawn from the same seed.
    rows, random = matcher.rows, np.random.default_rng([seed, *b"evaluate"])
    model = CrossFit(reward_model, surveyed, rows, matcher.items, random)
    trials = run_trials(targets, model, surveyed, rows, random)
    rewards = Rewards(rows.rewards)
    notes = [*surveyed.notes, *diagnose_log(surveyed, rows, rewards)]
    for name, trial in trials.items():
        notes += diagnose_trial(name, trial, rewards)
    for note in notes:
        warn(note)
    return _summarise(trials, rewards, notes)


def _check_size(log: Log) -> None:
    if log.n_rows > MAX_ROWS or log.n_rows * len(log.arms) > MAX_PAIRS:
        raise ValueError(
            f"{log.table.name} has {log.n_rows:,} rows and {len(log.arms):,} arms. The limits are "
            f"{MAX_ROWS:,} rows, and {MAX_PAIRS:,} for rows times arms. Evaluate a shorter period."
        )
    if log.n_slots > len(log.arms):
        raise ValueError(
            f"column {log.roles.position!r} counts {log.n_slots} positions, but the log has only "
            f"{len(log.arms)} arm(s) to fill them"
        )


def _summarise(trials: dict[str, Trial], rewards: Rewards, notes: list[str]) -> Evaluation:
    ones = np.ones(len(rewards.values))
    logged = _estimators.terms_of("ips", Trial(ones, ones, ones), rewards)
    policies: dict[str, dict[str, Estimate]] = {name: {} for name in trials}
    differences: dict[tuple[str, str], dict[str, Estimate]] = {}
    for estimator in ESTIMATORS:
        terms = {LOGGED: logged}
        for name, trial in trials.items():
            terms[name] = _estimators.terms_of(estimator, trial, rewards)
            policies[name][estimator] = _estimators.estimate(terms[name], rewards)
        for baseline, name in itertools.combinations(terms, 2):
            found = _estimators.difference(terms[name], terms[baseline], rewards)
            differences.setdefault((name, baseline), {})[estimator] = found
    sizes = {name: _estimators.effective_size(trial.weights) for name, trial in trials.items()}
    own = _estimators.estimate(logged, rewards)
    return Evaluation(len(ones), own, policies, sizes, notes, differences)
