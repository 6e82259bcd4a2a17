"""What the benchmark asks of a library."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from benches.peers.workloads import Log, Workload

Mode = Literal["round", "batch", "fit"]
Picks = Sequence[int] | np.ndarray
Rewards = list[list[float]]

MODES: tuple[Mode, ...] = "round", "batch", "fit"


class Contender:
    """One library on one workload, with alpha and ridge at 1 and no intercept.

    The methods named `convert_` run before the clock starts. `fit`, `play` and `choose` are timed.
    """

    name: ClassVar[str]
    #: The distribution whose version is reported.
    package: ClassVar[str]
    is_peer: ClassVar[bool] = True
    is_linucb: ClassVar[bool] = True
    #: Whether it must show that it learns. Only a second entry of ours need not.
    is_checked: ClassVar[bool] = True
    #: Anything else that a reader of the tables should know.
    remark: ClassVar[str] = ""
    #: For each mode, the names of the workloads that it enters.
    enters: ClassVar[dict[Mode, str]] = dict.fromkeys(MODES, "abc")
    #: Those for which the library has no such mode, so that the contender builds one.
    workarounds: ClassVar[dict[Mode, str]] = {}

    def __init__(self, workload: Workload) -> None:
        self.workload, self.arms = workload, list(range(workload.n_arms))

    def convert_log(self, log: Log) -> Any:
        return log

    def convert_rounds(self, features: np.ndarray) -> Any:
        return list(features)

    def convert_batch(self, features: np.ndarray) -> Any:
        return features

    def fit(self, log: Any) -> None:
        """Make a new model, and teach it the log. This comes before `play` or `choose`."""
        raise NotImplementedError

    def play(self, rounds: Any, rewards: Rewards) -> Picks:
        """In each round t, pick a candidate and then learn that it paid `rewards[t][pick]`."""
        raise NotImplementedError

    def choose(self, batch: Any) -> Picks:
        """Pick a candidate for each offer of the batch, and learn nothing."""
        raise NotImplementedError

    def rows_by_model(self, arms: np.ndarray) -> list[np.ndarray | slice]:
        """Each model's rows of a log, for the contenders that must group them themselves."""
        if self.workload.is_shared:
            return [slice(None)]
        order = arms.astype(np.uint8).argsort(kind="stable")  # Bytes get a radix sort.
        return np.split(order, np.bincount(arms, minlength=len(self.arms)).cumsum()[:-1])
