"""Vowpal Wabbit's epsilon-greedy over gradient descent, on examples that are already parsed.

Parsing is left off the clock, and each example serves both `predict` and `learn`. On a it is
`--cb_explore_adf`, and on b and c `--cb_explore`, whose default reduction is faster than a
regressor for each arm. Features have names: under bare numbers that reduction barely learns.

A fit reads its binary cache of the log, on a second thread that no other contender has. It has
batches only from file to file, so it enters none.
"""

from bisect import bisect
from itertools import accumulate
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
from vowpalwabbit import Workspace

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log, Workload


class VowpalWabbit(Contender):
    name, package = "Vowpal Wabbit", "vowpalwabbit"
    is_linucb = False
    enters: ClassVar = {"round": "abc", "fit": "abc"}

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self.random = Random(0)
        self.line = "| " + " ".join(f"x{i}:%.6f" for i in range(workload.dim))
        reduction = "--cb_explore_adf" if workload.is_shared else f"--cb_explore {workload.n_arms}"
        self.options = f"{reduction} --noconstant --quiet -b 16".split()

    def convert_log(self, log: Log) -> TemporaryDirectory[str]:
        folder, chance = TemporaryDirectory(), 1 / self.workload.n_models
        end = "\n\n" if self.workload.is_shared else "\n"
        with Path(folder.name, "log").open("w") as file:
            for line, arm, reward in zip(self._lines(log.features), *log[1:], strict=True):
                file.write(f"{arm + 1}:{-reward:.6f}:{chance} {line}{end}")
        self._read(folder).finish()  # This writes the cache.
        Path(folder.name, "log").write_text("")  # Now a fit can learn from nothing else.
        return folder

    def convert_rounds(self, features: np.ndarray) -> list[Any]:
        offers = map(self._lines, features) if self.workload.is_shared else self._lines(features)
        return list(map(self.workspace.parse, offers))

    def fit(self, log: TemporaryDirectory[str]) -> None:
        self.workspace = self._read(log)

    def play(self, rounds: list[Any], rewards: Rewards) -> Picks:
        workspace, is_shared, picks = self.workspace, self.workload.is_shared, []
        draw, last, kind = self.random.random, len(self.arms) - 1, workspace.get_prediction_type()
        for example, paid in zip(rounds, rewards, strict=True):
            chances = workspace.predict(example, kind)
            pick = bisect(list(accumulate(chances)), draw(), hi=last)
            labelled = example[pick] if is_shared else example
            labelled.set_label_string(f"{pick + 1}:{-paid[pick]:.4f}:{chances[pick]:.4f}")
            labelled.set_test_only(False)  # Or, having been parsed without a label, it is skipped.
            workspace.learn(example)
            workspace.finish_example(example)
            picks.append(pick)
        return picks

    def _lines(self, rows: np.ndarray) -> list[str]:
        return [self.line % tuple(row) for row in rows.tolist()]

    def _read(self, folder: TemporaryDirectory[str]) -> Workspace:
        log = str(Path(folder.name, "log"))
        return Workspace(arg_list=[*self.options, "--data", log, "--cache_file", f"{log}.cache"])
