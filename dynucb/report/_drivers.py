"""What drives an arm: the columns that move its expected reward most, over recent visits."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynucb.journal import Entry, learner_of
from dynucb.notices import shortened
from dynucb.policies import Bandit, Recommender, engine_of
from dynucb.validation import Id

_VALUES, _VISITS = 2000, 200  # the most that are explained, for one arm
_SHOWN, _LEAST_SHARE = 3, 0.15  # columns, and the share of the largest part that each must have
_FEWEST = 3  # visitors who must share a value for it to be named


class _Part(NamedTuple):
    value: Any  # of the column, if that is known
    size: float
    user: Id | None


def drivers_of(policy: Any, arm: Id, recent: Sequence[Entry], least: float) -> str:
    """In words, with each column's part, if that is above `least`."""
    parts = defaultdict[str, list[_Part]](list)
    try:
        for name, part in _parts(policy, arm, recent):
            parts[name].append(part)
    except (TypeError, ValueError):
        return "Not in the present policy"
    found = sorted((_described(name, own) for name, own in parts.items()), reverse=True)
    least = max(least, _LEAST_SHARE * found[0][0]) if found else least
    return "; ".join(text for size, text in found[:_SHOWN] if size > least) or "None stands out"


def _parts(policy: Any, arm: Id, recent: Sequence[Entry]) -> Iterator[tuple[str, _Part]]:
    """A column and its part, for each of some visits."""
    learner, latest = learner_of(policy), reversed(recent)
    if isinstance(learner, Bandit):
        for entry in _some(latest):
            for name, part in learner.explain(entry.context, arm).items():
                yield name, _Part(entry.context[name], part, entry.user)
    elif isinstance(learner, Recommender):
        for entry in _some(latest):
            for name, part in learner.explain(entry.user, arm, entry.context).items():
                if name != "(baseline)":
                    value = entry.context.get(name.removesuffix(" (context)"))
                    column = "the item itself" if name == "(item)" else name
                    yield column, _Part(value, part, entry.user)
    else:
        names, per = policy.feature_names, engine_of(learner).per
        for entry in _some(e for e in latest if e.arms and (per == "arm" or arm in e.arms)):
            x = entry.chosen_features(entry.arms.index(arm) if arm in entry.arms else 0)
            weights = learner.weights(entry.user, arm if per == "arm" else None)
            for j, (value, weight) in enumerate(zip(x.tolist(), weights.tolist(), strict=True)):
                column = names[j] if names else f"feature {j}"
                yield column, _Part(value, value * weight, entry.user)


def _some(visits: Iterable[Entry]) -> Iterator[Entry]:
    """Explaining a visit takes time as the square of its columns."""
    total = 0
    for entry in itertools.islice(visits, _VISITS):
        yield entry
        if (total := total + len(entry.context)) > _VALUES:
            return


def _is_common(parts: Iterable[_Part]) -> bool:
    """Otherwise their value, such as an id or an address, could tell of a user."""
    users = [part.user for part in parts]
    return len(set(users) - {None}) + users.count(None) >= _FEWEST


def _described(name: str, parts: list[_Part]) -> tuple[float, str]:
    name, sizes = shortened(name, 40), [part.size for part in parts]
    size, mean = float(np.abs(sizes).mean()), float(np.mean(sizes))
    if (
        np.mean([part.user is not None and str(part.value) == str(part.user) for part in parts])
        > 0.5
    ):
        return size, f"{name} (±{size:.2g})"
    numbers = np.array(
        [p[:2] for p in parts if isinstance(p[0], int | float) and abs(p[0]) < 2**53]
    )
    if len(numbers) > len(parts) / 2 and np.ptp(numbers, axis=0).all():
        xs, ys = numbers.T
        slope = np.corrcoef(xs.argsort().argsort(), ys)[0, 1]
        words = "is near {:.3g}" if abs(slope) < 0.7 else "is high" if slope > 0 else "is low"
        spread = float(np.abs(ys - ys.mean()).mean())
        return spread, f"{name} {words.format(xs[ys.argmax()])} (±{spread:.2g})"
    by_value = defaultdict[str, list[_Part]](list)
    for part in parts:
        for each in part.value if isinstance(part.value, list) else [part.value]:
            if isinstance(each, str):
                by_value[each].append(part)
    if common := {
        value: float(np.mean([part.size for part in own]))
        for value, own in by_value.items()
        if _is_common(own) and len(own) < len(parts)
    }:
        best = max(common, key=common.__getitem__)
        return size, f"{name} = {shortened(best, 30)} ({common[best]:+.2g})"
    return size, f"{name} ({mean:+.2g})" if abs(mean) > size / 2 else f"{name} (±{size:.2g})"
