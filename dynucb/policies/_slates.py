"""Read the arguments of a recommender's questions, and answer them. The caller holds the lock."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from dynucb.decisions import Prediction, Slate
from dynucb.engine import (
    ANONYMOUS,
    CONSTANT,
    INDEX,
    Engine,
    SlateCall,
    Visit,
    has_bits,
    read_raw_columns,
    read_raw_row,
    read_raw_rows,
    widened,
)
from dynucb.features import is_missing
from dynucb.notices import warn
from dynucb.policies._catalog_model import read_users
from dynucb.policies._slips import check_order, has_own_labels
from dynucb.validation import FloatArray, Id, IntArray, as_id, as_ids, whole_number


class Visits(NamedTuple):
    """The arguments of `recommend_many`. The ids of items have yet to be checked."""

    each: list[tuple[Id, bytes, list[Any] | None]]  # a user, her context, and what to leave out
    k: int
    among: list[Any] | None
    where: Any


def read_visits(
    engine: Engine, users: Any, k: Any, contexts: Any, among: Any, exclude: Any, where: Any
) -> Visits:
    (distinct, codes), k = read_users(users), whole_number("k", k)
    names = [distinct[code] for code in codes.tolist()]
    rows = None if contexts is None else read_raw_rows("contexts", contexts)
    if rows is not None and rows.size != len(names):
        raise ValueError(f"users has {len(names):,} ids, but contexts has {rows.size:,} rows")
    pairs = [b""] * len(names) if rows is None else map(rows.row, range(rows.size))
    check_order("contexts", contexts, "users", users, names)
    excluded = _each(engine.model, names, _by_label(exclude, users))
    listed = None if among is None else _listed("among", among)
    return Visits(list(zip(names, pairs, excluded, strict=True)), k, listed, where)


def read_visit(
    engine: Engine, user: Any, k: Any, context: Any, among: Any, exclude: Any, where: Any
) -> Visits:
    """The same for `recommend`."""
    k = k if type(k) is int and k > 0 else whole_number("k", k)
    pairs = b"" if context is None else read_raw_row("context", context)
    listed = None if among is None else _listed("among", among)
    return Visits([(name_of(user), pairs, _excluded(engine.model, exclude))], k, listed, where)


def recommend(engine: Engine, fast: SlateCall, visits: Visits) -> Slate:
    ((user, context, exclude),), k, among, where = visits
    allowed = allowed_by(engine.model, where)
    fast.prepare_select()
    return _serve(engine, fast, user, k, context, among, exclude, allowed)


def recommend_many(engine: Engine, fast: SlateCall, visits: Visits) -> list[Slate]:
    model: Any = engine.model
    asked, k, among, where = visits
    allowed = allowed_by(model, where)
    fast.prepare_select()
    with engine.undoing_draws():
        if among is not None or model.searcher.is_small():
            return [_serve(engine, fast, u, k, c, among, ids, allowed) for u, c, ids in asked]
        each = [_visit_of(model, user, context, allowed, ids) for user, context, ids in asked]
        found = zip(each, model.searcher.search_many(engine, each, k), strict=True)
        return [_slate(visit, model.items.names, records) for visit, records in found]


def _serve(
    engine: Engine,
    fast: SlateCall,
    user: Id,
    k: int,
    context: bytes,
    among: list[Any] | None,
    exclude: list[Any] | None,
    allowed: IntArray | None,
) -> Slate:
    """By the fast call, if it takes these. The ids in the lists have yet to be checked."""
    model: Any = engine.model
    given = None if user == ANONYMOUS else user
    slate: Slate | None = fast.select(given, k, context, among, exclude, allowed)
    if slate is not None:
        return slate
    visit = _visit_of(model, user, context, allowed, exclude)
    if among is None:
        return _slate(visit, model.items.names, model.searcher.search(engine, visit, k))
    return _rank(engine, visit, k, *model.items.read("among", among))


def _visit_of(model: Any, user: Id, context: bytes, allowed: Any, exclude: Any) -> Visit:
    if not exclude:
        return Visit(user, context, allowed)
    return Visit(user, context, allowed, model.items.read("exclude", exclude)[1])


def _rank(engine: Engine, visit: Visit, k: int, ids: list[Id], slots: IntArray) -> Slate:
    """A slate from these items. Its indices are their positions."""
    model: Any = engine.model
    if visit.allowed is None and not len(visit.excluded):
        records = model.searcher.rank(engine, visit, slots, k)
        if records is not None:
            return _slate(visit, ids, records)
    kept = np.sort(np.unique(model.slots_of("among", ids), return_index=True)[1])
    kept = kept[~np.isin(slots[kept], visit.excluded)]
    kept = kept if visit.allowed is None else kept[has_bits(visit.allowed, slots[kept])]
    records = model.searcher.rank(engine, Visit(visit.user, visit.context), slots[kept], k)
    records[:, INDEX] = kept[records[:, INDEX].astype(np.int64)]
    return _slate(visit, ids, records)


def _slate(visit: Visit, ids: Sequence[Id], records: FloatArray) -> Slate:
    arms = [ids[int(index)] for index in records[:, INDEX].tolist()]
    user = None if visit.user == ANONYMOUS else visit.user
    return Slate([user] * (len(arms) or 1), arms, records, None)


def predict(engine: Engine, user: Any, among: Any, context: Any) -> Prediction:
    model: Any = engine.model
    slots = model.slots_of("among", among)
    return Prediction(*model.searcher.predict(engine, _visit(user, context), slots))


def explain(engine: Engine, user: Any, item: Any, context: Any) -> dict[str, float]:
    model: Any = engine.model
    slots, visit = model.slots_of("item", [as_id("item", item)]), _visit(user, context)
    searcher, bare = model.searcher, Visit(visit.user, b"")
    weights, x = searcher.weights(engine, bare), model.compact.read(slots)[0]
    found = {name: part @ weights[:-1] for name, part in model.catalog.parts(slots.item()).items()}
    baseline = CONSTANT * weights[-1]
    own = searcher.predict(engine, bare, slots)[0, 0] - baseline - sum(found.values())
    for column, pairs in read_raw_columns("context", context).items():
        added = searcher.weights(engine, Visit(visit.user, pairs)) - weights
        found[f"{column} (context)" if str(column) in found else str(column)] = added @ x
    found |= {"(item)": own, "(baseline)": baseline}
    return {name: float(part) for name, part in found.items()}


def name_of(user: Any) -> Id:
    return user if type(user) is str else ANONYMOUS if is_missing(user) else as_id("user", user)


def _visit(user: Any, context: Any) -> Visit:
    return Visit(name_of(user), b"" if context is None else read_raw_row("context", context))


def allowed_by(model: Any, where: Any) -> IntArray | None:
    """A mask with a word for each block of the catalogue."""
    if not len(model.items):
        raise ValueError("the catalogue has no items to choose from. Call add_items.")
    mask = None if where is None else model.catalog.filters.mask(where)
    return None if mask is None else widened(mask, model.compact.struct.n_blocks)


def _listed(name: str, ids: Any) -> list[Any]:
    """A set is put in an order that is the same in every process."""
    if isinstance(ids, Set):
        return sorted(ids, key=repr)
    return ids if type(ids) is list else as_ids(name, ids)


def _excluded(model: Any, ids: Any, name: str = "exclude") -> list[Any] | None:
    if ids is not None:
        ids = list(ids) if type(ids) is not list and isinstance(ids, Set) else ids
        model.warn_of_other_type(name, ids := ids if type(ids) is list else as_ids(name, ids))
    return ids or None


def _by_label(exclude: Any, users: Any) -> Any:
    """A Series of collections as a dict, if its index is of users, as after a `groupby`."""
    if getattr(exclude, "ndim", 0) != 1 or not has_own_labels(exclude, users):
        return exclude
    if not any(map(_is_collection, exclude)):
        return exclude
    index = exclude.index
    if index.has_duplicates or (index.name is None and index.dtype.kind in "iu"):
        raise ValueError(
            "exclude is a Series whose index may or may not be of users. Pass exclude.to_dict() to "
            "match it by user, or exclude.tolist() to match it by position."
        )
    return exclude.to_dict()


def _each(model: Any, users: list[Id], exclude: Any) -> list[list[Any] | None]:
    """What each user's slate must leave out."""
    if isinstance(exclude, Mapping):
        keys = [None if user == ANONYMOUS else user for user in users]
        if not any(key in exclude for key in keys):
            texts = {str(key): key for key in keys}
            for other in [other for other in exclude if str(other) in texts][:1]:
                warn(f"exclude has {other!r}, but users has {texts[str(other)]!r}: another id")
        return [_excluded(model, exclude.get(key)) for key in keys]
    listed = list(exclude) if _is_collection(exclude) else exclude
    if not (isinstance(listed, list) and any(map(_is_collection, listed))):
        return [_excluded(model, listed)] * len(users)
    if len(listed) != len(users):
        raise ValueError(f"users has {len(users):,} ids, but exclude has {len(listed):,} lists")
    return [_excluded(model, ids, f"exclude[{i}]") for i, ids in enumerate(listed)]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
