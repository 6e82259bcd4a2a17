"""From a decision to its reward, and to the log."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

from numpy.typing import ArrayLike

from dynucb.decisions import Decision, Slate, rename
from dynucb.journal import CHECKPOINT, State, entries, id_of, reading, slots
from dynucb.ledger._opening import read_settings
from dynucb.ledger._rewards import add_reward
from dynucb.ledger._worker import Worker
from dynucb.validation import IdLike, IdsLike


class Ledger:
    """A policy in a folder, with a record of each decision and its reward.

    Any number of threads and processes on one machine can share the folder. Any of them takes any
    reward, once, and all learn it. A decision that gets none in time is learned as 0. Nothing that
    has been acknowledged is lost if a process is killed or the disk fills.

    The folder keeps the settings. One that is left out stays as it was, or has its default.

    Parameters
    ----------
    folder : str or path
        It is made if need be. It must be on a local disk.
    policy : function, optional
        Makes the policy, if the folder has none yet: a `Bandit`, a `Recommender`, any `Policy`,
        or the result of `fit` or `load`.
    timeout : float or timedelta
        Seconds that a decision waits for its reward. By default an hour.
    hold : bool or "auto"
        Whether to learn rewards only at the deadline, together with their absence. Otherwise an
        arm looks better than it is while its traffic grows. The default, "auto", learns them at
        once, until a fifth of the latest 1,000 decisions have timed out.
    retention : float or timedelta
        Seconds that a decision is kept after its deadline. By default 90 days.
    max_decisions : int
        Older decisions than the latest so many are deleted too. By default 10 million.
    checkpoint_every : float or timedelta
        The most seconds between saves of the policy. By default 5 minutes.

    Examples
    --------
    >>> from dynucb import Bandit
    >>> with Ledger("banners", lambda: Bandit(["sale", "survey"]), timeout=3600) as ledger:
    ...     decision = ledger.select({"country": "DE"})
    ...     ledger.reward(decision.id, 1.0), ledger.reward(decision.id, 1.0)
    (True, False)
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        policy: Callable[[], Any] | None = None,
        *,
        timeout: float | timedelta | None = None,
        hold: bool | Literal["auto"] | None = None,
        retention: float | timedelta | None = None,
        max_decisions: int | None = None,
        checkpoint_every: float | timedelta | None = None,
    ) -> None:
        settings = read_settings(
            timeout=timeout,
            hold=hold,
            retention=retention,
            max_decisions=max_decisions,
            checkpoint_every=checkpoint_every,
        )
        self._folder = path = Path(folder).expanduser().absolute()
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"{folder} is a file, but a ledger needs a folder")
        if policy is None and not (path / CHECKPOINT).exists():
            raise FileNotFoundError(
                f"{folder} holds no policy. Pass a function that makes one, as in "
                'Ledger(folder, lambda: dynucb.Bandit(["a", "b"])).'
            )
        path.mkdir(parents=True, exist_ok=True)
        self._worker = Worker(path, policy, settings)
        self._timeout = self._worker.settings["timeout"]

    # Choosing.

    def select(self, *arguments: Any, **keywords: Any) -> Decision:
        """The policy's `select`, recorded. Keep the decision's `id` for its reward.

        For a `Bandit`, ``user=`` says whom it was for, as does a key "user" or "user_id" of the
        context. That lets `forget` find her, and intervals allow for users who come back.
        """
        decision: Decision = self._worker.call(self._choose, "select", arguments, keywords)
        return decision

    def rank(self, *arguments: Any, **keywords: Any) -> Slate:
        """The policy's `rank`, recorded."""
        slate: Slate = self._worker.call(self._choose, "rank", arguments, keywords)
        return slate

    def recommend(self, *arguments: Any, **keywords: Any) -> Slate:
        """A `Recommender`'s `recommend`, recorded."""
        slate: Slate = self._worker.call(self._choose, "recommend", arguments, keywords)
        return slate

    def _choose(self, method: str, arguments: Any, keywords: dict[str, Any]) -> Any:
        (worker := self._worker).replica.refresh()
        made, visit = getattr(worker.caller, method)(*arguments, **keywords)
        token, now = int.from_bytes(os.urandom(8)) >> 1, time.time()
        number = visit.record(worker.database, made, token, now, now + self._timeout, worker.state)
        rename(made, id_of(token, number))
        return made

    # Learning.

    def reward(self, id: str, reward: ArrayLike, *, arm: IdLike | None = None) -> bool:
        """Record a reward, from any process, and have all of them learn it.

        Parameters
        ----------
        id : str
            That of a decision, of a slate, or of one slot, ``slate[i].id``.
        reward : float, or a float for each slot
        arm : int or str, optional
            For a slate, the arm that earned it. Slots without a reward time out as 0.

        Returns
        -------
        Whether it counted. It does not if the id is unknown, rewarded, timed out or erased.
        """
        worker = self._worker
        return worker.call(add_reward, worker.database, worker.replica, id, reward, arm)

    def forget(self, user: IdLike) -> None:
        """Erase a user from the policy, the log and every file of the folder.

        It searches the whole log and writes a checkpoint, while serving goes on. A `Bandit` that
        she has visited erases all the rows that it keeps. A stranger is no error.
        """
        self._worker.forget(user)

    # Changes, which reach every process.

    def add_arm(self, arm: IdLike, *arguments: Any, **keywords: Any) -> None:
        """The policy's `add_arm`, for every process."""
        self._worker.change("add_arm", arm, *arguments, **keywords)

    def remove_arm(self, arm: IdLike) -> None:
        """The policy's `remove_arm`, for every process."""
        self._worker.change("remove_arm", arm)

    def add_items(self, ids: IdsLike, features: Any = None) -> None:
        """A `Recommender`'s `add_items`, for every process."""
        self._worker.change("add_items", ids, features)

    def remove_items(self, ids: IdsLike) -> None:
        """A `Recommender`'s `remove_items`, for every process."""
        self._worker.change("remove_items", ids)

    def add_friends(self, pairs: Iterable[Any]) -> None:
        """The policy's `add_friends`, for every process."""
        self._worker.change("add_friends", pairs)

    # Looking.

    @property
    def policy(self) -> Any:
        """The policy, with all that every process has learned so far.

        Ask it anything. Its `set_params`, `decay` and other changes go through the ledger too.
        Its `update`, `learn` and `merge` are refused, since no other process would know of them.
        """
        with contextlib.suppress(OSError, ValueError):  # The disk is full, or the ledger closed.
            self._worker.settle()
        return self._worker.replica.policy

    def status(self) -> dict[str, int]:
        """How many rewards the policy has "learned", and how many decisions are "pending"."""
        query = f"SELECT count(*) FROM decisions WHERE state < {State.CLOSED}"
        with contextlib.suppress(OSError):
            self._worker.settle()
        ((pending,),) = self._worker.call(self._worker.database.run, query)
        return {"learned": self._worker.replica.learner.n_updates, "pending": pending}

    def decisions(self) -> Iterator[dict[str, Any]]:
        """The log, oldest first, with a dict for each arm that was shown, as for a frame.

        The keys are id, time, user, context, offer, features, position, arm, propensity, reward
        and status, which is "rewarded", "timed out" or "pending".
        """
        with reading(self._folder) as database:
            for _, entry in entries(database, time.time()):
                yield from slots(entry)

    # The folder.

    def checkpoint(self) -> None:
        """Save the policy now, and apply the retention. That also happens on its own."""
        self._worker.checkpoint()

    def close(self) -> None:
        """Write a checkpoint, and let go of the folder. Pending decisions go on waiting."""
        self._worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Ledger cannot be pickled or copied. Pass its folder, and open Ledger(folder) there."
        )

    def __fspath__(self) -> str:
        return str(self._folder)

    def __repr__(self) -> str:
        return f"Ledger({str(self._folder)!r}, {self._worker.replica.policy!r})"
