"""How the bonus for doubt grows with traffic, so that no item is given up for good.

Among many items a small bonus earns the most, since one that has had bad luck has others nearly as
good. Among few it does not. So each variance is multiplied by a boost of

    1 + GROWTH * max(log(rows / (ONSET * items^2)), 0)^2

where the rows are those of whoever has the doubt: a user, all users, or a feature of the contexts.
Her boost multiplies all of the width. The centre, the item's effect and each feature then stand for
much the same doubt, so of what their boosts add only the largest counts.
"""

import math

from dynucb.kernels.effects.contexts import ROWS, STATISTICS, Contexts, look_up, model_at
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, address, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.linalg.products import variance_of

GROWTH, ONSET = 6.0, 3.0
MOST_DOUBTS = 16  # features of one context: the first that have a boost


class Boosts(Struct):
    """Those of the visit in hand."""

    own: float  # for the user's offset
    shared: float  # for everybody's centre and the items' effects. It is at least `own`
    count: int  # features of the context
    models: Ints
    factors: Floats  # c^2 (boost - 1)


@inline
def boost_for(rows: float, items: int) -> float:
    ratio = rows / (ONSET * max(items, 1.0) ** 2)
    return 1.0 + GROWTH * math.log(ratio) ** 2 if ratio > 1.0 else 1.0


@routine
def boost_context(
    boosts: Boosts, contexts: Contexts, pairs: Floats, count: int, items: int
) -> None:
    for i in range(count):
        slot, value = look_up(contexts, pairs + 2 * i)
        if value and boosts.count < MOST_DOUBTS:
            boost = boost_for(contexts.statistics[STATISTICS * slot + ROWS], items)
            boosts.models[boosts.count] = address(model_at(contexts, slot))
            boosts.factors[boosts.count] = value * value * (boost - 1.0)
            boosts.count += boost > 1.0


@routine
def context_doubt(boosts: Boosts, x: Floats, work: Floats) -> float:
    """The context's boosted variance for these features, over noise^2."""
    most = 0.0
    for j in range(boosts.count):
        most = max(most, boosts.factors[j] * variance_of(view(Model, boosts.models[j]), x, work))
    return most
