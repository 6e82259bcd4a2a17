"""The checkout against an earlier commit, in rounds that take turns."""

import itertools
import re
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from asv.util import human_value

from benches.guard.runs import measure
from benches.guard.trees import ROOT, export, git, snapshot
from benches.guard.verdicts import Trial


def compare(base: str, patterns: list[str]) -> bool:
    """Whether nothing is worse than at `base`."""
    print("Comparing the checkout with", git(ROOT, "log", "-1", "--format=%h, %s", base))
    with tempfile.TemporaryDirectory() as scratch:
        old, new = export(ROOT, base, Path(scratch, "old")), snapshot(ROOT, Path(scratch, "new"))
        print("Compiling both, in a run that does not count", flush=True)
        with ThreadPoolExecutor() as pool:
            _, (readings, output) = pool.map(lambda t: measure(t, patterns, "--quick"), (old, new))
        if broken := [name for name, reading in readings.items() if reading.value is None]:
            print(output, "These raise in the checkout:", *broken, sep="\n")
            return False
        trials = {name: Trial(reading.unit) for name, reading in sorted(readings.items())}
        _play(trials, old, new)
    return report(trials)


def _play(trials: dict[str, Trial], old: Path, new: Path) -> None:
    for number in itertools.count(1):
        if not (undecided := [name for name, trial in trials.items() if trial.verdict is None]):
            return
        print(f"Round {number}: {len(undecided)} of {len(trials)} benchmarks", flush=True)
        # A module at a time, so that the two halves of a pair are seconds apart, and not minutes.
        for _, group in itertools.groupby(undecided, lambda name: name.partition(".")[0]):
            names = list(group)
            patterns = [f"^{re.escape(name)}$" for name in names]
            order = (old, new) if number % 2 else (new, old)
            readings = {tree: measure(tree, patterns)[0] for tree in order}
            for name in names:
                trials[name].before.append(readings[old][name].value)
                trials[name].after.append(readings[new][name].value)


def report(trials: dict[str, Trial]) -> bool:
    """Print the medians of the rounds, and say whether all passed."""
    print(f"\n{'':7}{'Before':>9}{'After':>9}{'Ratio':>7}{'Rounds':>7}  Benchmark")
    for name, trial in trials.items():
        before, after = (_median(values, trial.unit) for values in (trial.before, trial.after))
        ratios = [b / a for a, b in zip(trial.before, trial.after, strict=True) if a and b]
        ratio = f"{statistics.median(ratios):.2f}" if ratios else "-"
        print(f"{trial.verdict:7}{before:>9}{after:>9}{ratio:>7}{len(trial.after):>7}  {name}")
    failed = [name for name, trial in trials.items() if trial.verdict in ("worse", "broken")]
    print(f"\n{len(failed)} of {len(trials)} benchmarks regressed.", *failed, sep="\n")
    return not failed


def _median(values: list[float | None], unit: str) -> str:
    if None in values:
        return "raised"
    median = statistics.median(values)
    return f"{median:.4f}" if unit == "regret" else human_value(median, unit)
