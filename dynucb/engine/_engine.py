"""A model, an index of ids and an explorer, put together."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from dynucb.engine._exploration import Rule
from dynucb.engine._forks import after_fork
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._model import Model
from dynucb.engine._scales import RewardWatch
from dynucb.engine._state import seed_words
from dynucb.engine._threads import optional_jobs
from dynucb.features import Columns
from dynucb.kernels.drivers.batches import Batch
from dynucb.kernels.drivers.checking import BAD_SHAPE, NO_ROOM
from dynucb.kernels.drivers.learning import Log
from dynucb.validation import LARGEST, FloatArray, Id, real_number


class Engine:
    """What the functions of this package work on. Whoever calls them holds the policy's lock."""

    def __init__(self, name: str, model: Model, rule: Rule, n_jobs: int | None) -> None:
        self.name, self.n_jobs = name, optional_jobs(n_jobs)
        self.model, self.state, self.index = model, model.state, model.state.index
        self.per, self.dim = self.index.per, self.state.dim
        #: The names of the features, once a data frame has been learned from.
        self.columns: Columns | None = None
        self.log_decay, self.is_seeded = 0.0, self.state.seed is not None
        #: How many of the `n_updates` rows have been lost to decay.
        self.faded = 0.0
        self.watch = RewardWatch(model)
        self.state.explore_by(rule)
        after_fork(self, Engine._start_in_child)

    @property
    def n_updates(self) -> int:
        return int(self.state.fields.n_updates)

    @n_updates.setter
    def n_updates(self, count: int) -> None:
        self.state.fields.n_updates = count

    @property
    def random_state(self) -> int:
        return self.state.random.state

    @property
    def freshness(self) -> float:
        """The share of a row that decay has left, on average."""
        return max(1 - self.faded / max(self.n_updates, 1), 2.0**-52)

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.state.fields.least_reward, self.state.fields.most_reward

    @property
    def reads_arms(self) -> bool:
        """Whether candidates' ids matter to the model."""
        return self.state.arms is not None

    @property
    def rule(self) -> Rule:
        return self.state.exploration.rule

    def all_arms(self) -> Sequence[Id]:
        """The known arms, in a list whose slots need no looking up while the arms stay the same."""
        arms = self.state.arms
        return arms.default_for(None) if arms else []

    def lift_limit(self) -> None:
        """Take large features without a warning."""
        self.state.fields.limit = LARGEST

    def slot_for(self, user: Id | None) -> int:
        return self.index.serving_slot(user, self.model.stranger_code)

    def adjust(self, alpha: float, rule: Rule, n_jobs: int | None) -> None:
        """Change the settings that may change at any time. The same explorer keeps its state."""
        alpha, n_jobs = real_number("alpha", alpha, 0), optional_jobs(n_jobs)
        with uninterrupted():
            if rule.chances or rule.explorer != self.rule.explorer:
                self.state.explore_by(rule)
            self.state.fields.alpha, self.n_jobs = alpha, n_jobs

    def reseed(self, seed: int | None) -> None:
        """Give a copy draws of its own."""
        self.state.random.state, self.is_seeded = seed_words(seed)[0], seed is not None

    @contextlib.contextmanager
    def undoing_draws(self) -> Iterator[None]:
        """If the block fails, it is as if it had drawn nothing."""
        before = self.state.random.state
        try:
            yield
        except BaseException:
            self.state.random.state = before
            raise

    def _start_in_child(self) -> None:
        self.state.scores.rewind()
        if not self.is_seeded:
            self.state.random.state = int.from_bytes(os.urandom(8), signed=True)

    def check_width(self, features: FloatArray, name: str = "features") -> None:
        if features.shape[-1] != self.dim:
            raise ValueError(
                f"{name} has shape {features.shape}, so {features.shape[-1]} columns, but this "
                f"policy was made with n_features={self.dim}"
            )

    def refuse_missing(self, per: str | None, argument: str) -> NoReturn:
        raise ValueError(
            f"this {self.name} learns by {per}, so it needs {argument}. "
            "An id is an int or a string."
        )

    def run(self, driver: Callable[..., int], job: Batch | Log, rows: int = 1) -> None:
        """Call a driver that learns until it is done, with more memory whenever it asks."""
        while (status := driver(self.state.address, address_of(job))) == NO_ROOM:
            self.model.make_room(rows)
        if status < 0:
            fault = "an index is out of range" if status == BAD_SHAPE else "a number is not finite"
            raise ValueError(
                f"in round {job.done}, {fault}. Either the scores overflowed, so rescale the "
                "features and rewards, or the input was changed after it had been checked."
            )
