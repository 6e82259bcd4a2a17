"""Two threads that serve separate policies, beside two processes. The target is for no GIL."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import dynucb
from benches.targets.measure import Figure, interleaved
from benches.workloads import DIM, planted, unit_rows

Loop = Callable[[], object]


def measure(data: Path | None, repeats: int = 15) -> Iterator[Figure]:
    is_free = not getattr(sys, "_is_gil_enabled", lambda: True)()
    for name, make in LOOPS.items():
        threads, processes = gains(make, repeats)
        name = f"Two threads, {'no' if is_free else 'one'} GIL: {name} (processes: {processes:.2f})"
        yield Figure(name, threads, "times", 1.7 if is_free else None)


def on_rows(policy: dynucb.Policy) -> Loop:
    stream = planted(5000)
    return lambda: stream.serve(policy)


def on_dicts() -> Loop:
    bandit = dynucb.Bandit([f"arm {i}" for i in range(5)], seed=0)
    draws = np.random.default_rng(0).integers([18, 0, 0], [70, 20, 5], (2000, 3)).tolist()
    visits = [({"age": a, "city": f"city {c}", "tags": [f"tag {t}"]}, t) for a, c, t in draws]

    def serve() -> None:
        for row, liked in visits:
            decision = bandit.select(row)
            bandit.update(decision, float(decision.index == liked))

    return serve


def on_a_catalogue() -> Loop:
    rec, random = dynucb.Recommender(seed=0), np.random.default_rng(0)
    rec.add_items(range(1000), unit_rows(1000, DIM))
    users, clicks = random.integers(200, size=1000).tolist(), random.random((1000, 10)) < 0.1
    visits = list(zip(users, clicks.astype(float).tolist(), strict=True))

    def serve() -> None:
        for user, rewards in visits:
            rec.update(rec.recommend(user, 10), rewards)

    return serve


LOOPS: dict[str, Callable[[], Loop]] = {
    "LinUCB": lambda: on_rows(dynucb.LinUCB(DIM, seed=0)),
    "DynUCB": lambda: on_rows(dynucb.DynUCB(DIM, seed=0)),
    "Bandit": on_dicts,
    "Recommender": on_a_catalogue,
}


class Server:
    """A thread or a process with a policy and traffic of its own, which it serves on request."""

    def __init__(self, kind: type, make: Callable[[], Loop]) -> None:
        self.pipe, there = multiprocessing.Pipe()

        def serve() -> None:
            with there:
                loop = make()
                there.send(loop())
                while there.recv():
                    there.send(loop())

        def serve_in_a_thread() -> None:
            """A process's main thread is slower than others, since it holds back signals."""
            (thread := threading.Thread(target=serve, daemon=True)).start()
            thread.join()

        self._runner = kind(target=serve_in_a_thread, daemon=True)
        self._runner.start()
        self.pipe.recv()

    def stop(self) -> None:
        self.pipe.send(False)
        self._runner.join()


def at_once(*servers: Server) -> Loop:
    def run() -> None:
        for server in servers:
            server.pipe.send(True)
        for server in servers:
            server.pipe.recv()

    return run


def gains(make: Callable[[], Loop], repeats: int) -> tuple[float, float]:
    """How much more than one thread gets done by two threads, and by two processes."""
    make()()  # The processes inherit the kernels.
    apart = [Server(multiprocessing.get_context("fork").Process, make) for _ in range(2)]
    alone, *pair = (Server(threading.Thread, make) for _ in range(3))
    jobs = {"one": at_once(alone), "two": at_once(*pair), "apart": at_once(*apart)}
    seconds = interleaved(jobs, repeats)
    for server in alone, *pair, *apart:
        server.stop()
    return 2 * seconds["one"] / seconds["two"], 2 * seconds["one"] / seconds["apart"]
