"""On this log, would these policies have earned more, and how sure is that?"""

import itertools
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np

from dynucb.evaluation import _estimators
from dynucb.evaluation._diagnostics import diagnose_estimates, diagnose_log, diagnose_trial
from dynucb.evaluation._estimators import ESTIMATORS, Estimate, Trial
from dynucb.evaluation._evaluation import Evaluation
from dynucb.evaluation._matching import Matcher
from dynucb.evaluation._propensities import WARNING, with_estimated_propensities
from dynucb.evaluation._reward_model import Contexts, CrossFit, check_regressor
from dynucb.evaluation._rewards import Rewards
from dynucb.evaluation._specs import LOGGED, columns_of, open_policies, user_of
from dynucb.evaluation._targets import Stated
from dynucb.evaluation._trials import run_trials
from dynucb.logs import Dialect, Items, Log, Roles, read_items
from dynucb.notices import warn
from dynucb.validation import whole_number

MAX_ROWS, MAX_PAIRS = 50_000_000, 10**10


def evaluate(
    log: Any,
    policies: Any,
    *,
    arm: str | None = None,
    reward: str | None = None,
    propensity: str | None = None,
    user: str | None = None,
    features: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    time: str | None = None,
    position: str | None = None,
    available: str | None = None,
    rewards: Any = None,
    id: str | None = None,
    window: float | timedelta | None = None,
    missing_reward: float | None = None,
    items: Any = None,
    item_features: str | Iterable[str] | None = None,
    reward_model: Any = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Evaluation:
    """Estimate from a log what each policy would have earned per row, with 95% intervals.

    A new policy learns as it goes, and is scored on each row before it learns from that row. Where
    the log cannot answer, there is a warning, which the result also keeps.

    Parameters
    ----------
    log : files or a table
        As for `fit`.
    policies : one policy, a list of them, or a dict from names to them
        Each is "uniform", which picks evenly among the arms on offer; "popularity"; a name or a
        new policy, as `fit` takes; a policy that has learned elsewhere, or its saved file; or any
        object with `select` and `update`, which is copied. A model of your own is a function from
        a row to an arm or to chances; a dict, a data frame or an array of chances; an array of
        chosen arms; or a column of the log, as ``"chosen:NAME"`` or ``"chances:NAME"``.
    propensity : str, optional
        The column of the chance with which the logger chose the arm that it showed. Without it,
        the chances are estimated from the features, with a warning.
    user : str, optional
        The column of users. The intervals then allow for users who come back.
    available : str, optional
        The column of the arms that were on offer. Every policy chooses among those.
    position : str, optional
        The column of each row's place in a slate, counted from 0 or from 1. The propensity is then
        the chance of that arm in that place.
    reward_model : scikit-learn regressor, optional
        For the doubly robust estimate, cross-fitted in 5 folds. The default is a ridge regression
        for each arm.
    seed : int
        For the folds, for replay, and for policies that have no seed of their own.
    arm, reward, features, categorical, time, items, item_features
        As for `fit`.
    rewards, id, window, missing_reward, format, delimiter, encoding, decimal, progress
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
    seed, opened = whole_number("seed", seed, 0), open_policies(policies, items is not None)
    check_regressor(reward_model)
    user = user_of(opened.values()) if user is None else user
    joined = rewards, id, window, missing_reward
    roles = Roles(
        arm, reward, propensity, user, time, position, features, categorical, available, *joined
    )
    dialect = Dialect(delimiter, encoding, decimal, format)
    surveyed = Log(log, roles, dialect, progress, columns_of(opened.values()), to_judge=True)
    index = log.index if hasattr(log, "iloc") else None
    found = _evaluate(
        surveyed, index, read_items(items, item_features, surveyed), opened, reward_model, seed
    )
    for note in found.warnings:
        warn(note)
    return found


def _evaluate(
    log: Log, index: Any, items: Items | None, specs: dict[str, Any], regressor: Any, seed: int
) -> Evaluation:
    _check_size(log)
    contexts = Contexts(log)
    rows = log.load(log.values(contexts.encoding))
    if rows.offers.size and (np.bitwise_count(rows.offers).sum(axis=1) <= rows.slots).any():
        raise ValueError(f"column {log.roles.position!r} has a place beyond the arms on offer")
    if log.roles.propensity is None:
        random = np.random.default_rng([seed, *b"propensities"])
        rows = with_estimated_propensities(rows, contexts, len(log.arms), random)
        log.notes.append(WARNING)
    matcher = Matcher(log, rows, items, seed, index)
    targets = {name: matcher.target(name, spec) for name, spec in specs.items()}

    # A stream of its own: a simulated log may have been drawn from the same seed.
    random = np.random.default_rng([seed, *b"evaluate"])
    trials = run_trials(targets, CrossFit(regressor, log, rows, items, random), log, rows, random)
    rewards = Rewards(rows.rewards, rows.users if log.roles.user else None)
    found = _summarise(trials, rewards, [*log.notes, *diagnose_log(log, rows, rewards)])
    for name, target in targets.items():
        if isinstance(target, Stated) and target.n_moved:
            found.warnings.append(
                f"In {target.n_moved:,} row(s), {name} gives a chance to an arm that was not on "
                "offer. That goes to its other arms in proportion, or else evenly to all on offer."
            )
        found.warnings.extend(diagnose_trial(name, trials[name], rewards))
        found.warnings.extend(diagnose_estimates(name, found.policies[name], rewards))
    return found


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
