"""Errors and warnings, carried home from other processes as they were raised."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import ray

from dynucb.notices import warn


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
