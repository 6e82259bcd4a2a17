"""Run many policies on the same rounds, a Ray task to each run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import ray

from dynucb.distributed._remote import (
    QUEUEING,
    count_cores,
    reply_of,
    require_core,
    require_ray,
    seconds,
)
from dynucb.policies import PolicyLike
from dynucb.simulation import Comparison, DataSet, Rounds, Run, Spec, run_all, run_one


def compare(
    policies: Mapping[str, PolicyLike] | Iterable[PolicyLike] | PolicyLike,
    rounds: Rounds | DataSet | Callable[..., Rounds],
    *,
    settings: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] = 10,
    k: int | None = None,
    every: int | None = None,
    progress: bool = True,
    timeout: float = QUEUEING,
) -> Comparison:
    """`dynucb.compare`, with the same arguments and results, on all the cores that Ray has.

    Rounds are dealt in the calling process, and sent to each machine once. If Ray has no core free
    within `timeout` seconds, it raises a `RuntimeError`.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> rounds = Rounds([[[1.0], [2.0]]], [[0.0, 1.0]])
    >>> compare([LinUCB(1)], rounds, seeds=2).best.label
    'LinUCB'
    """
    require_ray()
    require_core(seconds("timeout", timeout))
    cores = count_cores()
    submit = _Tasks(2 * cores).submit
    return run_all(submit, cores, policies, rounds, settings, seeds, k, every, progress)


class _Tasks:
    """Few are out at a time, so few outlive an error. `ray.cancel` can abort the caller."""

    def __init__(self, most: int) -> None:
        self._run, self._most = ray.remote(_run), most
        self._running: list[Any] = []
        self._templates: dict[str, Any] = {}
        self._rounds: tuple[Rounds, Any] | None = None

    def submit(self, spec: Spec, rounds: Rounds, *rest: int | None) -> "_Task":
        name, template, settings = spec
        if name not in self._templates:
            self._templates[name] = ray.put(template)
        if self._rounds is None or self._rounds[0] is not rounds:
            self._rounds = rounds, ray.put(rounds)
        if len(self._running) >= self._most:
            _, self._running = ray.wait(self._running)
        task = self._run.remote(name, self._templates[name], settings, self._rounds[1], rest)
        self._running.append(task)
        return _Task(task)


class _Task(NamedTuple):
    reply: Any

    def done(self) -> bool:
        return bool(ray.wait([self.reply], timeout=0)[0])

    def result(self) -> Run:
        run: Run = ray.get(self.reply).open()
        return run


def _run(name: str, template: Any, settings: dict[str, Any], rounds: Rounds, rest: Any) -> Any:
    return reply_of(run_one, Spec(name, template, settings), rounds, *rest)
