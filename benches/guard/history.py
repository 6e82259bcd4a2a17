"""The suite over main's commits, as asv's site of graphs."""

import sys
import tempfile
from pathlib import Path

from benches.guard.runs import BENCHES, asv, measure, run_arguments
from benches.guard.trees import ROOT, export, git


def publish(revisions: str, patterns: list[str]) -> bool:
    """Measure main's tip or a range of commits, add them to the earlier results, and draw all."""
    walk = "--first-parent" if ".." in revisions else "--no-walk"
    commits = git(ROOT, "rev-list", walk, revisions, "--").split()
    if not commits:
        raise ValueError(f"{revisions} holds no commits")
    for commit in commits:
        print("Measuring", git(ROOT, "log", "-1", "--format=%h, %s", commit), flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            tree = export(ROOT, commit, Path(scratch, "tree"))
            measure(tree, patterns, "--quick")  # Compiling would count as time, and as memory.
            # A benchmark that is newer than the commit may raise, which leaves a gap in its graph.
            asv(*run_arguments(patterns), f"--set-commit-hash={commit}", tree=tree)
    if asv("publish")[0]:
        return False
    print(f"To see it: {sys.executable} -m asv preview --config {BENCHES / 'asv.conf.json'}")
    return True
