"""Errors and warnings, carried home from other processes as they were raised."""

import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

import ray

from dynucb.notices import warn
from dynucb.validation import real_number

#: In seconds: for an actor to start or to show a sign of life, and for a first task to start.
TIMEOUT, QUEUEING = 60.0, 600.0


class Reply(NamedTuple):
    value: Any
    error: Exception | None
    warned: list[str]

    def open(self) -> Any:
        """Warn, raise or return, as the call did."""
        for message in self.warned:
            warn(message)
        if self.error:
            raise self.error
        return self.value


def reply_of(function: Callable[..., Any], *arguments: Any) -> Reply:
    """Call a function. Ray would bury its refusal in a traceback, and leave warnings in a log."""
    value, error = None, None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            value = function(*arguments)
        except (OSError, TypeError, ValueError) as refusal:
            error = refusal
    return Reply(value, error, [str(w.message) for w in caught if w.category is UserWarning])


def require_ray() -> None:
    if not ray.is_initialized():
        raise RuntimeError(
            'Ray is not running. Call ray.init() to use this machine, or ray.init(address="auto") '
            "to join a cluster."
        )


def seconds(name: str, value: Any) -> float:
    """A time to wait: a number of seconds or a `timedelta`, of at most a day."""
    value = value.total_seconds() if isinstance(value, timedelta) else value
    return real_number(name, value, 0.001, 86_400)


def count_cores() -> int:
    return max(int(ray.cluster_resources().get("CPU", 1)), 1)


def require_core(timeout: float) -> None:
    """Tasks would wait forever in a cluster whose cores are all taken for good."""
    if not ray.wait([ray.remote(_idle).remote()], timeout=timeout)[0]:
        raise RuntimeError(
            f"Ray has not started a task within timeout={timeout:g} s. Free a core, for instance "
            "one that a shard reserves with ray_options, or raise timeout."
        )


def _idle() -> None:
    pass
