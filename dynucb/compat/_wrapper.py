"""What the wrappers share. Hosts speak of contexts and actions, and hand back no decision."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dynucb._arrays import FloatArray
from dynucb._checks import real_number
from dynucb._decisions import Decision, Slate
from dynucb._frames import read_features
from dynucb._ids import Id, as_id
from dynucb.compat import _encoding as encoding
from dynucb.compat._pickles import pack, unpack
from dynucb.policies._policy import Policy

#: Takes the host's context and some actions, and returns a row for each action.
Features: TypeAlias = Callable[[Any, Sequence[Any]], ArrayLike]
#: The key or the position of the user's id in a context, or a function that finds it.
User: TypeAlias = str | int | Callable[[Any], Any]
#: The features, the user and the arm of one candidate.
Candidate: TypeAlias = tuple[list[float], Id | None, Id | None]


class Offer(NamedTuple):
    """The arguments of `select`."""

    features: FloatArray
    user: Id | None
    arms: list[Id] | None

    def candidate(self, index: int) -> Candidate:
        row = self.features[index if len(self.features) > 1 else 0]
        return row.tolist(), self.user, self.arms[index] if self.arms else None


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
        if features is not None and intercept:
            raise ValueError("intercept has no effect with features=. Add the 1 in that function.")
        self.policy, self.features, self.user, self.intercept = policy, features, user, intercept
        names = policy.feature_names if policy._per == "arm" else None
        known = [(encoding.CONSTANT, name) for name in names or ()]
        self._columns = encoding.Columns(policy.n_features, known)
        self._pending: Decision | Slate | None = None
        self._shown: list[Candidate] = []

    def _select(self, context: Any, actions: Sequence[Any]) -> Decision:
        offer = self._offer(context, actions)
        decision = self.policy.select(*offer)
        self._pending, self._shown = decision, [offer.candidate(decision.index)]
        return decision

    def _rank(self, context: Any, actions: Sequence[Any], k: int) -> Slate:
        offer = self._offer(context, actions)
        slate = self.policy.rank(offer.features, k, offer.user, offer.arms)
        self._pending, self._shown = slate, [*map(offer.candidate, slate.indices.tolist())]
        return slate

    def _learn(self, context: Any, action: Any, reward: Any) -> None:
        """Reward the last choice if this is it, so that the explorer hears. Else learn a row."""
        policy, pending = self.policy, self._pending
        paid = real_number("reward", reward, policy._least_reward, policy._most_reward)
        offer = self._offer(context, [action])
        candidate = offer.candidate(0)
        if pending is None or candidate not in self._shown:
            users = None if offer.user is None else [offer.user]
            policy.learn(offer.features, [paid], users=users, arms=offer.arms)
            return
        if isinstance(pending, Slate):
            seen = np.arange(len(pending)) == self._shown.index(candidate)
            policy.update(pending, paid * seen, weight=seen)
        else:
            policy.update(pending, paid)
        self._pending, self._shown = None, []

    def _offer(self, context: Any, actions: Sequence[Any]) -> Offer:
        if actions is None or not len(actions):
            raise ValueError("there are no actions to choose from. dynucb needs a list of them.")
        arms = [*map(encoding.arm_id, actions)] if self.policy._per == "arm" else None
        given = encoding.entries(context)
        user = self._take_user(context, given)
        if self.features is None:
            factors = [encoding.ONE] if arms else [*map(self._action_terms, actions)]
            return Offer(self._columns.products(factors, self._context_terms(given)), user, arms)
        rows, _ = read_features(self.features(context, actions), self.policy.feature_names)
        table = np.atleast_2d(rows)
        if table.ndim != 2 or not (len(table) == len(actions) or (arms and len(table) == 1)):
            raise ValueError(
                f"features returned shape {rows.shape}, but it needs a row for each of the "
                f"{len(actions)} action(s) that it was given"
            )
        return Offer(table, user, arms)

    def _take_user(self, context: Any, given: Any) -> Id | None:
        """The user's id, which leaves `given` if it was there. With no context, all are user 0."""
        if context is None:
            return 0
        if self.user is None:
            if self.policy._per == "user":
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

    def _context_terms(self, given: encoding.Entries) -> encoding.Terms:
        """No context is a constant. But among sparse contexts, an empty one is all zeros."""
        if not given and (self.intercept or not self._columns.knows_contexts):
            return encoding.ONE
        terms = encoding.terms_of("context", given)
        return encoding.with_intercept(terms) if self.intercept else terms

    def _action_terms(self, action: Any) -> encoding.Terms:
        return encoding.action_terms(action)

    def __getstate__(self) -> dict[str, Any]:
        columns = list(self._columns.pairs)
        return pack(self, self._PRIVATE, columns=columns, pending=self._pending, shown=self._shown)

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(self, state)
        self._columns = encoding.Columns(self.policy.n_features, state["columns"])
        self._pending, self._shown = state["pending"], state["shown"]
