"""The memory of one of `Bandit`'s arms, and the same as plain arrays."""

from typing import Any, TypeAlias

import numpy as np

from dynucb.engine._blocks import Block, Layout
from dynucb.engine._memory import aligned_zeros
from dynucb.features import MAX_FEATURES
from dynucb.kernels.arms import state
from dynucb.kernels.arms.factor import group_start
from dynucb.kernels.arms.state import (
    BUMP_TILE,
    KINDS,
    KNOTS,
    MOST_INPUTS,
    PAIRS,
    ROWS,
    TERM,
    WIDEST,
)
from dynucb.kernels.features.vocabulary import CAPACITY
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.wide import WIDE_LANES
from dynucb.kernels.linalg import layout
from dynucb.kernels.monitors import change
from dynucb.validation import FloatArray, IntArray

#: An arm, free of any memory layout: its numbers and its arrays, by name.
ArmValues: TypeAlias = dict[str, Any]

ARM_COUNTS = "n_learned", "n_rows"
_SIZES = "n_numbers", "n_inputs", "n_bumps", "dim"
FIT_COUNTS = *_SIZES, "scaling", "n_waiting", "is_borrowed", "first_row"
ARM_NUMBERS = "evicted", "count", "due", "interval", "settled", "doubt", "doubted"
FIT_NUMBERS = "kept", "level", "spread", "weight", "loss", "gain"
PER_ROW = "rewards", "weights", "errors"
PER_INPUT = "keys", "absent", "flags", "metric", "relevance"

IN_SINGLES = "pulls", "offsets", "lower"

_FLAT = 1e-6  # the ridge that every weight has anyway. It is the constant's whole prior
_HEADER = layout.new_header(WIDEST, _FLAT)
_EXPANSION = Layout(state.Expansion, x=WIDEST, nonzero=MOST_INPUTS + 1, others=MAX_FEATURES)
_ARM = Layout(
    state.Arm,
    (),
    detector=change.SIZE,
    starts=ROWS + 1,
    **dict.fromkeys(PER_ROW, ROWS),
    pairs=2 * PAIRS,
)
_FIT = Layout(
    state.Fit,
    IN_SINGLES,
    **dict.fromkeys(PER_INPUT, MOST_INPUTS),
    **dict.fromkeys(("sizes", "freedom"), KINDS),
    **dict.fromkeys(("knots", "slopes"), KNOTS * MOST_INPUTS),
    **dict.fromkeys(("coefficients", "diagonal"), WIDEST),
    offsets=WIDEST // 2,
    pulls=MOST_INPUTS * WIDEST // 2,
    lower=LANES * group_start(WIDEST // LANES),
    sums=LANES + layout.triangle_size(WIDEST + 1),
    terms=TERM * CAPACITY,
)


def new_solver() -> FloatArray:
    """A model with room for the widest fit."""
    model = aligned_zeros(LANES * _HEADER.size)
    model[:LANES] = np.frombuffer(bytes(_HEADER))
    return model


def new_expansion() -> Block:
    return Block(_EXPANSION)


def new_arm() -> Block:
    return Block(_ARM)


def new_fit() -> Block:
    _sums_header(fit := Block(_FIT)).sums = WORD * LANES
    return fit


def read_arm(arm: Block, fit: Block, n_slots: int) -> ArmValues:
    """Copies of all that it holds. `n_slots` is the size of the vocabulary."""
    values = {name: getattr(arm.struct, name) for name in ARM_COUNTS + ARM_NUMBERS}
    values |= {name: getattr(fit.struct, name) for name in FIT_COUNTS + FIT_NUMBERS}
    starts = arm.parts["starts"].view(np.int64)[: values["n_rows"] + 1]
    terms = fit.parts["terms"].reshape(-1, TERM)[:n_slots]
    values |= {"lengths": np.diff(starts), "term_slots": np.flatnonzero(terms[:, 0])}
    values |= {"n_pairs": int(starts[-1]), "n_terms": len(values["term_slots"])}
    values |= {name: view.astype(float) for name, view in _views(arm, fit, values).items()}
    values["terms"] = terms[values["term_slots"]]
    values["sums"] = fit.parts["sums"][_sums_places(width_of(values))]
    values["lower"] = fit.parts["lower"][_lower_places(*np.tril_indices(values["dim"], -1))]
    return values


def write_arm(values: ArmValues) -> tuple[Block, Block]:
    """The reverse, into new memory."""
    arm, fit, dim = new_arm(), new_fit(), values["dim"]
    for block, names in (arm, ARM_COUNTS + ARM_NUMBERS), (fit, FIT_COUNTS + FIT_NUMBERS):
        for name in names:
            setattr(block.struct, name, values[name])
    arm.struct.fit, _sums_header(fit).dim = fit.address, width_of(values)
    fit.parts["knots"][MOST_INPUTS:] = fit.parts["slopes"][MOST_INPUTS:] = 1  # for indicators
    for name, view in _views(arm, fit, values).items():
        view[:] = values[name]
    arm.parts["starts"].view(np.int64)[1 : values["n_rows"] + 1] = np.cumsum(values["lengths"])
    fit.parts["terms"].reshape(-1, TERM)[values["term_slots"]] = values["terms"]
    fit.parts["sums"][_sums_places(width_of(values))] = values["sums"]
    fit.parts["lower"][_lower_places(*np.diag_indices(dim))] = 1
    fit.parts["lower"][_lower_places(*np.tril_indices(dim, -1))] = values["lower"]
    return arm, fit


def width_of(values: ArmValues) -> int:
    """The number of features in its sums."""
    return int(values["n_inputs"] + 1 + values["n_bumps"])


def shapes_of(values: ArmValues) -> dict[str, tuple[int, ...]]:
    """Those of all its arrays, from its counts."""
    rows, inputs, bumps, dim = (values[n] for n in ("n_rows", "n_inputs", "n_bumps", "dim"))
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys((*PER_ROW, "lengths"), (rows,))
    shapes |= {"pairs": (values["n_pairs"], 2), "detector": (change.SIZE,)}
    shapes |= dict.fromkeys(PER_INPUT, (inputs,)) | dict.fromkeys(("sizes", "freedom"), (KINDS,))
    shapes |= dict.fromkeys(("knots", "slopes"), (KNOTS, values["n_numbers"]))
    shapes |= {"pulls": (inputs, bumps), "offsets": (bumps,)}
    shapes |= {"term_slots": (values["n_terms"],), "terms": (values["n_terms"], TERM)}
    shapes |= {"sums": ((width_of(values) + 1) * (width_of(values) + 2) // 2,)}
    return shapes | {"coefficients": (dim,), "diagonal": (dim,), "lower": (dim * (dim - 1) // 2,)}


def _views(arm: Block, fit: Block, values: ArmValues) -> dict[str, Any]:
    """The arrays that lie in memory much as they are."""
    stride = max(-(-values["n_bumps"] // BUMP_TILE), 1) * BUMP_TILE
    widths = {"pairs": 2, "knots": MOST_INPUTS, "slopes": MOST_INPUTS, "pulls": stride}
    parts, views = arm.parts | fit.parts, {}
    for name, shape in shapes_of(values).items():
        if name in widths:
            rows = parts[name][: shape[0] * widths[name]].reshape(shape[0], widths[name])
            views[name] = rows[:, : shape[1]]
        elif name in parts and name not in ("terms", "sums", "lower"):
            views[name] = parts[name][: shape[0]]
    return views


def _sums_header(fit: Block) -> Any:
    return layout.Model.from_buffer(fit.part("sums").data)


def _sums_places(width: int) -> IntArray:
    places = layout.positions(width, "sums")
    return np.asarray(places - places[0] + LANES)


def _lower_places(rows: Any, columns: Any) -> Any:
    vectors = group_start(rows // LANES) + LANES * (columns // WIDE_LANES) + rows % LANES
    return WIDE_LANES * vectors + columns % WIDE_LANES
