"""The caller's side of one actor. It sends a request until it is answered, or the time is up."""

import time
from collections.abc import Mapping
from typing import Any

import ray
from ray.exceptions import (
    ActorUnavailableError,
    GetTimeoutError,
    ObjectLostError,
    RayError,
    RayTaskError,
)

from dynucb.distributed._host import Host
from dynucb.distributed._remote import Reply

_BEAT, _PAUSE = 1.0, 0.2  # seconds between two pulses, and before a request is sent again
_LOST_REPLIES = 3  # of one request
_Actor: Any = ray.remote(concurrency_groups={"pulse": 1})(Host)


class GoneError(RuntimeError):
    """The actor has died, or is as good as dead."""


class Link:
    """It has one request out at a time."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.actor = _Actor.options(**options).remote()
        self._made, self._first_pulse = time.monotonic(), self.actor.pulse.remote()
        self._number = 0

    def is_placed(self, timeout: float) -> bool:
        """Whether Ray has started the actor. Wait until so long after it was asked for."""
        left = max(self._made + timeout - time.monotonic(), 0)
        if not ray.wait([self._first_pulse], timeout=left)[0]:
            return False
        try:
            ray.get(self._first_pulse)
        except ActorUnavailableError:
            pass
        except RayError as error:
            raise GoneError(str(error)) from None
        return True

    def post(self, letter: Any, *request: Any) -> None:
        self._number += 1
        self._message = self._number, letter, *request
        self._send()

    def _send(self) -> None:
        self._call = self.actor.serve.remote(*self._message)

    def reply(self, timeout: float) -> Reply:
        """Wait for as long as the actor shows a sign of life every `timeout` seconds."""
        deadline, pulse, lost = time.monotonic() + timeout, None, 0
        while True:
            try:
                if ray.wait([self._call], timeout=min(_BEAT, timeout / 4), fetch_local=False)[0]:
                    return ray.get(self._call, timeout=timeout)  # type: ignore[no-any-return]
            except (ActorUnavailableError, GetTimeoutError, ObjectLostError) as error:
                lost += not isinstance(error, ActorUnavailableError)
                if lost > _LOST_REPLIES:
                    raise GoneError(f"Ray keeps losing its replies: {error}") from None
                time.sleep(_PAUSE)
                self._send()
            except RayTaskError as error:
                return Reply(None, error, [])
            except RayError as error:
                raise GoneError(str(error)) from None
            if pulse is None or ray.wait([pulse], timeout=0)[0]:
                deadline = time.monotonic() + timeout if pulse and _is_sound(pulse) else deadline
                pulse = self.actor.pulse.remote()
            if time.monotonic() > deadline:
                raise GoneError(f"it gave no sign of life for {timeout:g} s")

    def forget_message(self) -> None:
        """Let go of what may be large."""
        self._message, self._call = (), None

    def close(self) -> None:
        if ray.is_initialized():
            ray.kill(self.actor)


def _is_sound(pulse: Any) -> bool:
    try:
        ray.get(pulse)
    except RayError:
        return False
    return True
