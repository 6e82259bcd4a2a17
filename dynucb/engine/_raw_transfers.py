"""Evidence that passes from one of `Bandit`'s arms to another, or between bandits."""

import numpy as np

from dynucb.engine._arm_memory import PER_ROW, ArmValues, width_of
from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._raw_choosing import model_of, table_of
from dynucb.engine._raw_learning import learn_raw
from dynucb.features import RawRows
from dynucb.kernels.arms.state import PAIRS, ROWS
from dynucb.kernels.drivers import raw_rows
from dynucb.notices import warn
from dynucb.validation import FloatArray, Id

_LENT_ROWS = 16.0  # An arm lends the certainty of so many rows, and of two more for each weight,
_MOST_LENT = 0.25  # but no more than this share of its own.
_BASIS = "first_row", "level", "keys", "pulls"


def lend(engine: Engine, source: int, target: int) -> None:
    """Start an arm with another's means, and with the certainty of a few of its rows.

    Where rewards are mostly noise, as rare clicks are, it takes more rows to say as much.
    """
    if (arm := model_of(engine).read_whole(source)) is None:
        return
    noisiness = arm["loss"] / arm["weight"] / max(4 * arm["level"] ** 2, 1e-300)
    rows = (_LENT_ROWS + 2 * float(arm["freedom"].sum())) * max(noisiness, 1.0)
    share = min(rows / arm["weight"], _MOST_LENT)
    arm |= {name: share * arm[name] for name in ("sums", "weight", "loss", "gain", "count")}
    arm["terms"][:, 2:] *= share**0.5  # Their priors stay at 0, so they are given more rows.
    arm |= {"is_borrowed": 1, "n_learned": 0, "first_row": 0, "due": _LENT_ROWS}
    model_of(engine).write(target, _without_rows(arm) | {"evicted": arm["weight"]}, solves=True)


def erase_rows(engine: Engine) -> None:
    """Keep only what is a sum over many rows. A bump is a copy of one row, so those go too."""
    model = model_of(engine)
    with uninterrupted():
        for slot in engine.index.entries()[1]:
            if arm := model.read_whole(slot):
                dim = arm["n_inputs"] + 1
                kept = [*range(dim), -1]
                arm["sums"] = _triangle(_matrix(arm)[np.ix_(kept, kept)])
                arm |= {"n_bumps": 0, "dim": dim, "pulls": arm["pulls"][:, :0], "offsets": 0.0}
                arm |= {"coefficients": 0.0, "diagonal": 1.0, "lower": 0.0, "is_borrowed": 0}
                arm |= {"evicted": arm["weight"], "due": min(arm["due"], ROWS / 4)}
                model.write(slot, _without_rows(arm) | {"interval": ROWS / 2}, solves=True)
        model.vocabulary.erase_values()
        model.replace_spare()


def merge_raw(engine: Engine, other: Engine, base: Engine | None) -> None:
    """Add what `other` has learned since `base`. Both are copies that nobody else uses."""
    gained = other.n_updates - (base.n_updates if base else 0)
    if gained < 0:
        raise ValueError("base has learned more rows than other, so other did not start from it")
    gains = {arm: gain for arm in other.index.entries()[0] if (gain := _gain(other, base, arm))}
    added = [arm for arm in other.index.entries()[0] if not base or base.index.find(arm) < 0]
    gone = dict(_removals(engine) - (_removals(base) if base else set()))
    if dropped := [arm for arm in gains if arm in gone]:
        warn(f"dropped what other learned of the removed arm(s) {dropped!r:.200}")
    names = [arm for arm in dict.fromkeys([*added, *gains]) if arm not in gone]
    model_of(engine).check_room(names)
    fields, total = engine.state.fields, engine.n_updates + gained
    with uninterrupted():
        engine.model.enrol(names)
        adapts, fields.adapts = fields.adapts, False  # Other traffic is no change over time.
        try:
            for name in filter(gains.__contains__, names):
                _add_gain(engine, other, name, *gains[name])
        finally:
            fields.adapts, engine.n_updates = adapts, total


def _removals(engine: Engine) -> set[tuple[Id, int]]:
    assert engine.state.arms is not None
    return set(engine.state.arms.removed.items())


def _gain(
    other: Engine, base: Engine | None, name: Id
) -> tuple[ArmValues, ArmValues | None] | None:
    """An arm, and what it was in the base, unless it has learned nothing since."""
    arm, before = model_of(other).read_whole(slot := other.index.find(name)), None
    if base and (first := base.index.find(name)) >= 0:
        now, then = (
            e.state.read_owners(np.array([s]), "born") for e, s in ((other, slot), (base, first))
        )
        before = model_of(base).read_whole(first) if np.array_equal(now, then) else None
    count = arm["n_learned"] - (before["n_learned"] if before else 0) if arm else 0
    if count < 0:
        raise ValueError(
            f"base has more rows of {name!r} than other, so other did not start from it"
        )
    if arm and _lacks_stand_ins(arm, count):
        raise ValueError(
            f"other has erased its rows of {name!r}, and its sums cannot be added without them. "
            "Merge first, and then call erase_rows."
        )
    return (arm, before) if arm and count else None


def _lacks_stand_ins(arm: ArmValues, gained: int) -> bool:
    """Whether few rows would have to stand in for many. A buffer that overflows stays half full."""
    summed = min(gained, arm["n_learned"] - arm["first_row"])
    return bool(2 * arm["n_rows"] < min(summed, ROWS / 4) and arm["n_pairs"] < PAIRS / 8)


def _add_gain(
    engine: Engine, other: Engine, name: Id, arm: ArmValues, before: ArmValues | None
) -> None:
    """The rows that are still in its buffer are learned as they were, and stand in for the rest."""
    known = before["n_learned"] if before else 0
    first = max(arm["n_rows"] - (arm["n_learned"] - known), 0)
    starts = np.append(0, np.cumsum(arm["lengths"]))
    rows = RawRows(starts[first:] - starts[first], arm["pairs"][starts[first] :])
    learn_raw(engine, rows, arm["rewards"][first:], [name] * rows.size, arm["weights"][first:])
    oldest = arm["n_learned"] - arm["n_rows"]
    if (count := oldest - max(known, arm["first_row"])) > 0 and arm["weights"].any():
        _add_evicted(engine, other, name, rows, arm, before, count)


def _add_evicted(
    engine: Engine,
    other: Engine,
    name: Id,
    rows: RawRows,
    arm: ArmValues,
    before: ArmValues | None,
    count: int,
) -> None:
    """Of so many rows only sums are left, in the other's features. So `rows` are added once more,
    with their weight, and with the rewards that those sums foretell.
    """
    theirs, effects = _features(other, name, rows, width_of(arm))
    held = np.column_stack([theirs, arm["rewards"] - arm["level"] - effects])
    sums, constant = _matrix(arm) - held.T * arm["weights"] @ held, arm["n_inputs"]
    share = count / (arm["n_learned"] - arm["n_rows"] - arm["first_row"])
    if before and before["kept"] and all(np.array_equal(arm[n], before[n]) for n in _BASIS):
        sums -= arm["kept"] / before["kept"] * _matrix(before)
        share = 1.0
    slot, weight = engine.index.find(name), share * sums[constant, constant]
    if not weight > 0 or (own := model_of(engine).read_whole(slot)) is None:
        return
    prior, guess = np.eye(len(sums) - 1), np.zeros(len(sums) - 1)  # for what the sums leave open
    prior[constant, constant], guess[: arm["dim"]] = 1e-9, arm["coefficients"]
    fitted = np.linalg.lstsq(sums[:-1, :-1] + prior, sums[-1, :-1] + prior @ guess)[0]
    _add_effects(own, arm, before, count / (count + rows.size))
    model_of(engine).write(slot, own, solves=False)

    mine, own_effects = _features(engine, name, rows, width_of(own))
    rewards = arm["level"] + theirs @ fitted + effects
    added = np.column_stack([mine, rewards - own["level"] - own_effects])
    total = _matrix(own) + added.T * (arm["weights"] * weight / arm["weights"].sum()) @ added
    total[-1, -1] += weight * arm["loss"] / arm["weight"]
    own |= {"sums": _triangle(total), "n_learned": own["n_learned"] + count}
    own |= {name: own[name] + weight for name in ("weight", "evicted", "count")}
    model_of(engine).write(slot, own, solves=True)


def _add_effects(own: ArmValues, arm: ArmValues, before: ArmValues | None, share: float) -> None:
    """Add a share of what the arm's effects have gained, where `own` has the same ones."""
    gains = dict(zip(arm["terms"][:, 0], arm["terms"][:, 2:], strict=True))
    for key, _, *sums in before["terms"] if before else ():
        if key in gains and gains[key][0] >= sums[0]:
            gains[key] = gains[key] - sums
    for term in own["terms"]:
        term[2:] += share * gains.get(term[0], 0.0) * (term[1] == 0)


def _features(engine: Engine, name: Id, rows: RawRows, width: int) -> tuple[FloatArray, FloatArray]:
    """The rows' features under an arm's fit, and the sums of their effects."""
    table, out = table_of(rows), np.empty((rows.size, width + 1))
    slot = engine.index.find(name)
    raw_rows.write_features(engine.state.address, slot, address_of(table), address_of(out))
    return out[:, :-1], out[:, -1]


def _matrix(arm: ArmValues) -> FloatArray:
    """Its sums: those of its features, and last of the reward."""
    matrix = np.zeros((width_of(arm) + 1,) * 2)
    matrix[np.tril_indices(len(matrix))] = arm["sums"]
    return matrix + np.tril(matrix, -1).T


def _triangle(matrix: FloatArray) -> FloatArray:
    return matrix[np.tril_indices(len(matrix))]


def _without_rows(arm: ArmValues) -> ArmValues:
    arm |= {name: arm[name][:0] for name in (*PER_ROW, "lengths", "pairs")}
    return arm | {"n_rows": 0, "n_pairs": 0, "detector": 0.0, "settled": 0.0}
