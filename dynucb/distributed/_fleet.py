"""The actors of one policy: calling them, passing on their totals, and replacing those that die."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayError

from dynucb.distributed._checkpoint import Checkpoint
from dynucb.distributed._host import Host, Request, Seed
from dynucb.distributed._remote import Reply, require_ray
from dynucb.distributed._shard import Letter, others_of
from dynucb.engine import uninterrupted
from dynucb.policies import Policy

_REVIVALS = 2  # of one shard in one call
_DEATHS = RayActorError, OutOfMemoryError
# Ray must neither restart an actor nor repeat a call: only the fleet knows what a shard has had.
_FIXED = {"max_restarts": 0, "max_task_retries": 0, "max_concurrency": 1}
_Actor: Any = ray.remote(Host)


class Loss(NamedTuple):
    """What a shard lost when its actor died.

    Attributes
    ----------
    shard : int
        Its users are those for whom `ShardedPolicy.shard_of` gives this number.
    n_rows : int
        How many rows of positive weight are gone. They are the last that were sent for those
        users, before the call that found the actor dead.

    Examples
    --------
    >>> Loss(shard=2, n_rows=250).n_rows
    250
    """

    shard: int
    n_rows: int


class Fleet:
    """A shard is its origin, then the journal, then the rows that were sent to its actor.

    Only the rows are not kept here, so they are all that a death can lose.
    """

    def __init__(
        self, origin: Seed | Checkpoint, n_shards: int, options: Mapping[str, Any] | None
    ) -> None:
        require_ray()
        if fixed := sorted(_FIXED.keys() & dict(options or {})):
            raise ValueError(f"ray_options cannot set {fixed[0]}: rows could then count twice")
        self._options = {"scheduling_strategy": "SPREAD", **(options or {}), **_FIXED}
        self.n_shards, self.losses, self.notes = n_shards, list[Loss](), list[str]()
        self.rebase(origin)
        self._letters: dict[int, Letter] = {}
        self._unsent: set[int] = set()  # shards whose letter goes with their next request
        self._version, self.unshared, self.is_stale = 0, 0, True
        self.actors = [_Actor.options(**self._options).remote() for _ in range(n_shards)]
        try:
            started = ray.get([self._start(actor, i) for i, actor in enumerate(self.actors)])
            self.blank: Policy = [self._open(reply) for reply in started][0]  # noqa: RUF015
        except BaseException:
            self.close()
            raise

    def rebase(self, origin: Seed | Checkpoint) -> None:
        """From now on a shard returns from `origin`, which holds all that has happened so far."""
        self._origin, self._journal, self._sent = origin, list[Request](), [0] * self.n_shards

    @property
    def n_updates(self) -> int:
        return self._origin.n_updates + sum(self._sent)

    def close(self) -> None:
        actors, self.actors = self.actors, []
        self.rebase(Checkpoint(Path(), "", 0, self.n_updates, 1))  # Free a seed's memory.
        if ray.is_initialized():
            for actor in actors:
                ray.kill(actor)

    def send(self, requests: Mapping[int, Request], rows: Mapping[int, int] = {}) -> dict[int, Any]:
        """Hand out requests that hold so many rows. Once they are out, Ctrl-C lets them finish."""
        with uninterrupted():
            calls = {i: self._post(i, request) for i, request in requests.items()}
            for i, count in rows.items():
                self._sent[i] += count
                self.unshared += count
        return calls

    def collect(
        self,
        calls: Mapping[int, Any],
        requests: Mapping[int, Request],
        rows: Mapping[int, int] = {},
    ) -> dict[int, Any]:
        """Wait for the calls. A dead shard is brought back, and gets its request again."""
        replies = {i: self._await(i, calls[i], requests[i], rows.get(i, 0)) for i in calls}
        return {i: self._open(reply) for i, reply in replies.items()}

    def call(self, requests: Mapping[int, Request]) -> dict[int, Any]:
        return self.collect(self.send(requests), requests)

    def call_all(self, *request: Any) -> list[Any]:
        return list(self.call(dict.fromkeys(range(self.n_shards), request)).values())

    def amend(self, request: Request, mirror: Callable[[], object]) -> None:
        """Make a change to all shards that no death can undo. `mirror` makes the caller's own."""
        shards = range(self.n_shards)
        with uninterrupted():
            calls = self.send(dict.fromkeys(shards, request))
            self._journal.append(request)
            self.is_stale = True
            mirror()
        # A shard that is brought back has had the request already, from the journal.
        self.collect(calls, dict.fromkeys(shards, ("ask", "get_params")))

    def exchange(self) -> None:
        """Fetch each shard's totals, and write to each what the others have."""
        tables = self.call_all("totals")
        self._version += 1
        for i, others in enumerate(others_of(tables)):
            self._letters[i] = Letter(self._version, self.n_updates, others)
        self._unsent, self.unshared, self.is_stale = set(self._letters), 0, False

    def _post(self, i: int, request: Request) -> Any:
        letter = self._letters[i] if i in self._unsent else None
        call = self.actors[i].serve.remote(letter, *request)
        self._unsent.discard(i)
        return call

    def _start(self, actor: Any, i: int) -> Any:
        return actor.start.remote(self._origin, i, self.n_shards, self._journal)

    def _await(self, i: int, call: Any, request: Request, rows: int) -> Reply:
        for attempt in range(_REVIVALS + 1):
            try:
                return ray.get(call)  # type: ignore[no-any-return]
            except _DEATHS as death:
                fault: Exception = death
            if attempt == _REVIVALS:
                break
            try:
                self._revive(i, rows)
            except (OSError, ValueError, RayError) as error:
                fault = error
                break
            call = self._post(i, request)
        failure = RuntimeError(
            f"shard {i} died, and could not be brought back: {fault}\nThe other shards have done "
            "their part of this call, so do not send its rows again. The next call tries again, "
            "and then counts this shard's part among its losses."
        )
        return Reply(None, failure, [])

    def _revive(self, i: int, resent: int) -> None:
        ray.kill(self.actors[i])  # It may only be out of reach.
        actor = _Actor.options(**self._options).remote()
        reply = ray.get(self._start(actor, i))
        if reply.error:
            raise reply.error
        with uninterrupted():
            loss = Loss(i, self._sent[i] - resent)
            self.actors[i], self._sent[i], self.is_stale = actor, resent, True
            self._unsent |= self._letters.keys() & {i}
            self.losses.append(loss)
            origin = "its checkpoint" if isinstance(self._origin, Checkpoint) else "its start"
            self.notes.append(
                f"shard {i} died, and has returned from {origin}. The last {loss.n_rows:,} rows "
                "of its users before this call are lost. See losses."
            )

    def _open(self, reply: Reply) -> Any:
        """Warnings wait in `notes` until the call is whole, since they may be set to raise."""
        self.notes += reply.warned
        if reply.error:
            raise reply.error
        return reply.value
