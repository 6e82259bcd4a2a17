"""Classification data as a bandit: the arms are the classes, and the true one pays 1."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynucb.datasets._contexts import Contexts
from dynucb.datasets._features import as_contexts, read_only, standardized
from dynucb.features import copied_rows
from dynucb.validation import IntArray, as_floats, check_values, refuse_masked


def classification(
    features: ArrayLike, labels: Iterable[Any], *, standardize: bool = True, raw: bool = False
) -> Contexts:
    """Turn labelled examples into a bandit that pays 1 for the true class, and 0 for any other.

    Parameters
    ----------
    features : array, list, sparse matrix or data frame of shape (examples, d)
    labels : array, list or series of shape (examples,)
        Any hashable values. The arms are the distinct labels: sorted, or in order of first
        appearance if they cannot be.
    standardize : bool, default True
        Standardise each column, scale each row to length 1, and append a constant 1. If False,
        the features are used as they are.
    raw : bool, default False
        Keep each example as a dict, for `Bandit`. Its values may then be text, dates or missing.

    Returns
    -------
    Contexts

    Examples
    --------
    >>> data = classification([[10.0], [30.0]], ["spam", "ham"])
    >>> data.arms.tolist(), data.features.tolist()
    (['ham', 'spam'], [[-1.0, 1.0], [1.0, 1.0]])
    """
    from scipy.sparse import csr_array

    table: Any = copied_rows("features", features) if raw else as_floats("features", features)
    if not (raw or table.ndim == 2) or table.size == 0:
        raise ValueError(
            f"features has shape {table.shape}, but it needs a row per example and a column per "
            "feature, and at least one of each"
        )
    if not raw:
        check_values("features", table)
    column = _label_column(labels)
    if len(column) != len(table):
        raise ValueError(f"labels has {len(column)} entries, but features has {len(table)} rows")
    arms, codes = _classes(column)
    rewards = csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    contexts = as_contexts(standardized(table)) if standardize and not raw else table.copy()
    return Contexts("Classification", read_only(contexts), read_only(arms), rewards)


def digits() -> Contexts:
    """Load the 1,797 handwritten digits that come with scikit-learn, as a bandit of 10 arms.

    Returns
    -------
    Contexts
        The 64 pixels of each digit, as `classification` prepares them.

    Examples
    --------
    >>> digits()
    Contexts('Digits', 1,797 examples, 65 features, 10 arms)
    """
    from sklearn.datasets import load_digits

    return replace(classification(*load_digits(return_X_y=True)), name="Digits")


def _label_column(labels: Any) -> NDArray[Any]:
    refuse_masked("labels", labels)
    if hasattr(labels, "__array__"):
        column = np.asarray(labels)
    elif isinstance(labels, Iterable) and not isinstance(labels, str | bytes | set | dict):
        column = np.fromiter(labels, object)  # as objects, so that 1 never turns into "1"
    else:
        raise TypeError(f"labels must be a list with a label per example, but it is {labels!r:.80}")
    if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"labels has shape {column.shape}, but it needs one label per example. If it is "
            "one-hot, pass labels.argmax(axis=1)."
        )
    return column.ravel()


def _classes(column: NDArray[Any]) -> tuple[NDArray[Any], IntArray]:
    """Return the distinct labels, and each example's position among them."""
    labels = list(column) if column.dtype.kind in "mM" else column.tolist()
    try:
        distinct = list(dict.fromkeys(labels))
    except TypeError as error:
        raise TypeError(f"labels must hold one hashable label per example ({error})") from None
    for label in filter(_is_missing, distinct):
        row = next(i for i, other in enumerate(labels) if other is label)
        raise ValueError(f"labels[{row}] is {label}. Drop the examples that have no label.")
    with suppress(TypeError):
        distinct = sorted(distinct)
    position = {label: i for i, label in enumerate(distinct)}
    codes = np.fromiter(map(position.__getitem__, labels), np.int64, len(labels))
    return np.fromiter(distinct, column.dtype, len(distinct)), codes


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA is neither true nor false
        return True
