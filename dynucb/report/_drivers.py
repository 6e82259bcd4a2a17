"""What drives an arm: the columns that move its expected reward most, over recent visits."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from dynucb.journal import Entry, learner_of
from dynucb.notices import shortened
from dynucb.policies import Bandit, Recommender, engine_of
from dynucb.validation import Id

_VALUES, _VISITS = 2000, 200  # the most that are explained, for one arm
_SHOWN, _LEAST_SHARE = 3, 0.15  # columns, and the share of the largest part that each must have


def drivers_of(policy: Any, arm: Id, recent: Sequence[Entry], least: float) -> str:
    """In words, with each column's part, if that is above `least`."""
    parts = defaultdict[str, list[tuple[Any, float]]](list)
    try:
        for name, value, part in _parts(policy, arm, recent):
            parts[name].append((value, part))
    except (TypeError, ValueError):
        return "Not in the present policy"
    found = sorted((_described(name, pairs) for name, pairs in parts.items()), reverse=True)
    least = max(least, _LEAST_SHARE * found[0][0]) if found else least
    return "; ".join(text for size, text in found[:_SHOWN] if size > least) or "None stands out"


def _parts(policy: Any, arm: Id, recent: Sequence[Entry]) -> Iterator[tuple[str, Any, float]]:
    """A column, its value if that is known, and its part, for each of some visits."""
    learner, latest = learner_of(policy), reversed(recent)
    if isinstance(learner, Bandit):
        for entry in _some(latest):
            for name, part in learner.explain(entry.context, arm).items():
                yield name, entry.context[name], part
    elif isinstance(learner, Recommender):
        for entry in _some(latest):
            for name, part in learner.explain(entry.user, arm, entry.context).items():
                if name != "(baseline)":
                    value = entry.context.get(name.removesuffix(" (context)"))
                    yield "the item itself" if name == "(item)" else name, value, part
    else:
        names, per = policy.feature_names, engine_of(learner).per
        for entry in _some(e for e in latest if e.arms and (per == "arm" or arm in e.arms)):
            x = entry.chosen_features(entry.arms.index(arm) if arm in entry.arms else 0)
            weights = learner.weights(entry.user, arm if per == "arm" else None)
            for j, (value, weight) in enumerate(zip(x.tolist(), weights.tolist(), strict=True)):
                yield names[j] if names else f"feature {j}", value, value * weight


def _some(visits: Iterable[Entry]) -> Iterator[Entry]:
    """Explaining a visit takes time as the square of its columns."""
    total = 0
    for entry in itertools.islice(visits, _VISITS):
        yield entry
        if (total := total + len(entry.context)) > _VALUES:
            return


def _described(name: str, pairs: list[tuple[Any, float]]) -> tuple[float, str]:
    name, (values, parts) = shortened(name, 40), zip(*pairs, strict=True)
    size, mean = float(np.abs(parts).mean()), float(np.mean(parts))
    numbers = np.array([p for p in pairs if isinstance(p[0], int | float) and abs(p[0]) < 2**53])
    if len(numbers) > len(pairs) / 2 and np.ptp(numbers, axis=0).all():
        xs, ys = numbers.T
        slope = np.corrcoef(xs.argsort().argsort(), ys)[0, 1]
        words = "is near {:.3g}" if abs(slope) < 0.7 else "is high" if slope > 0 else "is low"
        spread = float(np.abs(ys - ys.mean()).mean())
        return spread, f"{name} {words.format(xs[ys.argmax()])} (±{spread:.2g})"
    by_value = defaultdict[str, list[float]](list)
    for value, part in zip(values, parts, strict=True):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str):
                by_value[each].append(part)
    if common := {v: float(np.mean(p)) for v, p in by_value.items() if 2 < len(p) < len(pairs)}:
        best = max(common, key=common.__getitem__)
        return size, f"{name} = {shortened(best, 30)} ({common[best]:+.2g})"
    return size, f"{name} ({mean:+.2g})" if abs(mean) > size / 2 else f"{name} (±{size:.2g})"
