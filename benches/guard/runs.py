"""One run of asv, on one tree.

Every tree is measured by this checkout's suite and this interpreter, so only the package differs.
"""

import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benches.guard.trees import ROOT

BENCHES = ROOT / "benches"


class Reading(NamedTuple):
    value: float | None  # None if the benchmark raised
    unit: str


def asv(*arguments: str, tree: Path = ROOT, quiet: bool = False) -> tuple[int, str]:
    """The exit code and, if `quiet`, the output. Each tree has its own kernel cache, inside it."""
    variables = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    variables |= dict.fromkeys(["PYTHONPATH", "ASV_PYTHONPATH", "BENCH_TREE"], str(tree))
    finished = subprocess.run(
        [sys.executable, "-P", "-m", "asv", *arguments],
        cwd=BENCHES,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if quiet else None,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return finished.returncode, finished.stdout or ""


def run_arguments(patterns: Iterable[str]) -> list[str]:
    return ["run", "--python=same", "--show-stderr", *(f"--bench={p}" for p in patterns)]


def measure(tree: Path, patterns: Iterable[str], *flags: str) -> tuple[dict[str, Reading], str]:
    """A reading of each benchmark that matches, and asv's output. The history is left alone."""
    with tempfile.TemporaryDirectory() as scratch:
        results, config = Path(scratch, "results"), Path(scratch, "asv.conf.json")
        settings = json.loads((BENCHES / config.name).read_text())
        paths = {"repo": ROOT, "benchmark_dir": BENCHES / "suite", "results_dir": results}
        config.write_text(json.dumps(settings | paths, default=str))
        saving = f"--config={config}", "--set-commit-hash=HEAD", "--record-samples"
        _, output = asv(*run_arguments(patterns), *saving, *flags, tree=tree, quiet=True)
        if not (readings := read_results(results)):
            raise ValueError(f"asv measured nothing:\n{output}")
        return readings, output


def read_results(folder: Path) -> dict[str, Reading]:
    """A time is the least of its samples, since noise only adds."""
    readings = {}
    for file in folder.glob("*/*-*.json"):
        saved, listed = (json.loads(f.read_text()) for f in (file, folder / "benchmarks.json"))
        for name, cells in saved["results"].items():
            row = dict(zip(saved["result_columns"], cells, strict=False))
            for i, case in enumerate(itertools.product(*row["params"])):
                value = row["result"][i] if row["result"] else None
                samples = row["samples"][i] if row.get("samples") else None
                if value is None or not math.isnan(value):  # NaN marks a case that was not chosen.
                    label = f"{name}({', '.join(case)})" if case else name
                    readings[label] = Reading(min(samples or [value]), listed[name]["unit"])
    return readings
