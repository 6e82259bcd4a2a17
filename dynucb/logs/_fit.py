"""Learn a policy from a log of any length."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from dynucb.logs._batches import Dialect
from dynucb.logs._design import Design
from dynucb.logs._encoded import EncodedPolicy
from dynucb.logs._fingerprint import Fingerprint, hash_rows
from dynucb.logs._items import Items, read_items
from dynucb.logs._log import Log
from dynucb.logs._raw import RawDesign, RawPolicy
from dynucb.logs._recipes import design_for, start, template_of
from dynucb.logs._roles import Roles
from dynucb.logs._rows import Rows
from dynucb.logs._weights import Weights
from dynucb.notices import progress_bar, warn
from dynucb.policies import Bandit, DynUCB, Policy, arms_of, engine_of
from dynucb.validation import Lookup, optional_seed


def fit(
    log: Any,
    policy: str | Policy | RawPolicy = "linucb",
    *,
    arm: str | None = None,
    reward: str | None = None,
    user: str | None = None,
    features: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    time: str | None = None,
    propensity: str | None = None,
    position: str | None = None,
    available: str | None = None,
    rewards: Any = None,
    id: str | None = None,
    window: float | timedelta | None = None,
    missing_reward: float | None = None,
    items: Any = None,
    item_features: str | Iterable[str] | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    seed: int | None = 0,
    progress: bool = False,
) -> Any:
    """Learn from a log, and return a policy that serves from the same raw columns.

    Memory follows the number of users, and not of rows.

    Parameters
    ----------
    log : files or a table
        A file, a folder, a pattern or a list of them: CSV, TSV, JSON, Parquet, Arrow, xlsx, or a
        log of Vowpal Wabbit. Or a data frame, lazy or not, an Arrow table, a DuckDB relation, a
        dict of columns or a list of dicts.
    policy : str or policy
        "bandit" or "recommender", which take every column as it is. Or "linucb", "logistic",
        "gradient", "dynucb", "club", "goblin", "hierarchical" or "auto", for which the columns are
        encoded. Settings may follow, as in ``"dynucb:n_clusters=4,alpha=0.3"``. Or a new policy,
        whose settings are copied, all but `n_features`.
    arm, reward : str
        The columns of what was shown, and of what it earned. Vowpal Wabbit's logs need neither.
    user : str, optional
        The column of users. Policies that learn by user need it. An empty cell is a stranger.
    features : list of str
        The columns of what was known before the choice: numbers, categories, dates, lists or
        vectors. A nested key is named as ``context.age``, and ``context`` names all of them.
    categorical : list of str
        Features that are categories although they look like numbers.
    time : str, optional
        The column that orders the rows.
    propensity : str, optional
        The column of the logger's chance of showing that arm. Rows are weighted by its inverse.
    position : str, optional
        The column of each row's place in a slate. A place that gets less attention is allowed for.
    available : str, optional
        The column of the arms that were on offer: a list, or text such as ``a|b``.
    rewards : files or a table, optional
        A second log, which has the column `reward`. Without that, each of its rows earns 1.
    id : str, optional
        The column by which the two logs are joined.
    window : float or timedelta, optional
        How many seconds a reward may come after its row. Both logs then need the column `time`.
    missing_reward : float, optional
        What an empty reward counts as. A row that a second log does not reward earns this, or 0.
    items : files or a table, optional
        A row for each arm, under a column of the same name as `arm`.
    item_features : list of str, optional
        The columns of `items` to use. By default, all.
    format : str, optional
        "csv", "json", "parquet", "arrow", "xlsx", "vw" or "dsjson", if the log's name does not say.
    delimiter, encoding, decimal : str, optional
        How text files are written, where they do not show it themselves.
    seed : int, optional
        For a policy that has none of its own.
    progress : bool
        Show progress bars on standard error.

    Returns
    -------
    A `Bandit`, a `Recommender`, or for any other policy an `EncodedPolicy`.

    Examples
    --------
    >>> log = {"city": ["Oslo", "Rome"] * 2, "ad": [7, 7, 8, 8], "click": [1, 0, 0, 1]}
    >>> policy = fit(log, arm="ad", reward="click", features=["city"])
    >>> policy.select({"city": "Rome"}).arm
    '8'
    >>> fit(log, "bandit", arm="ad", reward="click", features=["city"])
    Bandit(arms=[7, 8], seed=0)
    """
    template, seed = template_of(policy, items is not None), optional_seed(seed)
    joined = rewards, id, window, missing_reward
    roles = Roles(
        arm, reward, propensity, user, time, position, features, categorical, available, *joined
    )
    surveyed = Log(log, roles, Dialect(delimiter, encoding, decimal, format), progress)
    described = read_items(items, item_features, surveyed)
    if isinstance(template, RawPolicy):
        return fit_raw(surveyed, described, template, seed)
    return fit_log(surveyed, described, template, seed)


def fit_raw(
    log: Log,
    items: Items | None,
    template: RawPolicy,
    seed: int | None,
    spread: Callable[[Any], Any] = lambda policy: policy,
) -> Any:
    """What learns, and is returned, is `spread` of the new policy."""
    design = RawDesign(template, type(template).__name__, log, items)
    policy, is_bandit = design.start(template, seed), isinstance(template, Bandit)
    for note in *log.notes, *log.serving_notes():
        warn(note)
    weights = Weights(log, by_slot=is_bandit)  # A recommender allows for positions itself.
    chunks, policy = log.stream(log.values(None), with_users=not is_bandit), spread(policy)
    with progress_bar("Learning", log.n_rows, log.progress) as show:
        for rows in chunks:
            design.learn(policy, *weights.apply(rows))
            show(policy.n_updates)
    if log.ledger:
        log.ledger.drop_removed(policy, kept=arms_of(template))
    return policy


def _learn_in_order(log: Log, policy: Policy, design: Design, weights: Weights) -> Fingerprint:
    with progress_bar("Learning", log.n_rows, log.progress) as show:
        chunks = log.stream(log.values(design.context), engine_of(policy).per == "user")
        return learn_chunks(policy, design, weights, chunks, log.arms, show)


def fit_log(
    log: Log,
    items: Items | None,
    template: Policy,
    seed: int | None,
    learn: Callable[[Any, Policy, Design, Weights], Fingerprint] = _learn_in_order,
) -> EncodedPolicy:
    design = design_for(template, type(template).__name__, log, items)
    for note in log.notes:
        warn(note)
    trace = learn(log, policy := start(template, design, seed), design, Weights(log, True))
    if isinstance(policy, DynUCB):
        policy.recluster()
    return EncodedPolicy._wrap(policy, design, log.roles.user, trace)


def learn_chunks(
    policy: Policy,
    design: Design,
    weights: Weights,
    chunks: Iterable[Rows],
    arms: list[str],
    show: Callable[[int], object] = int,
) -> Fingerprint:
    trace, columns = Fingerprint(), [column.name for column in design.context.columns]
    for rows in chunks:
        learn_rows(policy, design, *weights.apply(rows))
        trace.add(hash_rows(rows, arms, columns))
        show(policy.n_updates)
    return trace


def learn_rows(policy: Policy, design: Design, rows: Rows, weights: Any = None) -> None:
    """Learn rows of the log whose arms are the first of the design's."""
    features = design.shown(design.context.expand(rows.values, len(rows)), rows.arms)
    engine = engine_of(policy)
    arms = Lookup(design.arms, rows.arms) if engine.reads_arms else None
    users = rows.users.tolist() if engine.per == "user" else None
    policy.learn(features, rows.rewards, users=users, arms=arms, weights=weights)
