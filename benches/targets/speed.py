"""The cost of a round at d = 25 with 25 candidates. Each run starts from a new policy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dynucb
from benches import baseline
from benches.targets.measure import Figure, interleaved
from benches.workloads import DIM, Stream, planted
from dynucb import CLUB, DynUCB, LinUCB, simulate

ROUNDS = 50_000
EXPLORERS = dynucb.EpsilonGreedy(0.05), dynucb.ExponentiatedGradient()


def stream_of(data: Path | None) -> Stream:
    return Stream(dynucb.datasets.lastfm(data).rounds(ROUNDS, seed=0)) if data else planted(ROUNDS)


def measure(data: Path | None) -> Iterator[Figure]:
    stream = stream_of(data)
    blocks, rewards, rounds = stream.blocks, stream.rewards, stream.rounds

    def play(kind: type[dynucb.Policy], **settings: object) -> None:
        simulate(kind(DIM, seed=0, **settings), rounds)

    jobs = {
        "NumPy, shared": lambda: baseline.linucb(blocks, rewards),
        "simulate, shared": partial(play, LinUCB),
        "NumPy, DynUCB": lambda: baseline.dynucb(blocks, rewards, stream.codes),
        "simulate, DynUCB": partial(play, DynUCB),
        "select and update, DynUCB": lambda: stream.serve(DynUCB(DIM, seed=0)),
        "simulate, CLUB": partial(
            play, CLUB, users=stream.population, graph="complete", alpha2=0.9
        ),
        "simulate, HierarchicalUCB": partial(play, dynucb.HierarchicalUCB),
        "simulate, AutoUCB": partial(play, dynucb.AutoUCB),
    }
    seconds = interleaved(jobs)
    for name in jobs:
        yield Figure(f"A round: {name}", 1e6 * seconds[name] / ROUNDS, "us")
    for ours, theirs, least in [
        ("simulate, DynUCB", "NumPy, DynUCB", 20),
        ("simulate, shared", "NumPy, shared", 12),
        ("select and update, DynUCB", "NumPy, DynUCB", 18),
    ]:
        yield Figure(
            f"Speed against NumPy: {ours}", seconds[theirs] / seconds[ours], "times", least
        )
    for name, most in ("CLUB", 10), ("HierarchicalUCB", 1.5), ("AutoUCB", 2.5):
        ratio = seconds[f"simulate, {name}"] / seconds["simulate, DynUCB"]
        yield Figure(f"Cost of {name}, against DynUCB", ratio, "times", most=most)

    for kind in LinUCB, DynUCB:
        jobs = {type(e).__name__: partial(play, kind, explore=e) for e in (None, *EXPLORERS)}
        seconds = interleaved(jobs, repeats=21)
        plain = seconds.pop("NoneType")
        for name, cost in seconds.items():
            added = 100 * (cost / plain - 1)
            yield Figure(f"Added by {name} to a round of {kind.__name__}", added, "%", most=15)
