"""The actor that holds a shard."""

from collections.abc import Callable
from typing import Any

import ray

from dynucb.distributed._remote import Reply, reply_of

#: The name of a method of the shard, and then its arguments.
Request = tuple[Any, ...]
#: From a shard's number to the shard, and to what its caller is told.
Starter = Callable[[int], tuple[Any, Any]]


class Host:
    """Requests are numbered, so that one which is sent again is not carried out again."""

    def __init__(self) -> None:
        self._shard: Any = None
        self._number, self._reply = 0, Reply(None, None, [])

    @ray.method(concurrency_group="pulse")  # type: ignore[untyped-decorator]
    def pulse(self) -> None:
        """It has a thread of its own, so it answers during a long request too."""

    def serve(self, number: int, letter: Any, method: str, *arguments: Any) -> Reply:
        if number > self._number:
            self._reply = Reply(None, None, [])  # The last one may be large.
            self._reply, self._number = reply_of(self._carry_out, letter, method, arguments), number
        return self._reply

    def _carry_out(self, letter: Any, method: str, arguments: Request) -> Any:
        if method == "start":
            starter, index = arguments
            self._shard, told = starter(index)
            return told
        if letter:
            self._shard.receive(letter)
        return getattr(self._shard, method)(*arguments)
