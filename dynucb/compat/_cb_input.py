"""The arguments of the stand-in for contextualbandits' LinUCB."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.compat._logs import NOTHING_LEARNED, check_table, number_arms
from dynucb.validation import (
    FloatArray,
    IntArray,
    as_floats,
    positive_number,
    real_number,
    refuse_masked,
    whole_number,
)

_BLOCK = 1 << 20  # floats of X that are made dense, or given an intercept, at a time


def read_choices(nchoices: Any) -> tuple[int, NDArray[Any] | None]:
    """The number of arms, and their names if they have any."""
    if isinstance(nchoices, int | np.integer):
        return whole_number("nchoices", nchoices), None
    refuse_masked("nchoices", nchoices)
    names = np.array(nchoices)
    if names.ndim == 0 or names.size == 0:
        raise ValueError(f"nchoices must be a count or a list of names, but it is {nchoices!r:.80}")
    name, count = Counter(names.ravel().tolist()).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the arm {name!r} would be there more than once")
    return names.size, names.ravel()


def read_smoothing(smoothing: Any) -> tuple[float, float] | None:
    if smoothing is None:
        return None
    if np.shape(smoothing) != (2,):
        raise NotImplementedError("dynucb does not offer smoothing by arm. Pass one pair (a, b).")
    return real_number("smoothing[0]", smoothing[0], 0), positive_number(
        "smoothing[1]", smoothing[1]
    )


def read_beta_prior(prior: Any, n_arms: int) -> tuple[float, float, int] | None:
    """a, b and n, from "auto" or ((a, b), n)."""
    match prior:
        case None:
            return None
        case "auto":
            return 3 / math.log2(max(n_arms, 2)), 4.0, 2
        case tuple(((a, b), n)):
            shapes = positive_number("beta_prior's a", a), positive_number("beta_prior's b", b)
            return *shapes, whole_number("beta_prior's n", n, 0)
        case list():
            raise NotImplementedError(
                "dynucb does not offer a beta_prior by arm. Pass ((a, b), n)."
            )
    raise ValueError(f'beta_prior must be None, "auto" or ((a, b), n), but it is {prior!r:.80}')


def read_table(table: Any, width: int | None, outcome: str = "") -> Any:
    """X as checked floats: a 2-D array, or a CSR matrix if it was sparse."""
    if hasattr(table, "tocsr"):
        table = table.reshape(-1, table.shape[-1]).tocsr()
        check_table("X.data", as_floats("X", table.data), outcome)
    else:
        table = np.atleast_2d(as_floats("X", table))
        check_table("X", table, outcome)
    if table.ndim != 2:
        raise ValueError(f"X has shape {table.shape}, but it must be (rows, features)")
    if width not in (None, table.shape[1]):
        raise ValueError(f"X has shape {table.shape}, but this policy learned {width} features")
    return table


def read_log(
    table: Any, arms: Any, rewards: Any, width: int | None, numbers: dict[Any, int]
) -> tuple[Any, IntArray, FloatArray]:
    """X, the number of each row's arm, and the rewards."""
    table = read_table(table, width, NOTHING_LEARNED)
    refuse_masked("a", arms)
    names = _column("a", np.asarray(arms, object if isinstance(arms, list) else None), table.shape)
    paid = _column("r", as_floats("r", rewards), table.shape)
    check_table("r", paid, NOTHING_LEARNED)
    chosen = number_arms(names, numbers)
    if -1 in chosen:
        row = int(chosen.argmin())
        raise ValueError(
            f"a[{row}] is {names.item(row)!r}{NOTHING_LEARNED}. "
            f"The arms are {list(numbers)!r:.200}."
        )
    return table, chosen, paid


def blocks(
    table: Any, width: int, rows: IntArray | None = None
) -> Iterator[tuple[slice, FloatArray]]:
    """X, or those of its rows, in dense pieces that are padded with ones to `width` columns."""
    step = max(_BLOCK // width, 1)
    for start in range(0, table.shape[0] if rows is None else len(rows), step):
        span = slice(start, start + step)
        piece = table[span if rows is None else rows[span]]
        block = np.empty((piece.shape[0], width))
        block[:, : piece.shape[1]] = piece if isinstance(piece, np.ndarray) else piece.toarray()
        block[:, piece.shape[1] :] = 1.0
        yield span, block


def _column(name: str, values: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    if values.shape not in (shape[:1], (shape[0], 1)):
        raise ValueError(f"{name} has shape {values.shape}, but X has shape {shape}")
    return values.ravel()
