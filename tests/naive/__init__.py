"""Slow, obvious twins of the policies and explorers. They keep every row and solve afresh.

A twin draws nothing. It says what a policy may choose and how likely that is, and is then told
what was chosen.
"""

from tests.naive.effects import AutoUCBWithEffects
from tests.naive.exploration import Exploration, leaders, thompson_chances, thompson_orders
from tests.naive.goblin import GOBLin
from tests.naive.linear import CLUB, DynUCB, LinUCB
from tests.naive.logistic import LogisticUCB
from tests.naive.pooled import AutoUCB, HierarchicalUCB
from tests.naive.popularity import Popularity
from tests.naive.recommender import Recommender

__all__ = [
    "CLUB",
    "AutoUCB",
    "AutoUCBWithEffects",
    "DynUCB",
    "Exploration",
    "GOBLin",
    "HierarchicalUCB",
    "LinUCB",
    "LogisticUCB",
    "Popularity",
    "Recommender",
    "leaders",
    "thompson_chances",
    "thompson_orders",
]
