"""Learn a parted log as sums, so that its rows stay in the tasks that read them."""

from collections.abc import Iterator
from functools import partial

from dynucb.engine import Gain, add_gain, count_rows, export_part, gain_since
from dynucb.logs._design import Design
from dynucb.logs._files import File
from dynucb.logs._fingerprint import Fingerprint
from dynucb.logs._fit import learn_chunks
from dynucb.logs._parted import PartedLog
from dynucb.logs._parts import Part
from dynucb.logs._rows import in_chunks
from dynucb.logs._weights import Weights
from dynucb.policies import LinUCB, Policy, engine_of
from dynucb.validation import Id


def learn_sums(log: PartedLog, policy: Policy, design: Design, weights: Weights) -> Fingerprint:
    """For a new policy whose model `adds_up`."""
    engine, trace = engine_of(policy), Fingerprint()
    scratch = LinUCB(engine.dim, per=engine.per, ridge=policy.ridge)  # type: ignore[arg-type]
    for owners, gain, own in log.run(partial(_sum_file, log.part, scratch, design, weights)):
        add_gain(engine, owners, gain)
        engine.n_updates += int(gain.n_rows.sum())
        trace.merge(own)
    engine.model.rebuild()
    return trace


def _sum_file(
    part: Part, blank: Policy, design: Design, weights: Weights, file: File
) -> Iterator[tuple[list[Id], Gain, Fingerprint]]:
    engine = engine_of(scratch := type(blank)(**blank.get_params()))
    chunks = in_chunks(part.rows(design.context, engine.per == "user", file))
    trace = learn_chunks(scratch, design, weights, chunks, list(part.arms or ()))
    owners = [owner for owner, rows in count_rows(engine).items() if rows]
    yield owners, gain_since(export_part(engine, owners), None), trace
