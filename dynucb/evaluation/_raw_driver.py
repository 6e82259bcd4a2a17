"""How a `Bandit` or a `Recommender` is shown the rows of a log."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.decisions import Decision
from dynucb.evaluation._drivers import Driver
from dynucb.logs import RawDesign, Rows, records_of
from dynucb.policies import Bandit, Recommender, overrides, provides
from dynucb.validation import FloatArray, Id


class Raw(Driver):
    """The design's arms begin with the log's `n_arms`."""

    def __init__(
        self, design: RawDesign, n_arms: int, known: NDArray[np.bool_] | None = None
    ) -> None:
        super().__init__(design.arms[:n_arms], known)
        self._design, self._numbers = design, {arm: i for i, arm in enumerate(self._ids)}

    def start(self, template: Any, seed: int) -> Any:
        return self._design.start(template, seed)

    def needs_draws(self, policy: Any, rows: Rows) -> bool:
        has_chances = isinstance(policy, Bandit) and provides(policy, "probabilities")
        return super().needs_draws(policy, rows) or not has_chances

    def chances(self, policy: Any, rows: Rows, draws: bool) -> FloatArray:
        chances, offered = np.zeros((len(rows), len(self._ids))), self.on_offer(rows)
        if draws:
            chosen = [self._numbers[decision.arm] for decision in self._choices(policy, rows)]
            chances[np.arange(len(rows)), chosen] = 1.0
        elif (offered == offered[0]).all() and not overrides(policy, "probabilities"):
            contexts = rows.values or [None] * len(rows)
            chances[:, offered[0]] = policy.probabilities_many(contexts, self._among(offered[0]))
        else:
            for i, context in enumerate(records_of(rows.values, len(rows))):
                chances[i, offered[i]] = policy.probabilities(context, self._among(offered[i]))
        return chances

    def learn(self, policy: Any, rows: Rows) -> None:
        """A subclass's own `update` gets each of the logger's choices as a decision."""
        if not overrides(policy, "update"):
            self._design.learn(policy, rows)
            return
        asked = zip(records_of(rows.values, len(rows)), self._design.users(rows), strict=True)
        for i, (context, user) in enumerate(asked):
            only = [self._ids[rows.arms[i]]]
            if isinstance(policy, Bandit):
                decision = Bandit.select(policy, context, only)
            else:
                decision = Recommender.recommend(policy, user, 1, context=context, among=only)[0]
            policy.update(decision, rows.rewards.item(i))

    def replay(self, policy: Any, rows: Rows) -> NDArray[np.bool_]:
        matched = np.zeros(len(rows), np.bool_)
        for i, decision in enumerate(self._choices(policy, rows)):
            if decision.arm == self._ids[rows.arms[i]]:
                matched[i] = True
                policy.update(decision, rows.rewards.item(i))
        return matched

    def _choices(self, policy: Any, rows: Rows) -> Iterator[Decision]:
        """Row by row, what it puts in the logged place."""
        offered, users = self.on_offer(rows), self._design.users(rows)
        is_bandit, is_whole = isinstance(policy, Bandit), np.asarray(offered.all(axis=1))
        # Listing a long catalogue for each row would cost more than choosing from it.
        is_same = not is_bandit and set(policy.items) == set(self._ids)
        everything = None if is_same else self._ids
        for i, context in enumerate(records_of(rows.values, len(rows))):
            arms, slot = everything if is_whole[i] else self._among(offered[i]), rows.slots.item(i)
            if not is_bandit:
                decision = policy.recommend(users[i], slot + 1, context=context, among=arms)[slot]
            elif slot and provides(policy, "rank"):
                decision = policy.rank(context, slot + 1, arms)[slot]
            else:
                for _ in range(slot + 1):
                    decision = policy.select(context, arms)
                    arms = [arm for arm in arms or () if arm != decision.arm] if slot else arms
            yield decision

    def _among(self, offered: NDArray[np.bool_]) -> list[Id]:
        return [self._ids[arm] for arm in np.flatnonzero(offered).tolist()]
