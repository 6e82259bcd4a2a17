"""Learn rows, as if one by one."""

import numpy as np

from dynucb.engine._bulk import Groups, many_rows
from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._rows import Rows, check_rows
from dynucb.kernels.drivers import learning
from dynucb.validation import LARGEST


def learn(engine: Engine, rows: Rows, is_checked: bool = False) -> None:
    """If the features have not been checked yet and one is bad, no row is learned."""
    weights = rows.weights if rows.weights.strides[0] else rows.weights[:1]
    least = float(weights.min(initial=LARGEST))
    in_bulk = engine.model.learns_apart and len(rows.rewards) >= many_rows(engine.dim)
    if not (is_checked or (in_bulk and least > 0)):  # Otherwise the sums may spare this pass.
        check_rows(engine, rows.features)
        is_checked = True
    table, rewards, weights, owners, items, columns = rows if least else rows.only(rows.weights > 0)
    if not len(table):
        return

    state, model, names = engine.state, engine.model, owners.distinct if owners else [0]
    counts = np.bincount(owners.codes) if owners else np.array([len(table)])
    log = learning.Log(size=len(table), features=address_of(table), rewards=address_of(rewards))
    log.stride = table.strides[0] // table.itemsize
    log.weights, log.weight_stride = address_of(weights), weights.strides[0] // weights.itemsize
    driver = state.learning(Groups.driver if in_bulk else learning.learn)
    with uninterrupted():
        state.reserve_models(engine.index.find_all(names), counts)
        if in_bulk:
            groups = Groups(engine, log, owners and owners.codes, counts)
            if not (groups.add_up(least) or is_checked):
                check_rows(engine, table)
            groups.learn(model.enrol(names))
        else:
            if items:
                state.arms.warn_of_clashes(items.distinct)  # type: ignore[union-attr]
            slots = model.enrol(names)
            slots = slots[owners.codes] if owners else slots.repeat(len(table))
            log.slots = address_of(slots)
            if items:
                item_slots = model.enrol_items(items.distinct)[items.codes]
                log.items = address_of(item_slots)
            engine.run(driver, log)
        engine.columns = engine.columns or columns
