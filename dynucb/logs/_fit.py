"""Learn a policy from a log of any length."""

from collections.abc import Iterable
from typing import Any

from dynucb.logs._design import Design
from dynucb.logs._encoded import EncodedPolicy
from dynucb.logs._fingerprint import Fingerprint, hash_rows
from dynucb.logs._items import Items, read_items
from dynucb.logs._log import Log
from dynucb.logs._recipes import design_for, start, template_of
from dynucb.logs._roles import Roles, column_names
from dynucb.logs._rows import Rows
from dynucb.logs._sources import Dialect
from dynucb.notices import progress_bar, warn
from dynucb.policies import DynUCB, Policy, engine_of
from dynucb.validation import optional_seed


def fit(
    log: Any,
    policy: str | Policy = "linucb",
    *,
    arm: str,
    reward: str,
    user: str | None = None,
    features: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    time: str | None = None,
    items: Any = None,
    item_features: str | Iterable[str] | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    seed: int | None = 0,
    progress: bool = False,
) -> EncodedPolicy:
    """Learn from a log, and return a policy that serves from the same raw columns.

    A file is streamed, so memory follows the number of users and not of rows.

    Parameters
    ----------
    log : path, data frame or dict of columns
        A file is CSV, TSV, JSON Lines or Parquet. Parquet needs the extra `logs`.
    policy : str or Policy
        "linucb", "logistic", "gradient", "dynucb", "club", "goblin", "hierarchical" or "auto",
        with any settings as in ``"dynucb:n_clusters=4,alpha=0.3"``. Or a new policy, whose settings
        are copied, all but `n_features`.
    arm, reward : str
        The columns of what was shown, and of what it earned.
    user : str, optional
        The column of users. Policies that learn by user need it.
    features : list of str
        The columns of what was known before the choice. Numbers are scaled, and other values are
        categories.
    categorical : list of str
        Features that are categories although they look like numbers.
    time : str, optional
        The column that orders the rows. A log that is out of order is sorted in memory.
    items : path, data frame or dict of columns, optional
        A row for each arm, under a column of the same name as `arm`.
    item_features : list of str, optional
        The columns of `items` to use. By default, all.
    delimiter, encoding, decimal : str, optional
        How text files are written, where they do not show it themselves.
    seed : int, optional
        For a policy that has none of its own.
    progress : bool
        Show progress bars on standard error.

    Examples
    --------
    >>> log = {"city": ["Oslo", "Rome"] * 2, "ad": [7, 7, 8, 8], "click": [1, 0, 0, 1]}
    >>> policy = fit(log, arm="ad", reward="click", features=["city"])
    >>> policy.select({"city": "Rome"}).arm
    '8'
    """
    template, seed = template_of(policy, items is not None), optional_seed(seed)
    named = column_names("features", features), column_names("categorical", categorical)
    roles = Roles(arm, reward, None, user, time, None, *named)
    surveyed = Log(log, roles, Dialect(delimiter, encoding, decimal), progress)
    return fit_log(surveyed, read_items(items, item_features, surveyed), template, seed)


def fit_log(log: Log, items: Items | None, template: Policy, seed: int | None) -> EncodedPolicy:
    design = design_for(template, type(template).__name__, log, items)
    for note in log.notes:
        warn(note)
    policy, trace = start(template, design, seed), Fingerprint()
    columns = [column.name for column in design.context.columns]
    with progress_bar("Learning", log.n_rows, log.progress) as show:
        for rows in log.stream():
            learn_rows(policy, design, rows)
            trace.add(hash_rows(rows, log.arms, columns))
            show(policy.n_updates)
    if isinstance(policy, DynUCB):
        policy.recluster()
    return EncodedPolicy._wrap(policy, design, log.roles.user, trace)


def learn_rows(policy: Policy, design: Design, rows: Rows) -> None:
    """Learn rows of the log whose arms are the first of the design's."""
    features = design.shown(design.context.expand(rows.values, len(rows)), rows.arms)
    engine = engine_of(policy)
    arms = [design.arms[arm] for arm in rows.arms.tolist()] if engine.reads_arms else None
    policy.learn(
        features, rows.rewards, users=rows.users if engine.per == "user" else None, arms=arms
    )
