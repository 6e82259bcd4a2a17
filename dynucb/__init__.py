"""Fast, exact contextual bandits.

>>> import dynucb
>>> policy = dynucb.DynUCB(n_features=2, n_clusters=4, seed=0)
>>> decision = policy.select([[1.0, 0.0], [0.0, 0.5]], user="alice", arms=["news", "sport"])
>>> policy.update(decision, reward=1.0)

The public names are those in `__all__`, here and in `dynucb.datasets`, `dynucb.distributed`,
`dynucb.plot`, `dynucb.testing` and the modules of `dynucb.compat`.
"""

import dis
import importlib.machinery
import importlib.util
import sys
from pathlib import Path as _Path
from typing import TYPE_CHECKING

# Where Git makes no symlinks, as is usual on Windows, the link to the kernels is a text file.
if _Path(__file__).with_name("kernels").is_file():
    _root = str(_Path(__file__).parents[1])
    _spec = importlib.machinery.PathFinder.find_spec("dynucb.kernels", [_root])
    if not (_spec and _spec.loader):
        raise ImportError(
            f"dynucb/kernels in {_root} stands for a link to kernels/, which is not there. "
            "Copy both folders, or install with pip from a whole clone."
        )
    globals()["kernels"] = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])

from dynucb._loading import load
from dynucb._moved import forward_old_modules as _forward_old_modules
from dynucb.decisions import Decision, Decisions, Interval, Prediction, Slate
from dynucb.engine import install_locator as _install_locator
from dynucb.evaluation import Estimate, Evaluation, evaluate
from dynucb.explorers import (
    EpsilonDecreasing,
    EpsilonGreedy,
    Explorer,
    ExponentiatedGradient,
    SquareCB,
    Thompson,
)
from dynucb.ledger import Ledger
from dynucb.logs import EncodedPolicy, fit
from dynucb.policies import (
    CLUB,
    AutoUCB,
    Bandit,
    DynUCB,
    GOBLin,
    GradientLinUCB,
    HierarchicalUCB,
    LinUCB,
    LogisticUCB,
    Policy,
    Popularity,
    Recommender,
    Uniform,
)
from dynucb.simulation import Comparison, Outcome, Result, Rounds, compare, simulate

if TYPE_CHECKING:
    from dynucb import datasets
    from dynucb import distributed as distributed
    from dynucb import plot as plot
    from dynucb import testing as testing
else:

    def __getattr__(name: str) -> object:
        # A service starts sooner without these.
        if name not in ("datasets", "distributed", "plot", "testing"):
            raise AttributeError(f"module 'dynucb' has no attribute {name!r}")
        try:
            return importlib.import_module(f"dynucb.{name}")
        except ImportError as error:  # An extra is missing, which `hasattr` must survive.
            caller = sys._getframe(1)
            if dis.opname[caller.f_code.co_code[caller.f_lasti]].startswith("LOAD_"):
                raise  # Programs that write `dynucb.plot` catch this, and no error can be both.
            raise AttributeError(str(error)) from error


_install_locator()
_forward_old_modules()

__version__ = "0.1.0"
__all__ = [
    "CLUB",
    "AutoUCB",
    "Bandit",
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
    "GOBLin",
    "GradientLinUCB",
    "HierarchicalUCB",
    "Interval",
    "Ledger",
    "LinUCB",
    "LogisticUCB",
    "Outcome",
    "Policy",
    "Popularity",
    "Prediction",
    "Recommender",
    "Result",
    "Rounds",
    "Slate",
    "SquareCB",
    "Thompson",
    "Uniform",
    "compare",
    "datasets",
    "evaluate",
    "fit",
    "load",
    "simulate",
]
