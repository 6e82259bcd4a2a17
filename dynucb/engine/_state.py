"""A policy's state as the kernels see it, the memory behind it, and the ids of its slots."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dynucb.engine._arm_index import ArmIndex
from dynucb.engine._buffers import ScoreBuffers
from dynucb.engine._exploration import Exploration, Rule
from dynucb.engine._index import Index, SharedIndex, UserIndex
from dynucb.engine._kernels import Kernel
from dynucb.engine._memory import Slabs, address_of, aligned_zeros, link, model_words
from dynucb.kernels.drivers import upkeep
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.explore.thompson import estimate_propensities
from dynucb.kernels.jit.compiling import Entry, address_of_routine
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg import layout
from dynucb.kernels.state import owners
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random
from dynucb.validation import (
    LARGEST,
    FloatArray,
    IntArray,
    one_of,
    optional_seed,
    positive_number,
    real_number,
    whole_number,
)

R = TypeVar("R")

MAX_FEATURES = 4096
_COMFORTABLE = 1e8  # larger features work, but are probably a mistake
_INDEXES: dict[str | None, type[Index]] = {None: SharedIndex, "user": UserIndex, "arm": ArmIndex}


def seed_words(seed: int | None) -> list[int]:
    """Three independent signed words: for choices, for hashing ids, and for a model's own use."""
    words = np.random.SeedSequence(seed).generate_state(3, np.uint64)
    return list(words.view(np.int64).tolist())


class State:
    """The struct of one policy, and all that it points to. It checks the settings that it is given.

    `per` says who owns a row: None, "user" or "arm". With `has_items`, a model that is per user is
    also told the slots of its candidates' ids.
    """

    def __init__(
        self,
        kernel: Kernel,
        per: str | None,
        n_features: int,
        alpha: float,
        ridge: float,
        seed: int | None,
        has_items: bool = False,
    ) -> None:
        self.kernel, self.index = kernel, _INDEXES[one_of("per", per, [*_INDEXES])]()
        self._routines = kernel.module
        self.dim = dim = whole_number("n_features", n_features, 1, MAX_FEATURES)
        self.ridge, self.seed = positive_number("ridge", ridge), optional_seed(seed)
        #: The items, if the model has any; and whichever index knows the candidates' ids.
        self.items = ArmIndex() if has_items else None
        self.arms = self.index if isinstance(self.index, ArmIndex) else self.items

        #: The struct. A model reads and sets its own numbers in it.
        self.fields: Any = kernel.struct(dim=dim, alpha=real_number("alpha", alpha, 0))
        fields, self.address = self.fields, address_of(self.fields)
        fields.ceiling, fields.limit, fields.usual_reward = LARGEST, _COMFORTABLE, LARGEST
        fields.least_reward, fields.most_reward = -LARGEST, LARGEST
        fields.per_user, fields.per_arm = per == "user", per == "arm"
        fields.reads_arms, fields.compact_rows = self.arms is not None, self.index.compact_rows

        model_size = LANES * layout.new_header(dim, self.ridge).size
        self.owners = Slabs(owners.HEADER + fields.compact_rows * (dim + 1))
        self.models, self.random, self.prior = Slabs(model_size), Random(), self.blank(self.ridge)
        link(fields, owners=self.owners, models=self.models, random=self.random, prior=self.prior)
        self.random.state, self.salt, self.model_seed = seed_words(self.seed)
        self.owners.reserve(self.index.n_slots)
        self.owners.table.used = self.index.n_slots

        #: All that scoring writes to, by its field of the struct. Each thread needs its own.
        self.scratch: dict[str, FloatArray] = {}
        self.buffers: dict[str, ScoreBuffers] = {}
        self.scores = self.add_scores("candidates", layout.TILE)
        row = layout.padded_size(dim)
        self.add_scratch(row=row, held_row=row, record=RECORD_HEADER + dim)
        self.add_scratch(replayed=model_size, work=layout.work_size(dim))
        self.explore_by(Rule())

    @property
    def salt(self) -> int:
        """That of the hash which places strangers."""
        return int(self.fields.salt)

    @salt.setter
    def salt(self, salt: int) -> None:
        self.fields.salt = salt

    # Memory.

    def allocate(self, field: str, *shape: int) -> FloatArray:
        """Point a field of the struct at new zeros."""
        array = aligned_zeros(math.prod(shape)).reshape(shape)
        link(self.fields, **{field: array})
        return array

    def add_scratch(self, **sizes: int) -> None:
        """Point fields at so many floats each, which `score` and `sample` may write to."""
        self.scratch |= {field: self.allocate(field, size) for field, size in sizes.items()}

    def add_scores(self, field: str, capacity: int) -> ScoreBuffers:
        """Point a field at a `Candidates` with room for so many."""
        self.buffers[field] = buffers = ScoreBuffers(Candidates(), capacity)
        link(self.fields, **{field: buffers.struct})
        return buffers

    def blank(self, ridge: float) -> FloatArray:
        """A ridge regression that has seen nothing, outside the table."""
        header = layout.new_header(self.dim, ridge)
        model = aligned_zeros(LANES * header.size)
        model[:LANES] = np.frombuffer(bytes(header))
        model[model_words(self.dim, "diagonal")] = 1 / ridge
        model[model_words(self.dim, "ones")] = 1
        return model

    @property
    def present_ridge(self) -> float:
        """The prior's ridge, which a model may learn."""
        return layout.Model.from_buffer(self.prior.data).ridge

    def reserve_models(self, slots: IntArray, rows: IntArray) -> None:
        """Find the models that so many more rows need, for owners in `slots` (-1 if new)."""
        known, total = slots >= 0, rows.copy()
        total[known] += self.read_owners(slots[known], "n_rows")
        total[known] *= self.read_owners(slots[known], "model") == 0
        self.models.keep_spare(
            int((total > self.index.compact_rows).sum()) + 1 + self.fields.margin
        )

    # Owners.

    def read_owners(self, slots: IntArray, field: str) -> IntArray:
        return self.owners.read(slots, owners.Owner, field)

    def write_owners(self, slots: IntArray, field: str, values: ArrayLike) -> None:
        self.owners.write(slots, owners.Owner, field, values)

    def home_of(self, slot: int) -> int:
        return owners.Owner.from_address(self.owners.start(slot)).home

    def erase_owner(self, slot: int) -> None:
        """Overwrite her evidence. Her id keeps the slot."""
        upkeep.erase_owner(self.address, slot)

    # The model's routines. Each is compiled, or read from the cache, when it is first needed.

    def use_routines(self, kernel: Kernel) -> None:
        """From now on, go by those of another kernel, whose struct is a base of this one's."""
        self._routines = kernel.module
        for name in "score", "sample", "learn":
            if getattr(self.fields, name):
                setattr(self.fields, name, address_of_routine(getattr(kernel.module, name)))

    def explore_by(self, rule: Rule) -> None:
        if rule.kind == "thompson":
            self.load_sample()
            if rule.settings["samples"]:
                self.fields.estimate = address_of_routine(estimate_propensities)
        exploration = Exploration(rule)
        link(self.fields, explorer=exploration.struct)
        self.exploration = exploration

    def load_score(self) -> None:
        self.fields.score = address_of_routine(self._routines.score)

    def load_sample(self) -> None:
        self.fields.sample = address_of_routine(self._routines.sample)

    def load_place(self) -> None:
        self.fields.place, self.fields.can_place = address_of_routine(self._routines.place), True

    def load_learn(self) -> None:
        self.fields.learn = address_of_routine(self._routines.learn)

    def scoring(self, driver: Entry[R]) -> Callable[..., R]:
        """A driver that scores, ready to call."""
        if not self.fields.score:
            self.load_score()
        return driver.compiled

    def learning(self, driver: Entry[R]) -> Callable[..., R]:
        """A driver that learns, ready to call."""
        if not self.fields.learn:
            self.load_learn()
        return driver.compiled
