"""What the wrappers share. Hosts speak of contexts and actions, and hand back no decision."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dynucb.compat import _encoding as encoding
from dynucb.compat._pickles import pack, unpack
from dynucb.decisions import Decision, Slate, is_rewarded
from dynucb.features import read_features
from dynucb.policies import Policy, engine_of
from dynucb.validation import FloatArray, Id, as_id, real_number

#: Takes the host's context and some actions, and returns a row for each action.
Features: TypeAlias = Callable[[Any, Sequence[Any]], ArrayLike]
#: The key or the position of the user's id in a context, or a function that finds it.
User: TypeAlias = str | int | Callable[[Any], Any]


class Arguments(NamedTuple):
    """The arguments of `select`."""

    features: FloatArray
    user: Id | None
    arms: list[Id] | None


class Wrapper:
    """A policy, the way to its features, and its last choice."""

    _PRIVATE: ClassVar[tuple[str, ...]] = "_columns", "_pending", "_shown"

    def __init__(
        self, policy: Policy, features: Features | None, user: User | None, intercept: bool
    ) -> None:
        if not isinstance(policy, Policy):
            raise TypeError(f"policy must be one of dynucb's policies, but it is {policy!r:.80}")
        if features is not None and not callable(features):
            raise TypeError(
                f"features must be a function of (context, actions), but it is {features!r:.80}"
            )
        if not (isinstance(user, str | int | None) or callable(user)):
            raise TypeError(f"user must be a string, an int or a function, but it is {user!r:.80}")
        if features is not None and intercept:
            raise ValueError("intercept has no effect with features=. Add the 1 in that function.")
        self.policy, self.features, self.user, self.intercept = policy, features, user, intercept
        names = policy.feature_names if engine_of(policy).per == "arm" else None
        known = [(encoding.CONSTANT, name) for name in names or ()]
        self._columns = encoding.Columns(policy.n_features, known)
        self._pending: Decision | Slate | None = None
        self._shown: list[Any] = []  # The mark of each of its slots.

    def _select(self, context: Any, actions: Sequence[Any]) -> Decision:
        decision = self.policy.select(*self._arguments(context, actions))
        self._pending, self._shown = decision, [self._mark(context, actions[decision.index])]
        return decision

    def _rank(self, context: Any, actions: Sequence[Any], k: int) -> Slate:
        features, user, arms = self._arguments(context, actions)
        slate = self.policy.rank(features, k, user, arms)
        self._pending, self._shown = slate, [self._mark(context, actions[i]) for i in slate.indices]
        return slate

    def _mark(self, context: Any, action: Any) -> Any:
        """What tells one choice from another, even if the host reuses its objects."""
        if self.features is None:
            return encoding.entries(context), encoding.entries(action)
        features, user, arms = self._arguments(
            context, [action]
        )  # Such a context may hold anything.
        return features.tolist(), user, arms

    def _learn(self, context: Any, action: Any, reward: Any) -> None:
        """Reward the last choice if this is it, so that the explorer hears. Else learn a row."""
        policy, pending = self.policy, self._pending
        paid = real_number("reward", reward, *engine_of(policy).reward_range)
        if (
            pending is None
            or is_rewarded(pending)
            or (mark := self._mark(context, action)) not in self._shown
        ):
            features, user, arms = self._arguments(context, [action])
            policy.learn(features, [paid], users=None if user is None else [user], arms=arms)
            return
        if isinstance(pending, Slate):
            seen = np.arange(len(pending)) == self._shown.index(mark)
            policy.update(pending, paid * seen, weight=seen)
        else:
            policy.update(pending, paid)
        self._pending, self._shown = None, []

    def _arguments(self, context: Any, actions: Sequence[Any]) -> Arguments:
        if actions is None or not len(actions):
            raise ValueError("there are no actions to choose from. dynucb needs a list of them.")
        engine = engine_of(self.policy)
        arms = [*map(encoding.arm_id, actions)] if engine.reads_arms else None
        is_per_arm = engine.per == "arm"
        is_read = self.features is None or isinstance(self.user, str | int)
        given = encoding.entries(context) if is_read else []
        user = self._take_user(context, given)
        if self.features is None:
            return Arguments(self._encode(given, None if is_per_arm else actions), user, arms)
        rows, _ = read_features(self.features(context, actions), self.policy.feature_names)
        table = np.atleast_2d(rows)
        if table.ndim != 2 or not (len(table) == len(actions) or (is_per_arm and len(table) == 1)):
            raise ValueError(
                f"features returned shape {rows.shape}, but it needs a row for each of the "
                f"{len(actions)} action(s) that it was given"
            )
        return Arguments(table, user, arms)

    def _take_user(self, context: Any, given: Any) -> Id | None:
        """The user's id, which leaves `given` if it was there. With no context, all are user 0."""
        if context is None:
            return 0
        if self.user is None:
            if engine_of(self.policy).per == "user":
                raise ValueError(
                    f"this {type(self.policy).__name__} learns by user. Give {type(self).__name__} "
                    "user=: the key or the position of the id in a context, or a function."
                )
            return None
        if callable(self.user):
            return as_id("user", self.user(context))
        try:
            name = given.pop(self.user)
        except (LookupError, TypeError):
            raise ValueError(
                f"user={self.user!r}, but the context has no such entry: {context!r:.200}"
            ) from None
        return as_id("user", name)

    def _encode(self, given: encoding.Entries, actions: Sequence[Any] | None) -> FloatArray:
        """The default features. A per-arm policy needs none of the actions."""
        columns = self._columns
        # No context is a constant. But among sparse contexts, an empty one is all zeros.
        if not given and (self.intercept or not columns.knows_contexts):
            terms = encoding.ONE
        else:
            terms = encoding.terms_of("context", given)
            terms = encoding.with_intercept(terms) if self.intercept else terms
        if actions is None:
            return columns.of_context(terms)
        if not isinstance(given, dict) and (vectors := self._vectors(actions)) is not None:
            return columns.by_position(vectors, terms)
        return columns.by_name([*map(encoding.action_terms, actions)], terms)

    def _vectors(self, actions: Sequence[Any]) -> FloatArray | None:
        return encoding.vectors_of(actions)

    def __getstate__(self) -> dict[str, Any]:
        columns = list(self._columns.pairs)
        return pack(self, self._PRIVATE, columns=columns, pending=self._pending, shown=self._shown)

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(self, state)
        self._columns = encoding.Columns(self.policy.n_features, state["columns"])
        self._pending, self._shown = state["pending"], state["shown"]
