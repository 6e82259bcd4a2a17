"""The command `dynucb`. Its commands and flags are public, and the modules here are not."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from dynucb import __version__
from dynucb.cli._arguments import count, path
from dynucb.cli._demo import demo
from dynucb.cli._experiments import EXPERIMENTS
from dynucb.cli._info import info
from dynucb.cli._log_flags import add_evaluate_flags, add_fit_flags, add_inspect_flags
from dynucb.cli._report import add_report_flags
from dynucb.cli._reproduce import reproduce
from dynucb.cli._terminal import notice
from dynucb.cli._warmup import warmup

MAX_ROUNDS, MAX_SEEDS, MAX_THREADS = 10_000_000, 10_000, 1024


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit code is 0, 1 for a failure, 2 for wrong use, or 130 for Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII stream lacks ± and users' own letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    try:
        options.pop("command", parser.print_help)(**options)
    except (ImportError, OSError, ValueError) as error:
        notice(f"dynucb: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "dynucb", description="Fast, exact contextual bandits.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"dynucb {__version__}")
    commands = parser.add_subparsers(title="commands")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    command = add_command("demo", "Watch a Bandit learn from raw rows. It needs no download.")
    command.set_defaults(command=demo)
    command.add_argument(
        "--papers", action="store_true", help="compare the papers' policies instead"
    )

    add_evaluate_flags(add_command("evaluate", "Estimate what policies would earn, from a log."))
    add_fit_flags(add_command("fit", "Learn a policy from a log, and save it for serving."))
    add_inspect_flags(add_command("inspect", "Show a saved policy's settings, users and clusters."))
    add_report_flags(add_command("report", "Write a page on how a ledger's policy is doing."))

    command = add_command("warmup", "Compile every kernel into the cache, as for an image.")
    command.set_defaults(command=warmup)

    command = add_command("info", "Show versions, the instruction set and the kernel cache.")
    command.set_defaults(command=info)
    command.add_argument(
        "--json", dest="as_json", action="store_true", help="print JSON, and nothing else"
    )

    command = add_command("reproduce", "Run the papers' experiments, and write CSV and figures.")
    command.set_defaults(command=reproduce)
    command.add_argument(
        "experiment",
        nargs="?",
        default="all",
        type=str.lower,
        choices=[*EXPERIMENTS, "all"],
        help="lastfm and delicious are the DynUCB paper's; clicks and shuttle stand in for the "
        "Gradient-LinUCB paper's. all, the default, runs the first three.",
    )
    command.add_argument(
        "--data",
        metavar="PATH",
        type=path,
        help="the data set's folder or zip, or the folder that holds them. Without it, LastFM and "
        "Delicious are downloaded once.",
    )
    command.add_argument(
        "--out",
        metavar="FOLDER",
        type=path,
        default=Path("results"),
        help="where to write (default: results). Figures need the extra, plot.",
    )
    command.add_argument(
        "--seeds",
        metavar="N",
        type=lambda text: count(text, MAX_SEEDS),
        help="runs of each policy (default: 10, or 20 for clicks and shuttle)",
    )
    command.add_argument(
        "--rounds",
        metavar="N",
        type=lambda text: count(text, MAX_ROUNDS),
        help="rounds in a run (default: 50000, or 10000 for clicks and shuttle)",
    )
    command.add_argument(
        "--jobs",
        metavar="N",
        type=_threads,
        default=-1,
        help="threads (default: one for each core)",
    )
    return parser


def _threads(text: str) -> int:
    return -1 if text == "-1" else count(text, MAX_THREADS)
