"""The flags of fit, evaluate and inspect."""

from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dynucb.cli import _arguments
from dynucb.cli._evaluate import REWARD_MODELS, evaluate_command
from dynucb.cli._fit import fit_command
from dynucb.cli._inspect import inspect_command
from dynucb.logs import FORMATS, NAMES, names_its_columns

_NAMES = f"{', '.join(NAMES)}. Settings may follow, as in dynucb:n_clusters=4,alpha=0.3"
_EXITS = "The exit code is 0, also after warnings; 1 for bad input; and 2 for wrong use."


def add_fit_flags(command: ArgumentParser) -> None:
    command.set_defaults(command=partial(_run, command, fit_command))
    command.epilog = (
        "Example: dynucb fit log.csv --arm item --reward click --user visitor --features age city "
        f"--policy auto --out policy.npz. {_EXITS}"
    )
    command.add_argument(
        "--out",
        metavar="FILE",
        type=_arguments.path,
        required=True,
        help="where to save the policy, for dynucb.load",
    )
    command.add_argument(
        "--policy", metavar="NAME", default="linucb", help=f"{_NAMES} (default: linucb)"
    )
    _add_plot(command, "policy.png", "the weights, as inspect does")
    _add_log(command, is_fit=True)


def add_evaluate_flags(command: ArgumentParser) -> None:
    command.set_defaults(command=partial(_run, command, evaluate_command))
    command.epilog = (
        "Example: dynucb evaluate log.csv --arm item --reward click --propensity p --features age "
        f"city --policy uniform --policy linucb. {_EXITS}"
    )
    command.add_argument(
        "--policy",
        metavar="NAME",
        dest="policies",
        action="append",
        help=f"a file that fit saved, or uniform, {_NAMES}. For a model of your own, name a "
        "column of its arms as chosen:COL, or of its chances as chances:COL. Repeat the flag for "
        "each policy (default: uniform and linucb).",
    )
    command.add_argument(
        "--reward-model",
        choices=REWARD_MODELS,
        default="ridge",
        help="for the doubly robust estimate (default: ridge)",
    )
    _add_json(command)
    _add_plot(command, "evaluation.png", "the estimates")
    _add_log(command, is_fit=False)


def add_inspect_flags(command: ArgumentParser) -> None:
    command.set_defaults(command=inspect_command)
    command.epilog = _EXITS
    command.add_argument("file", metavar="FILE", type=_arguments.path, help="a saved policy")
    _add_json(command)
    _add_plot(command, "policy.png", "the weights that set the clusters or arms apart")


def _run(parser: ArgumentParser, command: Callable[..., None], **options: Any) -> None:
    """Which flags are required depends on the log."""
    if not names_its_columns(options["log"], options["format"]):
        needed = ["arm"] if options["rewards"] else ["arm", "reward"]
        if missing := [f"--{role}" for role in needed if options[role] is None]:
            other = "" if options["arm"] else " (or for a log of Vowpal Wabbit, --format)"
            parser.error(f"the following arguments are required: {', '.join(missing)}{other}")
    command(**options)


def _add_json(command: ArgumentParser) -> None:
    command.add_argument(
        "--json", dest="as_json", action="store_true", help="print JSON, and nothing else"
    )


def _add_plot(command: ArgumentParser, default: str, subject: str) -> None:
    command.add_argument(
        "--plot",
        metavar="FILE",
        nargs="?",
        type=_arguments.figure,
        const=Path(default),
        help=f"draw {subject}, as PNG, PDF or SVG (default: {default}). Needs the extra, plot.",
    )


def _add_log(command: ArgumentParser, is_fit: bool) -> None:
    command.add_argument(
        "log",
        metavar="LOG",
        nargs="+",
        help="files, folders or patterns, with a row for each arm that was shown: CSV, TSV, JSON, "
        "Parquet, Arrow, xlsx, or a log of Vowpal Wabbit",
    )
    command.add_argument(
        "--seed",
        metavar="N",
        type=lambda text: _arguments.count(text, 2**63, least=0),
        default=0,
        help="for all random draws (default: 0)",
    )
    group = command.add_argument_group("columns", "Letter case in their names does not matter.")
    without = "Rows are weighted by it." if is_fit else "Without it, that is estimated."
    for flag, meaning in [
        ("--arm", "what was shown. Required, but for a log of Vowpal Wabbit."),
        ("--reward", "what it earned: a number, or TRUE or FALSE. Required likewise."),
        ("--propensity", f"the chance that the logger had of showing it. {without}"),
        ("--user", "to whom it was shown"),
        ("--time", "when, if the rows are not in order of time"),
        ("--position", "its place in a slate, from 0 or from 1"),
        ("--available", "the arms that were on offer: a list, or text such as a|b"),
    ]:
        group.add_argument(flag, metavar="COL", help=meaning)
    for flag, meaning in [
        ("--features", "what was known before the choice: numbers, categories, dates or lists"),
        ("--categorical", "features that are categories although they look like numbers"),
        ("--item-features", "the columns of --items to use (default: all)"),
    ]:
        group.add_argument(flag, metavar="COL", nargs="*", action="extend", help=meaning)

    group = command.add_argument_group("rewards")
    group.add_argument(
        "--missing-reward", metavar="X", type=float, help="what an empty reward counts as"
    )
    group.add_argument(
        "--rewards",
        metavar="LOG",
        nargs="+",
        help="a second log, which has the column --reward, or in which each row earns 1",
    )
    group.add_argument("--id", metavar="COL", help="the column by which the logs are joined")
    group.add_argument(
        "--window",
        metavar="SECONDS",
        type=float,
        help="how long after its row a reward may come. Both logs then need the column --time.",
    )

    group = command.add_argument_group("files")
    group.add_argument("--format", choices=FORMATS, help="needed only if the log's name hides it")
    group.add_argument(
        "--items",
        metavar="FILE",
        type=_arguments.path,
        help="a table with a row for each arm, under a column of the same name as --arm",
    )
    group.add_argument(
        "--delimiter",
        metavar="CHAR",
        type=_arguments.delimiter,
        help="needed only if it is not a comma, a semicolon, a tab or |",
    )
    group.add_argument(
        "--encoding", metavar="NAME", help="needed only if it is not UTF-8, UTF-16 or cp1252"
    )
    group.add_argument(
        "--decimal",
        metavar="MARK",
        choices=[".", ","],
        help="a point or a comma, if the numbers could be read either way",
    )
