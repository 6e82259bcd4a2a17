"""Changes to a recommender's catalogue that keep all that it has learned.

Each returns the engine to go on with, which is a new one if the projection has changed. The caller
holds the lock, and is uninterrupted.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dynucb import engine as ops
from dynucb.catalog import (
    Projection,
    Rows,
    mapping,
    read_descriptions,
    sample_of,
    saved_descriptions,
    saved_history,
    some_of,
)
from dynucb.engine import Engine
from dynucb.policies import _slips
from dynucb.policies._catalog_model import CatalogModel
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, Id, IntArray, as_distinct_ids

_MAPPED = 4096  # items of each kind that a mapping is fitted to
_UNSHOWN = 0.01  # What all items that no row can have had count in it, beside those that had rows.


def read_items(ids: Any, features: Any) -> tuple[list[Id], list[Rows] | None, dict[float, str]]:
    """The arguments of `Recommender.add_items`, as `add_items` takes them. It needs no lock."""
    if isinstance(ids, Mapping) and features is None:
        raise TypeError(
            "ids is a dict, whose values would be lost. Pass list(ids), list(ids.values())."
        )
    names = as_distinct_ids("ids", ids)
    _slips.check_order("features", features, "ids", ids, names)
    rows, columns = (None, {}) if features is None else read_descriptions(features)
    if rows is not None and (count := sum(len(piece.table) for piece in rows)) != len(names):
        raise ValueError(f"ids has {len(names):,} ids, but features has {count:,} rows")
    _slips.warn_of_joined_lists(features, len(names))
    return names, rows, columns


def warn_of_items(engine: Engine, ids: list[Id], rows: list[Rows] | None) -> None:
    _model_of(engine).items.warn_of_clashes(ids)
    _slips.warn_of_other_length(_model_of(engine), ids, rows or [])


def add_items(
    engine: Engine,
    ids: list[Id],
    rows: Sequence[Rows] | None,
    names: dict[float, str],
    users: int | None,
) -> Engine:
    """Without `rows`, known items stay as they are.

    A new projection costs more the more `users` there are. With None there is no new one.
    """
    model = _model_of(engine)
    index, catalog, slots = model.items, model.catalog, model.items.find_all(ids)
    is_new = slots < 0
    newcomers = [ids[i] for i in np.flatnonzero(is_new).tolist()]
    slots[is_new] = index.next_slots(len(newcomers))
    changed, size = slots[is_new] if rows is None else slots, len(index) + len(newcomers)
    if not len(changed):
        return engine
    catalog.descriptions.reserve(int(changed.max()) + 1)
    catalog.describe(changed, rows or [], names)
    catalog.note(changed)
    if users is not None and catalog.is_due(size, users, len(newcomers)):
        known, arriving = np.array(index.entries()[1], np.int64), sample_of(slots[is_new], _MAPPED)
        changed = np.append(known, slots[is_new])
        some = np.flatnonzero(np.isin(slots, arriving))
        engine = _refitted(engine, catalog.fit(changed), size, slots[some], [ids[i] for i in some])
        model = _model_of(engine)
    model.reserve_items(model.items.n_slots + len(newcomers))
    model.items.add_all(newcomers)
    model.project(changed)
    if engine.n_updates and newcomers:
        model.compact.mark_novel(slots[is_new])
    return engine


def _refitted(
    engine: Engine, projection: Projection, size: int, arriving: IntArray, ids: list[Id]
) -> Engine:
    """An engine that has learned the same, in other features. Its items have yet to get those.

    The mapping is what fits the items best, and above all those that have had rows.
    """
    old, catalog = _model_of(engine), _model_of(engine).catalog
    snapshot = Snapshot({"version": 1, "settings": {}})
    old.settle()
    ops.export_engine(engine, snapshot, evidence=False)
    known, has_rows = snapshot.arrays["item_slots"], snapshot.arrays["item_weight"] > 0
    shown, others = sample_of(known[has_rows], _MAPPED), sample_of(known[~has_rows], _MAPPED)
    slots = np.concatenate([shown, others, arriving])
    names = [old.items.names[slot] for slot in (*shown.tolist(), *others.tolist())] + ids
    constant, rows = np.full((len(slots), 1), ops.CONSTANT), catalog.descriptions.read(slots)
    unstored = np.hstack([catalog.features(arriving, ids), constant[: len(ids)]])
    before = np.vstack([old.compact.read(np.append(shown, others)), unstored])
    after = np.hstack([projection.apply(rows, names), constant])
    weights = np.full(len(slots), _UNSHOWN / max(len(slots) - len(shown), 1))
    weights[: len(shown)] = 1 / max(len(shown), 1)
    matrix = mapping(before, after, weights)

    catalog.adopt(projection, size, matrix)
    model = old.blank(projection.width)
    fresh, blank = (
        Engine(engine.name, model, engine.rule, engine.n_jobs),
        Snapshot({"settings": {}}),
    )
    ops.export_engine(fresh, blank)
    snapshot = ops.mapped_evidence(old.comparable(snapshot, snapshot), matrix)
    ops.restore_engine(fresh, ops.ready_to_restore(snapshot, blank))
    ops.carry_evidence(engine.state, fresh.state, matrix)
    fresh.log_decay, fresh.is_seeded = engine.log_decay, engine.is_seeded
    model.suit_priors(size)
    if fresh.n_updates:
        model.rebuild()
    return fresh


def add_saved_items(engine: Engine, snapshot: Snapshot, some: IntArray | None = None) -> Engine:
    """Add all of a snapshot's items, or those at some positions, with their descriptions."""
    ids, (rows, names) = snapshot.header["item_ids"], saved_descriptions(snapshot)
    some = np.arange(len(ids)) if some is None else some
    parts = [some_of(rows, some[piece]) for piece in ops.pieces(len(some))]
    return add_items(engine, [ids[i] for i in some.tolist()], parts, names, len(engine.index))


def merge(engine: Engine, other: Snapshot, base: Snapshot | None) -> Engine:
    """Take the items that the other has added, and then its evidence in our features."""
    model, theirs = _model_of(engine), _projection_of(other)
    if base is not None:
        base = _in_features_of(base, saved_history(other), theirs.basis)
        if base is None or base.header["n_updates"] > other.header["n_updates"]:
            raise ValueError("other did not start from base")
        ops.gain_since(model.comparable(other, other), model.comparable(base, other))  # It checks.

    ids, inherited = other.header["item_ids"], set(base.header["item_ids"] if base else ())
    is_new = (model.items.find_all(ids) < 0) & np.array([i not in inherited for i in ids], bool)
    if len(added := np.flatnonzero(is_new)):
        engine = add_saved_items(engine, other, added)
        model, newcomers = _model_of(engine), [ids[i] for i in added.tolist()]
        novelties = other.arrays["item_novelty"][added]
        model.compact.set_novelties(model.items.find_all(newcomers), novelties)

    slots, ours = model.items.find_all(ids), model.catalog.projection.basis
    if theirs.basis != ours:
        matrix = model.catalog.history.get(theirs.basis)
        matrix = _mapping_from(other, model, slots) if matrix is None else matrix
        other = ops.mapped_evidence(other, matrix)
        base = base and ops.mapped_evidence(base, matrix)
    ops.merge(engine, _only_items(other, slots >= 0), base)
    return engine


def _in_features_of(
    snapshot: Snapshot, history: dict[float, FloatArray], basis: float
) -> Snapshot | None:
    if (own := _projection_of(snapshot).basis) == basis:
        return snapshot
    return ops.mapped_evidence(snapshot, history[own]) if own in history else None


def _mapping_from(other: Snapshot, model: CatalogModel, slots: IntArray) -> FloatArray:
    """From the other's features to ours, by the items that both have."""
    shared = sample_of(np.flatnonzero(slots >= 0), _MAPPED)
    theirs = ops.saved_features(other, shared)
    before = np.hstack([theirs, np.full((len(shared), 1), ops.CONSTANT)])
    weights = np.where(other.arrays["item_weight"][shared] > 0, 1.0, _UNSHOWN)
    return mapping(before, model.compact.read(slots[shared]), weights)


def _only_items(snapshot: Snapshot, kept: Any) -> Snapshot:
    ids = [name for name, is_kept in zip(snapshot.header["item_ids"], kept, strict=True) if is_kept]
    parts = "total", "weight", "log_kept", "born"
    arrays = {f"item_{part}": snapshot.arrays[f"item_{part}"][kept] for part in parts}
    return Snapshot(snapshot.header | {"item_ids": ids}, snapshot.arrays | arrays)


def _projection_of(snapshot: Snapshot) -> Projection:
    return Projection.restore(snapshot, len(snapshot.arrays["projection_gains"]))


def _model_of(engine: Engine) -> CatalogModel:
    assert isinstance(engine.model, CatalogModel)
    return engine.model
