"""Feature vectors: from tags by TF-IDF and PCA, and the scalings that the data sets share."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dynucb.validation import FloatArray, IntArray

Array = TypeVar("Array", bound=NDArray[Any])

N_TAG_FEATURES = 25
_SEPARATORS = re.compile(r"[_\-^/]")


def words(tag: str) -> list[str]:
    """Split a tag into words. Spaces and letter case are kept; "???" is text that was lost."""
    return [word for word in _SEPARATORS.split(tag) if word.strip("?")]


def tag_features(
    tags: Sequence[str], items: IntArray, tag_rows: IntArray, counts: IntArray, fewest_items: int
) -> tuple[IntArray, FloatArray]:
    """Return the ids of the items that have words, in order, and their features.

    Item `items[i]` was given `tags[tag_rows[i]]`, `counts[i]` times. A word found in fewer than
    `fewest_items` items is dropped.
    """
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    ids, item_rows = np.unique(items, return_inverse=True)
    documents = csr_array((counts.astype(float), (item_rows, tag_rows)), (len(ids), len(tags)))
    if not any(map(words, tags)):
        return ids[:0], np.zeros((0, N_TAG_FEATURES))
    documents = documents @ CountVectorizer(analyzer=words).fit_transform(tags)
    frequency = (documents > 0).sum(axis=0)
    common = frequency >= fewest_items
    documents = documents[:, common]
    kept = documents.sum(axis=1) > 0
    if not kept.any():
        return ids[:0], np.zeros((0, N_TAG_FEATURES))
    documents = documents[kept]
    tfidf = TfidfTransformer(norm="l2").fit(documents)
    tfidf.idf_ = np.log(kept.sum() / (1 + frequency[common]))  # none of scikit-learn's formulas
    return ids[kept], principal_components(tfidf.transform(documents), N_TAG_FEATURES)


def principal_components(rows: Any, n_components: int) -> FloatArray:
    """Project dense or sparse `rows` by a centred PCA. Components beyond the data's are zero."""
    from scipy.sparse import issparse
    from sklearn.decomposition import PCA

    projected = np.zeros((rows.shape[0], n_components))
    if (rows.max(axis=0) - rows.min(axis=0)).max() < 1e-12:
        return projected
    n_found = min(n_components, *rows.shape)
    if issparse(rows) and n_found == min(rows.shape):
        rows = rows.toarray()  # ARPACK cannot find every component
    pca = PCA(n_found, svd_solver="arpack" if issparse(rows) else "full", random_state=0)
    projected[:, :n_found] = pca.fit_transform(rows)
    return projected


def standardized(rows: FloatArray) -> FloatArray:
    """Give each column mean 0 and deviation 1. A constant column becomes exactly 0."""
    span = np.ptp(rows, axis=0)
    varies = span > 0
    # Mapping to [0, 1] first keeps a large offset or a tiny unit from costing precision.
    scaled = (rows - rows.min(axis=0)) / np.where(varies, span, 1)
    result: FloatArray = (scaled - scaled.mean(axis=0)) / np.where(varies, scaled.std(axis=0), 1)
    return result


def unit_rows(rows: FloatArray) -> FloatArray:
    """Scale each row to length 1. A row that is zero but for rounding becomes 0."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    result: FloatArray = rows / np.where(lengths > 1e-12 * lengths.max(), lengths, np.inf)
    return result


def as_contexts(rows: FloatArray) -> FloatArray:
    """Scale each row to length 1, and append a constant 1 to act as the intercept."""
    return np.column_stack([unit_rows(rows), np.ones(len(rows))])


def read_only(array: Array) -> Array:
    """Lock an array that nobody else holds, so that `Rounds` shares it instead of copying."""
    array.flags.writeable = False
    return array
