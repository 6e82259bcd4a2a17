"""Fast, exact contextual bandits.

>>> import dynucb
>>> policy = dynucb.DynUCB(n_features=2, n_clusters=4, seed=0)
>>> decision = policy.select([[1.0, 0.0], [0.0, 0.5]], user="alice", arms=["news", "sport"])
>>> policy.update(decision, reward=1.0)

The public names are those in `__all__`, here and in `dynucb.datasets`, `dynucb.distributed`,
`dynucb.plot` and the modules of `dynucb.compat`.
"""

import importlib
from typing import TYPE_CHECKING

from dynucb._loading import load
from dynucb._moved import forward_old_modules as _forward_old_modules
from dynucb.decisions._decisions import Decision, Decisions, Prediction, Slate
from dynucb.engine._cache_folders import install_locator as _install_locator
from dynucb.evaluation._estimators import Estimate
from dynucb.evaluation._evaluate import evaluate
from dynucb.evaluation._evaluation import Evaluation
from dynucb.explorers._explorers import (
    EpsilonDecreasing,
    EpsilonGreedy,
    Explorer,
    ExponentiatedGradient,
    SquareCB,
    Thompson,
)
from dynucb.logs._encoded import EncodedPolicy
from dynucb.logs._fit import fit
from dynucb.policies._auto import AutoUCB
from dynucb.policies._club import CLUB
from dynucb.policies._dynucb import DynUCB
from dynucb.policies._hierarchical import HierarchicalUCB
from dynucb.policies._linucb import GradientLinUCB, LinUCB
from dynucb.policies._logistic import LogisticUCB
from dynucb.policies._policy import Policy
from dynucb.simulation._compare import compare
from dynucb.simulation._comparison import Comparison, Outcome
from dynucb.simulation._rounds import Rounds
from dynucb.simulation._simulate import Result, simulate

if TYPE_CHECKING:
    from dynucb import datasets
    from dynucb import distributed as distributed
    from dynucb import plot as plot
else:

    def __getattr__(name: str) -> object:
        if name in ("datasets", "distributed", "plot"):  # A service starts sooner without them.
            return importlib.import_module(f"dynucb.{name}")
        raise AttributeError(f"module 'dynucb' has no attribute {name!r}")


_install_locator()
_forward_old_modules()

__version__ = "0.1.0"
__all__ = [
    "CLUB",
    "AutoUCB",
    "Comparison",
    "Decision",
    "Decisions",
    "DynUCB",
    "EncodedPolicy",
    "EpsilonDecreasing",
    "EpsilonGreedy",
    "Estimate",
    "Evaluation",
    "Explorer",
    "ExponentiatedGradient",
    "GradientLinUCB",
    "HierarchicalUCB",
    "LinUCB",
    "LogisticUCB",
    "Outcome",
    "Policy",
    "Prediction",
    "Result",
    "Rounds",
    "Slate",
    "SquareCB",
    "Thompson",
    "compare",
    "datasets",
    "evaluate",
    "fit",
    "load",
    "simulate",
]
