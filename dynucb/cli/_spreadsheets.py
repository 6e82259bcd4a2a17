"""An experiment's results as tidy CSV files. All their text is ours, and none is a user's."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dynucb import Comparison
from dynucb.simulation import identities, standard_error


def write_spreadsheets(comparison: Comparison, data_name: str, stem: Path) -> None:
    """Write `stem`-runs.csv and its like. Every row names the data."""
    tables = {
        "runs": comparison.table,
        "summary": comparison.summary,
        "curves": list(_curves(comparison)),
        "clusters": list(_clusters(comparison)),
    }
    for name, rows in tables.items():
        if rows:
            with Path(f"{stem}-{name}.csv").open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, ["data", *rows[0]])
                writer.writeheader()
                writer.writerows({"data": data_name} | row for row in rows)


def _curves(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for identity, outcome in zip(identities(comparison.outcomes), comparison.outcomes, strict=True):
        columns = {
            "round": outcome.checkpoints,
            "reward": outcome.curves.mean(axis=0),
            "reward_error": standard_error(outcome.curves),
            "rate": outcome.rates.mean(axis=0),
            "rate_error": standard_error(outcome.rates),
        }
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield identity | dict(zip(columns, values, strict=True))


def _clusters(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for identity, outcome in zip(identities(comparison.outcomes), comparison.outcomes, strict=True):
        for seed, sizes in zip(comparison.seeds, outcome.cluster_sizes or [], strict=False):
            for rank, size in enumerate(sorted(sizes.tolist(), reverse=True), 1):
                yield identity | {"seed": seed, "rank": rank, "users": size}
