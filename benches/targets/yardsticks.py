"""DynUCB's loop against the study that it grew from, and compiled for AVX2 against NumPy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

import dynucb
from benches import baseline
from benches.targets.measure import Figure, interleaved
from benches.targets.speed import ROUNDS, stream_of
from benches.workloads import DIM, Stream

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}


def measure(data: Path | None) -> Iterator[Figure]:
    if data and (folder := data.resolve().with_name("prototype")).is_dir():
        ratio = against_prototype(folder, stream_of(data))
        yield Figure("simulate, DynUCB: speed against the prototype", ratio, "times", 1 / 0.85)
    command = [sys.executable, "-m", __name__, *([str(data)] if data else [])]
    ratio = float(subprocess.check_output(command, env=os.environ | AVX2))
    yield Figure("Speed against NumPy: simulate, DynUCB, for AVX2", ratio, "times", 15)


def simulate(stream: Stream) -> None:
    dynucb.simulate(dynucb.DynUCB(DIM, seed=0), stream.rounds)


def against_prototype(folder: Path, stream: Stream) -> float:
    """Both start from nothing, with the same mean centroids and the same first clusters."""
    sys.path.append(str(folder))
    cluster, layout, loop = map(import_module, ["cluster", "layout", "loop"])
    rounds, fresh = stream.rounds, dynucb.DynUCB(DIM, seed=0)
    homes, picks = np.array([*map(fresh.cluster_of, stream.population)]), np.zeros(ROUNDS, np.int64)
    items, liked = rounds.candidates.astype(np.int32), rounds.rewards.argmax(axis=1)
    theirs = loop.Stream(rounds.features.copy(), stream.codes, items, liked)

    def prototype() -> None:
        population = cluster.new_population(DIM, 1.0, cluster.Rule.MEAN, homes, fresh.n_clusters)
        scratch = layout.new_scratch(DIM, items.shape[1])
        loop.run_dynucb(population, theirs, 0, ROUNDS, 1.0, scratch, picks)

    seconds = interleaved({"ours": lambda: simulate(stream), "theirs": prototype}, 31)
    return seconds["theirs"] / seconds["ours"]


def against_numpy(stream: Stream) -> float:
    seconds = interleaved(
        {
            "ours": lambda: simulate(stream),
            "NumPy": lambda: baseline.dynucb(stream.blocks, stream.rewards, stream.codes),
        }
    )
    return seconds["NumPy"] / seconds["ours"]


if __name__ == "__main__":
    print(against_numpy(stream_of(Path(sys.argv[1]) if sys.argv[1:] else None)))
