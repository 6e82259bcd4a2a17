"""The actors of one policy: calling them, replacing those that die, and counting what is lost."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray

from dynucb.distributed._checkpoint import Checkpoint
from dynucb.distributed._host import Request, Starter
from dynucb.distributed._link import GoneError, Link
from dynucb.distributed._remote import Reply, require_ray
from dynucb.distributed._seed import Seed, SeedLostError
from dynucb.engine import uninterrupted

_REVIVALS = 2  # of one shard in one call
# Ray must neither restart an actor nor repeat a call: only the fleet knows what a shard has had.
_FIXED = {"max_restarts": 0, "max_task_retries": 0, "max_concurrency": 1}
_NOTHING = "ask", "get_params"


class Loss(NamedTuple):
    """What a shard lost when its actor died.

    Attributes
    ----------
    shard : int
        Its users are those for whom `ShardedPolicy.shard_of` gives this number.
    n_rows : int
        How many rows of positive weight are gone. They are the last that were sent for those
        users, before the call that brought the shard back. While it is down, the number grows.

    Examples
    --------
    >>> Loss(shard=2, n_rows=250).n_rows
    250
    """

    shard: int
    n_rows: int


@dataclass
class _Outage:
    place: int  # among the losses
    fault: object
    next_try: float = 0.0  # for a call that can do without the shard
    is_told: bool = False
    is_empty: bool = False  # whether its origin is lost too


class Fleet:
    """A shard is what `starter` makes of the origin, and then the rows that were sent to it.

    Only the rows are not kept on this side, so they are all that a death can lose. Each row is
    counted in `n_updates` or in `losses`, from the moment that it is sent.
    """

    def __init__(
        self,
        origin: Seed | Checkpoint,
        n_shards: int,
        options: Mapping[str, Any] | None,
        timeout: float,
        starter: Callable[["Fleet"], Starter],
    ) -> None:
        require_ray()
        if fixed := sorted(_FIXED.keys() & dict(options or {})):
            raise ValueError(f"ray_options cannot set {fixed[0]}: rows could then count twice")
        self._options = {"scheduling_strategy": "SPREAD", **(options or {}), **_FIXED}
        self.n_shards, self.timeout, self._starter = n_shards, timeout, starter
        self.losses, self.notes, self.outages = list[Loss](), list[str](), dict[int, _Outage]()
        self.rebase(origin)
        #: Each shard's latest letter. It goes with the next request, and to a shard that returns.
        self._letters, self._unsent = dict[int, Any](), set[int]()
        #: For each shard that has been called: what to send should it die, and that one's rows.
        self._pending: dict[int, tuple[Request, int]] = {}
        self.unshared, self.is_stale = 0, True
        self._links = [Link(self._options) for _ in range(n_shards)]
        try:
            started = self._start(range(n_shards), waits=True)
            #: What the first shard said as it started.
            self.greeting = [self._open(started[i]) for i in range(n_shards)][0]  # noqa: RUF015
        except BaseException:
            self.close()
            raise

    def rebase(self, origin: Seed | Checkpoint) -> None:
        """From now on a shard returns from `origin`, which holds all rows so far."""
        self.origin, self._sent = origin, [0] * self.n_shards

    @property
    def n_updates(self) -> int:
        return self.origin.n_updates + sum(self._sent)

    @property
    def actors(self) -> list[Any]:
        return [link.actor for link in self._links]

    def close(self) -> None:
        links, self._links = self._links, []
        self.rebase(Seed(self.n_shards, self.n_updates))  # Free the old one's memory.
        for link in links:
            link.close()

    def take_notes(self) -> Iterable[str]:
        """Warnings wait until a call is whole, since they may be set to raise."""
        for i, outage in self.outages.items():
            if not outage.is_told:
                outage.is_told = True
                self.notes.append(f"shard {i} is down, and the others go on: {outage.fault}")
        while self.notes:
            yield self.notes.pop(0)

    # Calling.

    def send(self, requests: Mapping[int, Request], rows: Mapping[int, int] = {}) -> None:
        """Hand out requests that hold so many rows. Once they are out, Ctrl-C lets them finish."""
        with uninterrupted():
            for i, request in requests.items():
                if i not in self.outages:
                    self._post(i, request)
                self._pending[i] = request, rows.get(i, 0)
                self._sent[i] += rows.get(i, 0)
                self.unshared += rows.get(i, 0)

    def broadcast(self, *request: Any) -> None:
        """Send all shards a change that `starter` knows of, so that one which dies has it too."""
        with uninterrupted():
            self.send(dict.fromkeys(range(self.n_shards), request))
            self._pending, self.is_stale = dict.fromkeys(self._pending, (_NOTHING, 0)), True

    def collect(self, *, needs_all: bool = True, waits: bool = True) -> dict[int, Any]:
        """What the shards answer. A dead one is brought back, and gets its request again.

        Without `waits`, that is only if an actor is ready for it and it has not just failed.
        """
        replies, missed = self._finish(waits)
        values = {i: self._open(reply) for i, reply in replies.items()}
        if missed and needs_all:
            raise self._failure(missed, has_others=bool(replies))
        return values

    def call(self, requests: Mapping[int, Request]) -> dict[int, Any]:
        self.send(requests)
        return self.collect()

    def call_all(self, *request: Any) -> list[Any]:
        return list(self.call(dict.fromkeys(range(self.n_shards), request)).values())

    def poll(self, *request: Any, waits: bool) -> dict[int, Any]:
        """Call all shards, and do without those that are down."""
        self.send(dict.fromkeys(range(self.n_shards), request))
        return self.collect(needs_all=False, waits=waits)

    def settle(self) -> None:
        """See through a call that Ctrl-C has left."""
        if self._pending:
            for i, reply in self._finish(waits=False)[0].items():
                failure = f"shard {i} failed in the call that was interrupted: {reply.error}"
                self.notes += reply.warned + [failure] * bool(reply.error)

    def write(self, letters: Mapping[int, Any]) -> None:
        """End a sync. The shards that are up must have had their last letters."""
        self._letters, self._unsent = dict(letters), set(letters)
        self.unshared, self.is_stale = 0, False

    def _post(self, i: int, request: Request) -> None:
        self._links[i].post(self._letters[i] if i in self._unsent else None, *request)
        self._unsent.discard(i)

    def _finish(self, waits: bool) -> tuple[dict[int, Reply], dict[int, int]]:
        """The replies, and for each shard that gave none the rows that it has missed."""
        replies: dict[int, Reply] = {}
        for attempt in range(_REVIVALS + 1):
            if down := [i for i in self._pending if i in self.outages]:
                self._revive(down, waits)
            called = sorted(self._pending.keys() - self.outages.keys() - replies.keys())
            for i in called:
                try:
                    replies[i] = self._links[i].reply(self.timeout)
                except GoneError as fault:
                    self._note_death(i, fault)
            if replies.keys() >= set(called) or attempt == _REVIVALS:
                break
        with uninterrupted():
            pending, self._pending = self._pending, {}
            for i, (_, rows) in pending.items():
                self._links[i].forget_message()
                if rows and (i not in replies or replies[i].error):
                    self._sent[i] -= rows
                    self._count_loss(i, rows)
        missed = {i: rows for i, (_, rows) in pending.items() if i not in replies}
        return {i: replies[i] for i in pending if i in replies}, missed

    def _open(self, reply: Reply) -> Any:
        self.notes += reply.warned
        if reply.error:
            raise reply.error
        return reply.value

    def _failure(self, missed: dict[int, int], has_others: bool) -> RuntimeError:
        first, rows = min(missed), sum(missed.values())
        for i in missed:
            self.outages[i].is_told = True
        lines = [f"shard {first} died, and could not be brought back: {self.outages[first].fault}"]
        if len(missed) > 1:
            lines.append(f"Nor could the shards {sorted(missed)[1:]!r:.200}.")
        if rows:
            lines.append(f"This call's {rows:,} rows for those users are counted in losses.")
        if rows and has_others:
            lines.append("Its other rows have been learned, so do not send them again.")
        return RuntimeError("\n".join([*lines, "The other shards go on. Each call tries again."]))

    # Deaths.

    def _count_loss(self, i: int, rows: int) -> None:
        if outage := self.outages.get(i):
            self.losses[outage.place] = Loss(i, self.losses[outage.place].n_rows + rows)
        else:
            self.losses.append(Loss(i, rows))

    def _note_death(self, i: int, fault: GoneError) -> None:
        with uninterrupted():
            self._replace(i)
            resent = self._pending[i][1]
            self._count_loss(i, self._sent[i] - resent)
            self.outages[i], self._sent[i] = _Outage(len(self.losses) - 1, fault), resent

    def _replace(self, i: int) -> None:
        self._links[i].close()  # It may only be out of reach.
        self._links[i] = Link(self._options)

    def _revive(self, shards: list[int], waits: bool) -> None:
        """Those that come back get their pending requests."""
        due = [i for i in shards if waits or self.outages[i].next_try <= time.monotonic()]
        started = self._start(due, waits)
        if lost := [i for i in due if isinstance(started[i].error, SeedLostError)]:
            with uninterrupted():
                for i in lost:
                    assert isinstance(self.origin, Seed)
                    self._count_loss(i, self.origin.give_up(i))
                    self.outages[i].is_empty = True
            started |= self._start(lost, waits)
        with uninterrupted():
            for i, reply in started.items():
                if reply.error:
                    self.outages[i].fault = reply.error
                else:
                    self._note_return(i)

    def _note_return(self, i: int) -> None:
        outage, self.is_stale = self.outages.pop(i), True
        self._unsent |= self._letters.keys() & {i}
        self._post(i, self._pending[i][0])
        origin = "from its checkpoint" if isinstance(self.origin, Checkpoint) else "from its start"
        origin = "empty, since Ray has lost its start" if outage.is_empty else origin
        self.notes.append(
            f"shard {i} died, and has returned {origin}. The last "
            f"{self.losses[outage.place].n_rows:,} rows of its users before this call are lost. "
            "See losses."
        )

    def _start(self, shards: Iterable[int], waits: bool) -> dict[int, Reply]:
        """Start shards on their actors, all at once. Those that fail have an error."""
        replies = {i: self._placement(i, waits) for i in shards}
        placed = [i for i, reply in replies.items() if not reply.error]
        starter = ray.put(self._starter(self)) if placed else None
        for i in placed:
            self._links[i].post(None, "start", starter, i)
        for i in placed:
            try:
                replies[i] = self._links[i].reply(self.timeout)
                self._links[i].forget_message()
            except GoneError as fault:
                replies[i] = self._failed_start(i, fault)
            if i in self.outages:
                self.outages[i].next_try = time.monotonic() + self.timeout
        return replies

    def _placement(self, i: int, waits: bool) -> Reply:
        try:
            if self._links[i].is_placed(self.timeout * waits):
                return Reply(None, None, [])
        except GoneError as fault:
            return self._failed_start(i, fault)
        lack = (
            f"Ray has not yet started an actor for shard {i}, and no call waits for one longer "
            f"than timeout={self.timeout:g} s. See that a machine has room for ray_options, or "
            "raise timeout."
        )
        return Reply(None, RuntimeError(lack), [])

    def _failed_start(self, i: int, fault: GoneError) -> Reply:
        with uninterrupted():
            self._replace(i)
        return Reply(None, RuntimeError(f"the actor for shard {i} did not start: {fault}"), [])
