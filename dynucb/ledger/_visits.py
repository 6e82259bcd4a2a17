"""Ask each kind of policy for a choice with its own arguments, and note what it was asked."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from dynucb.features import as_row, read_features
from dynucb.journal import Visit, to_json
from dynucb.logs import EncodedPolicy, text_of
from dynucb.policies import Bandit, Recommender, engine_of, offered_items
from dynucb.validation import Id, as_id, as_ids

MOST_ARMS, MOST_ITEMS = 1000, 200  # that are listed: of an offer, and of a whole catalogue
MOST_NUMBERS = 4096  # of a table of candidates that is kept

Made: TypeAlias = tuple[Any, Visit]


def _kept(arms: Any) -> Any:
    """An iterator could not be read twice."""
    return list(arms) if hasattr(arms, "__next__") else arms


def _user_in(context: Mapping[Any, Any]) -> str | None:
    """The first of "user" and "user_id" that is an id. A dict about her may have an "id"."""
    for key in "user", "user_id":
        if (value := context.get(key)) is None:
            continue
        try:
            if text := text_of(value):
                return text
        except TypeError:  # It is no single value.
            if isinstance(value, Mapping) and (inner := _user_in({key: value.get("id")})):
                return inner
    return None


class Caller:
    """For a policy that takes a matrix."""

    def __init__(self, policy: Any) -> None:
        self._policy, self._last, self._last_text = policy, list[Id](), "[]"

    def select(self, features: Any, user: Any = None, arms: Any = None) -> Made:
        decision = self._policy.select(features, user, arms := _kept(arms))
        return decision, self._visit(features, decision.user, arms)

    def rank(self, features: Any, k: int, user: Any = None, arms: Any = None) -> Made:
        slate = self._policy.rank(features, k, user, arms := _kept(arms))
        return slate, self._visit(features, slate.user, arms)

    def recommend(self, *arguments: Any, **keywords: Any) -> Made:
        name = type(self._policy).__name__
        raise TypeError(f"a {name} has no catalogue to recommend from. Call select or rank.")

    def name_of(self, user: Any) -> Id:
        """The id under which the log knows a user."""
        return as_id("user", user)

    def _offer(self, arms: list[Id] | int) -> str:
        """Most decisions have the same one as the last."""
        if isinstance(arms, int) or len(arms) > MOST_ARMS:
            return to_json(arms if isinstance(arms, int) else len(arms))
        if arms != self._last:
            self._last, self._last_text = list(arms), to_json(arms)
        return self._last_text

    def _eligible(self, arms: Any) -> list[Id]:
        known: Any = engine_of(self._policy).all_arms() if arms is None else as_ids("arms", arms)
        return known if type(known) is list else list(known)

    def _visit(self, features: Any, user: Id | None, arms: Any) -> Visit:
        engine = engine_of(self._policy)
        table, columns = read_features(features, engine.columns)
        if arms is not None or engine.per == "arm":
            offer = self._offer(self._eligible(arms))
        else:
            offer = self._offer(len(table) if len(table) > MOST_ARMS else list(range(len(table))))
        if table.ndim == 1:
            row = table.tolist()
            context = dict(zip(columns, row, strict=True)) if columns else {"features": row}
            return Visit(user, context, offer)
        is_kept = table.size <= MOST_NUMBERS and len(table) <= MOST_ARMS
        return Visit(user, None, offer, table if is_kept else None)


class _BanditCaller(Caller):
    """A bandit has no users, so `user` is for the log alone."""

    def select(self, context: Any = None, arms: Any = None, *, user: Any = None) -> Made:  # type: ignore[override]
        visit = self._before(context, user, arms := _kept(arms))
        return self._policy.select(context, arms), visit

    def rank(self, context: Any, k: int, arms: Any = None, *, user: Any = None) -> Made:  # type: ignore[override]
        visit = self._before(context, user, arms := _kept(arms))
        return self._policy.rank(context, k, arms), visit

    def name_of(self, user: Any) -> Id:
        """As in any of its columns, 7 and "7" are the same."""
        return str(as_id("user", user))

    def _before(self, context: Any, user: Any, arms: Any) -> Visit:
        row = context if type(context) is dict else as_row("context", context)
        user = _user_in(row) if user is None else self.name_of(user)
        return Visit(user, row, self._offer(self._eligible(arms)))


class _EncodedCaller(Caller):
    def select(self, row: Any = None, user: Any = None, arms: Any = None) -> Made:
        return super().select(row, user, arms)

    def rank(self, row: Any, k: int, user: Any = None, arms: Any = None) -> Made:
        return super().rank(row, k, user, arms)

    def name_of(self, user: Any) -> Id:
        return text_of(as_id("user", user))

    def _visit(self, row: Any, user: Id | None, arms: Any) -> Visit:
        offer = self._policy.arms if arms is None else list(map(text_of, as_ids("arms", arms)))
        return Visit(user, as_row("row", row), self._offer(offer))


class _RecommenderCaller(Caller):
    def select(self, *arguments: Any, **keywords: Any) -> Made:
        raise TypeError("a Recommender chooses by recommend. For one item, pass k=1.")

    rank = select

    def recommend(
        self,
        user: Any = None,
        k: int = 10,
        *,
        context: Any = None,
        among: Any = None,
        exclude: Any = None,
        where: Any = None,
    ) -> Made:
        limits = {"among": _kept(among), "exclude": _kept(exclude), "where": where}
        slate = self._policy.recommend(user, k, context=context, **limits)
        offer = offered_items(self._policy, MOST_ITEMS if among is None else MOST_ARMS, **limits)
        return slate, Visit(
            slate.user, None if context is None else as_row("context", context), self._offer(offer)
        )


def caller_for(policy: Any) -> Caller:
    kinds = {Bandit: _BanditCaller, Recommender: _RecommenderCaller, EncodedPolicy: _EncodedCaller}
    return next((c for kind, c in kinds.items() if isinstance(policy, kind)), Caller)(policy)
