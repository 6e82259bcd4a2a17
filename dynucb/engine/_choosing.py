"""Choose from one request."""

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._python_explorers import draw_slates
from dynucb.engine._requests import Request, require_arms
from dynucb.engine._scoring import predict, score, serve
from dynucb.kernels.drivers import serving
from dynucb.kernels.explore.state import INDEX, RECORD_HEADER
from dynucb.validation import FloatArray, encode


def choose(engine: Engine, request: Request, k: int) -> FloatArray:
    """The records of k slots, or of as many as there are different arms."""
    require_arms(engine, request.arms)
    if k > 1 and request.arms and len(set(request.arms)) < request.size:
        kept = _best_of_each_arm(engine, request)
        records = choose(engine, request.only(kept), k)
        records[:, INDEX] = np.take(kept, records[:, INDEX].astype(np.int64))
        return records
    k = min(k, request.size)
    if engine.rule.chances:
        return np.array(draw_slates(engine, [request], k))
    return serve(engine, serving.rank, request, k, np.empty((k, RECORD_HEADER + engine.dim)))


def _best_of_each_arm(engine: Engine, request: Request) -> list[int]:
    order = np.argsort(-score(engine, request)[2], kind="stable")
    _, firsts = np.unique(encode("arms", request.arms).codes[order], return_index=True)
    return sorted(order[firsts].tolist())


def probabilities(engine: Engine, request: Request) -> FloatArray:
    """Each candidate's chance of being chosen first."""
    if engine.rule.chances:
        return engine.rule.chances(predict(engine, request))
    return serve(engine, serving.probabilities, request, 0, np.zeros(request.size))
