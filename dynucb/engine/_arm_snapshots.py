"""`Bandit`'s arms in a snapshot: a table of counts, one of numbers, and each array end to end."""

import math

import numpy as np

from dynucb.engine._arm_memory import (
    ARM_COUNTS,
    ARM_NUMBERS,
    FIT_COUNTS,
    FIT_NUMBERS,
    IN_SINGLES,
    ArmValues,
    shapes_of,
    width_of,
)
from dynucb.engine._owners import MAX_COUNT
from dynucb.features import KEY_LIMIT, MAX_FEATURES
from dynucb.kernels.arms.state import MOST_INPUTS, PAIRS, ROWS, WIDEST
from dynucb.storage import Snapshot, require
from dynucb.validation import LARGEST, FloatArray

_COUNTS = (*ARM_COUNTS, *FIT_COUNTS, "n_pairs", "n_terms")
_NUMBERS = ARM_NUMBERS + FIT_NUMBERS
_ARRAYS = list(shapes_of(dict.fromkeys(_COUNTS, 0)))
_OF_INTS = "lengths", "term_slots"
_SIGNED = "level", "due"


def export_arms(arms: list[ArmValues], snapshot: Snapshot) -> None:
    for table, names, kind in ("counts", _COUNTS, np.int64), ("numbers", _NUMBERS, np.float64):
        rows = [[arm[name] for name in names] for arm in arms]
        snapshot.arrays[f"arm_{table}"] = np.array(rows, kind).reshape(len(arms), len(names))
    for name in _ARRAYS:
        empty = np.zeros(0, np.int64 if name in _OF_INTS else np.float64)
        snapshot.arrays[f"arm_{name}"] = np.concatenate([empty, *(a[name].ravel() for a in arms)])


def restore_arms(snapshot: Snapshot, count: int, n_slots: int) -> list[ArmValues]:
    """So many arms, which are safe to hand to a kernel whose vocabulary has `n_slots`."""
    counts = snapshot.get("arm_counts", "i", count, len(_COUNTS), low=0, high=MAX_COUNT)
    numbers = snapshot.get("arm_numbers", "f", count, len(_NUMBERS))
    rows = zip(counts.tolist(), numbers.tolist(), strict=True)
    arms = [dict(zip(_COUNTS + _NUMBERS, left + right, strict=True)) for left, right in rows]
    shapes = list(map(shapes_of, arms))
    for name in _ARRAYS:
        sizes = [math.prod(each[name]) for each in shapes]
        joined = snapshot.get(f"arm_{name}", "i" if name in _OF_INTS else "f", sum(sizes))
        for arm, each, part in zip(arms, shapes, np.split(joined, np.cumsum(sizes)), strict=False):
            arm[name] = part.reshape(each[name])
    for arm in arms:
        _check(arm, n_slots)
    return arms


def are_keys(keys: FloatArray) -> bool:
    return _within(keys, 1, KEY_LIMIT - 1)


def _within(values: FloatArray, low: float, high: float) -> bool:
    return bool(((low <= values) & (values <= high)).all())


def _check(arm: ArmValues, n_slots: int) -> None:
    inputs, width, lengths = arm["n_inputs"], width_of(arm), arm["lengths"]
    require(arm["n_numbers"] <= inputs <= MOST_INPUTS and width <= WIDEST, "an arm is too wide")
    require(arm["dim"] in (inputs + 1, width), "an arm's model does not match its features")
    require(arm["n_rows"] <= ROWS and arm["n_pairs"] <= PAIRS, "an arm has too many rows")
    require(arm["n_waiting"] <= arm["n_rows"], "an arm lacks rows that it has yet to add up")
    require(all(_within(arm[n], -LARGEST, LARGEST) for n in IN_SINGLES), "an arm is out of range")
    are_whole = _within(lengths, 0, MAX_FEATURES) and lengths.sum() == arm["n_pairs"]
    require(are_whole and are_keys(arm["pairs"][:, 0]), "an arm's rows are garbled")
    are_usual = all(_within(arm[name], -LARGEST, LARGEST) for name in ("pairs", "rewards"))
    require(are_usual and _within(arm["weights"], 0, LARGEST), "an arm's rows are out of range")
    are_placed = _within(arm["terms"][:, 1], 0, inputs) and _within(arm["flags"], 0, inputs)
    require(are_placed and _within(arm["term_slots"], 0, n_slots - 1), "an input has no place")
    numbers = [arm[name] for name in _NUMBERS if name not in _SIGNED]
    sizes = np.concatenate([numbers, arm["diagonal"], arm["terms"][:, 2], arm["relevance"]])
    require(_within(sizes, 0, np.inf) and (arm["metric"] > 0).all(), "a variance is negative")
