"""Random logs, and the forms in which people pass them."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    phases=[Phase.generate],  # Shrinking a failure takes minutes.
    suppress_health_check=list(HealthCheck),
)


def draw_log(seed, arms, rows, dim):
    """Decisions as a list, rewards and contexts."""
    random = np.random.default_rng(seed)
    decisions = [arms[i] for i in random.integers(len(arms), size=rows)]
    return decisions, random.normal(size=rows), random.normal(0.3, 1.0, (rows, dim))


def read_only(table):
    table = table.copy()
    table.flags.writeable = False
    return table


def series(values):
    """With an index that is no row number. The hosts cannot read pandas' own string type."""
    kind = object if isinstance(values[0], str) else None
    return pd.Series(values, index=range(5, 5 + len(values)), dtype=kind)


ARRAYS = {
    "array": np.array,
    "fortran": np.asfortranarray,
    "strided": lambda table: np.repeat(table, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "ints": lambda table: np.ceil(3 * table).astype(np.int64),
    "frame": lambda table: pd.DataFrame(table).add_prefix("x"),
}
TABLES = ARRAYS | {"list": np.ndarray.tolist}
COLUMNS = {
    "list": lambda values: np.asarray(values).tolist(),
    "array": np.asarray,
    "series": series,
}


def ridge_scores(contexts, rewards, probes, alpha, penalties):
    """mean + alpha * width, by a fresh solve."""
    inverse = np.linalg.inv(contexts.T @ contexts + np.diag(np.ones(probes.shape[1]) * penalties))
    widths = np.sqrt(np.einsum("ij,jk,ik->i", probes, inverse, probes))
    return probes @ inverse @ contexts.T @ rewards + alpha * widths


def as_table(expectations):
    """What `predict_expectations` returned, as (contexts, arms)."""
    rows = [expectations] if isinstance(expectations, dict) else expectations
    return np.array([list(row.values()) for row in rows])
