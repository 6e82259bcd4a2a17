"""The top ten of a catalogue: `Recommender` beside faiss's `IndexFlatIP`, on one core.

faiss ranks by the mean alone, over all of an item's numbers, and leaves nothing out. `Recommender`
adds its uncertainty and the items' effects, and leaves out 200 items.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import dynucb
from benches.peers.report import machine, rewritten, rounded, table
from benches.recommender.hetrec import EMBEDDINGS
from benches.targets.measure import Figure, interleaved

PAGE = Path(__file__).parents[2] / "docs/explanation/recommender.md"
K, EXCLUDED, BATCH, USERS, ROWS, SHOPS = 10, 200, 256, 256, 50, 10
QUERIES = "A regular", "A stranger", "Untrained"


class Size(NamedTuple):
    items: int
    features: int
    least: float  # times as fast as faiss


SIZES = Size(10**6, 32, 2.5), Size(10**6, 64, 2.5), Size(10**5, 384, 2.5)
SIZES += Size(10**4, 32, 1.5), Size(10**4, 64, 1.5), Size(10**4, 384, 1.5)


class Timing(NamedTuple):
    size: Size
    source: str
    seconds: dict[str, float]

    def ratios(self) -> dict[str, float]:
        seconds = self.seconds
        found = {name: seconds["faiss"] / seconds[name] for name in (*QUERIES, "With a filter")}
        return found | {f"Batch of {BATCH}": seconds["faiss batch"] / seconds["batch"]}

    def figures(self) -> list[Figure]:
        name = f"{self.size.items:,} x {self.size.features}, {self.source}"
        return [
            Figure(f"{name}: {query}", ratio, "times", 1 if "Batch" in query else self.size.least)
            for query, ratio in self.ratios().items()
        ]


def embeddings(size: Size, real: np.ndarray | None) -> np.ndarray:
    """Unit vectors. Real ones are cut to their leading components, and blended to make more."""
    random = np.random.default_rng(0)
    if real is None:
        table = random.standard_normal(size[:2], np.float32)
    else:
        if size.features < real.shape[1]:
            real = real @ np.linalg.eigh(real.T @ real)[1][:, -size.features :]
        table = real[np.arange(size.items) % len(real)]
        table[len(real) :] += 0.5 * real[random.integers(len(real), size=len(table[len(real) :]))]
    return table / np.linalg.norm(table, axis=1, keepdims=True)


def race(size: Size, real: np.ndarray | None, turns: int) -> Timing:
    import faiss

    faiss.omp_set_num_threads(1)
    items, random = embeddings(size, real), np.random.default_rng(1)
    index, fresh, trained = faiss.IndexFlatIP(size.features), *map(_with_items, (items, items))
    index.add(items)
    tastes = items[random.integers(size.items, size=USERS)] - items.mean(axis=0)
    users, shown = np.arange(USERS * ROWS) % USERS, random.integers(size.items, size=USERS * ROWS)
    liking = np.einsum("nd,nd->n", tastes[users], items[shown] - items.mean(axis=0))
    trained.learn(users, shown, random.random(len(users)) < 0.2 + 0.15 * liking / liking.std())
    seen = [random.choice(size.items, EXCLUDED, replace=False).tolist() for _ in range(USERS)]
    some = range(max(min(10**7 // items.size, 64), 2))

    def each(query: Callable[[int], Any]) -> Callable[[], Any]:
        return lambda: [query(user) for user in some]

    where = {"shop": [f"shop {i}" for i in range(SHOPS // 2)]}
    singles = {
        "faiss": each(lambda u: index.search(tastes[u : u + 1], K)),
        QUERIES[0]: each(lambda u: trained.recommend(u, K, exclude=seen[u])),
        QUERIES[1]: each(lambda u: trained.recommend(-1 - u, K, exclude=seen[u])),
        QUERIES[2]: each(lambda u: fresh.recommend(u, K, exclude=seen[u])),
        "With a filter": each(lambda u: trained.recommend(u, K, exclude=seen[u], where=where)),
    }
    batches = {
        "faiss batch": partial(index.search, tastes[:BATCH], K),
        "batch": partial(trained.recommend_many, range(BATCH), K, exclude=seen[:BATCH]),
    }
    timed = partial(interleaved, clock=time.process_time)
    seconds = {name: each / len(some) for name, each in timed(singles, turns).items()}
    seconds |= {name: each / BATCH for name, each in timed(batches, turns // 3).items()}
    return Timing(size, "random" if real is None else "MiniLM", seconds)


def _with_items(items: np.ndarray) -> dynucb.Recommender:
    recommender = dynucb.Recommender(seed=0)
    shops = [f"shop {i % SHOPS}" for i in range(len(items))]
    recommender.add_items(range(len(items)), {"embedding": items, "shop": shops})
    return recommender


def races(real: np.ndarray | None, is_quick: bool) -> Iterator[Timing]:
    for size in SIZES[-3:] if is_quick else SIZES:
        for source in [None] if real is None else [None, real]:
            yield race(size, source, 3 if is_quick else 9)


def section(timings: list[Timing]) -> str:
    rows = [["Items by features", "faiss, ms", *timings[0].ratios()]]
    for timing in timings:
        name = f"{timing.size.items:,} by {timing.size.features}, {timing.source}"
        numbers = 1e3 * timing.seconds["faiss"], *timing.ratios().values()
        rows.append([name, *map(rounded, numbers)])
    return f"{machine()}\n\n{table(iter(rows))}"


def run(is_quick: bool) -> list[Figure]:
    """Print the figures, and unless it is quick write their table into the page."""
    real, timings = np.load(EMBEDDINGS) if EMBEDDINGS.exists() else None, []
    if real is None:
        print("For real embeddings too, first run: python -m benches.recommender DATA")
    with threadpool_limits(1):
        for timing in races(real, is_quick):
            timings.append(timing)
            print(*timing.figures(), sep="\n", flush=True)
    if not is_quick:
        PAGE.write_text(rewritten(PAGE.read_text("utf-8"), section(timings)), "utf-8")
    return [figure for timing in timings for figure in timing.figures()]


if __name__ == "__main__":
    sys.exit(not all(figure.is_met for figure in run(is_quick=False)))
