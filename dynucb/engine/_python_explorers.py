"""Choices by an explorer that is written in Python. They draw from the policy's own stream."""

from collections.abc import Iterable

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._memory import address_of
from dynucb.engine._records import new_record
from dynucb.engine._requests import Request
from dynucb.engine._scoring import predict
from dynucb.kernels.state.random import Random, draw_uniform
from dynucb.validation import FloatArray


def draw_slates(engine: Engine, requests: Iterable[Request], k: int) -> list[FloatArray]:
    """k records for each request. Each slot asks the explorer about those that are left."""
    random, records, explore = Random(engine.state.random.state), [], engine.rule.chances
    assert explore is not None
    for request in requests:
        prediction, left = predict(engine, request), np.arange(request.size)
        for _ in range(k):
            chances = explore(prediction[:, left])
            ends = np.cumsum(chances)
            place = int(np.searchsorted(ends / ends[-1], draw_uniform(address_of(random)), "right"))
            index, left = int(left[place]), np.delete(left, place)
            row = request.features[index % len(request.features)]
            records.append(new_record(index, chances[place], row, engine.state.fields.removals))
    engine.state.random.state = random.state  # Last, since the explorer may raise.
    return records
