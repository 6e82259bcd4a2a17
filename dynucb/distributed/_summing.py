"""The two stages of a fit: sum each file by owner, then add up each bucket of owners.

Between the stages, sums travel as pickles in a column of bytes, one for each bucket.
"""

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import ray.data
from ray.exceptions import RayTaskError

from dynucb.distributed._layout import Layout
from dynucb.distributed._owners import split
from dynucb.distributed._parquet import rows_of
from dynucb.engine import add_gain, gain_since, learn
from dynucb.logs import File
from dynucb.policies import LinUCB, Policy, emptied, engine_of
from dynucb.storage import Snapshot


class LogError(ValueError):
    """A fault of the log, as opposed to one of the cluster."""


def sum_up(files: list[File], layout: Layout, blank: Policy, n_buckets: int) -> list[Any]:
    """Each bucket that has rows, in order. Its owners stay in the object store."""
    listed = [{"number": i, "file": pickle.dumps(file)} for i, file in enumerate(files)]
    dataset = ray.data.from_items(listed)
    dataset.context.enable_progress_bars = False
    arguments = layout, engine_of(blank).per, blank.ridge, n_buckets
    sums = dataset.map_batches(
        sum_files, fn_args=arguments, batch_size=None, batch_format="pyarrow"
    )
    totals = sums.groupby("bucket", num_partitions=n_buckets).map_groups(
        add_up, fn_args=(blank,), batch_format="pyarrow"
    )
    try:
        blocks = totals.to_arrow_refs()
    except (RayTaskError, LogError) as failure:
        cause = getattr(failure, "cause", failure)
        if not isinstance(cause, LogError):
            raise
        raise ValueError(str(cause)) from None
    describing, unpacking = ray.remote(describe), ray.remote(unpack)
    buckets = [
        bucket | {"owners": unpacking.remote(block, row)}
        for block, held in zip(blocks, ray.get(list(map(describing.remote, blocks))), strict=True)
        for row, bucket in enumerate(held)
    ]
    return sorted(buckets, key=lambda bucket: bucket["bucket"])


def sum_files(batch: Any, layout: Layout, per: Any, ridge: float, n_buckets: int) -> Iterator[Any]:
    for number, file in zip(batch["number"].to_pylist(), batch["file"].to_pylist(), strict=True):
        if number == 0:  # Ray Data cannot group a table without rows.
            yield _table([0], [b""])
        try:
            yield from _sum_file(number, pickle.loads(file), layout, per, ridge, n_buckets)
        except ValueError as error:
            raise LogError(str(error)) from None


def _sum_file(
    number: int, file: File, layout: Layout, per: Any, ridge: float, n_buckets: int
) -> Iterator[Any]:
    for place, rows in enumerate(rows_of(file, layout)):
        scratch = engine_of(LinUCB(layout.n_features, per=per, ridge=ridge))
        learn(scratch, rows, is_checked=True)
        peak, buckets, sums = float(np.abs(rows.features).max()), [], []
        for bucket, part in split(scratch, n_buckets):
            buckets.append(bucket)
            sums.append(
                pickle.dumps(((number, place), part.header["ids"], gain_since(part, None), peak))
            )
        yield _table(buckets, sums)


def _table(buckets: list[int], sums: list[bytes]) -> Any:
    return pa.table(
        {"bucket": pa.array(buckets, pa.int64()), "sums": pa.array(sums, pa.large_binary())}
    )


def add_up(group: Any, blank: Policy) -> Any:
    """One bucket's owners, in their first clusters. The order of arrival changes no bit."""
    cells = (cell.as_buffer() for cell in group["sums"])
    pieces = sorted((pickle.loads(cell) for cell in cells if cell.size), key=lambda p: p[0])
    engine = engine_of(emptied(blank))
    for _, ids, gain, _ in pieces:
        add_gain(engine, ids, gain)
    parts = [part for _, part in split(engine, 1)]  # one, or none
    return pa.table(
        {
            "bucket": group["bucket"][: len(parts)],
            "n_rows": pa.array([part.arrays["owner_n_rows"].sum() for part in parts], pa.int64()),
            "peak": pa.array([max(peak for *_, peak in pieces) for _ in parts], pa.float64()),
            "owners": pa.array(map(pickle.dumps, parts), pa.large_binary()),
        }
    )


def describe(block: Any) -> list[dict[str, Any]]:
    """The buckets in a block of what `add_up` returned, without their owners."""
    return list(block.drop_columns("owners").to_pylist()) if len(block) else []


def unpack(block: Any, row: int) -> Snapshot:
    part: Snapshot = pickle.loads(block["owners"][row].as_buffer())
    return part
