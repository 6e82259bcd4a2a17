"""Copies of the package to measure, from a commit or from the files as they are now."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_SOURCES = "dynucb", "kernels"


def git(repo: Path, *arguments: str) -> str:
    finished = subprocess.run(["git", *arguments], cwd=repo, capture_output=True, text=True)
    if finished.returncode:
        raise ValueError(f"git {' '.join(arguments)} failed: {finished.stderr.strip()}")
    return finished.stdout.strip()


def base_commit(repo: Path, named: str | None = None) -> str:
    """What a developer means by "before": where her work left main, or else the commit before."""
    if named:
        return git(repo, "rev-parse", "--verify", f"{named}^{{commit}}")
    fork = git(repo, "merge-base", "main", "HEAD")
    is_edited = git(repo, "status", "--porcelain", "--", *_SOURCES)
    on_main = git(repo, "branch", "--show-current") == "main"
    return git(repo, "rev-parse", "HEAD^") if on_main and not is_edited else fork


def export(repo: Path, commit: str, tree: Path) -> Path:
    tree.mkdir()
    git(repo, "archive", "--output", str(tree / "sources.tar"), commit, *_SOURCES)
    subprocess.run(["tar", "-xf", "sources.tar"], cwd=tree, check=True)
    return tree


def snapshot(repo: Path, tree: Path) -> Path:
    """Uncommitted edits count, and those made while the suite runs do not."""
    for name in _SOURCES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(repo / name, tree / name, symlinks=True, ignore=ignore)
    return tree
