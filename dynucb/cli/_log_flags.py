"""The flags of fit, evaluate and inspect."""

from argparse import ArgumentParser
from pathlib import Path

from dynucb.cli import _arguments
from dynucb.cli._evaluate import REWARD_MODELS, evaluate_command
from dynucb.cli._fit import fit_command
from dynucb.cli._inspect import inspect_command
from dynucb.logs import RECIPES

_NAMES = f"{', '.join(RECIPES)}. Settings may follow, as in dynucb:n_clusters=4,alpha=0.3"
_EXITS = "The exit code is 0, also after warnings; 1 for bad input; and 2 for wrong use."


def add_fit_flags(command: ArgumentParser) -> None:
    command.set_defaults(command=fit_command)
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
    command.set_defaults(command=evaluate_command)
    command.epilog = (
        "Example: dynucb evaluate log.csv --arm item --reward click --propensity p --features age "
        f"city --policy uniform --policy linucb. {_EXITS}"
    )
    command.add_argument(
        "--policy",
        metavar="NAME",
        dest="policies",
        action="append",
        help=f"a file that fit saved, or uniform, {_NAMES}. Repeat the flag for each policy "
        "(default: uniform and linucb).",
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
        type=_arguments.path,
        help="a CSV, TSV, JSON Lines or Parquet file, with a row for each arm that was shown",
    )
    command.add_argument(
        "--seed",
        metavar="N",
        type=lambda text: _arguments.count(text, 2**63, least=0),
        default=0,
        help="for all random draws (default: 0)",
    )
    group = command.add_argument_group("columns", "Letter case in their names does not matter.")
    unused = ". fit only checks it." * is_fit
    for flag, required, meaning in [
        ("--arm", True, "what was shown"),
        ("--reward", True, "what it earned: a number, or TRUE or FALSE"),
        ("--propensity", not is_fit, f"the chance that the logger had of showing it{unused}"),
        ("--user", False, "to whom it was shown"),
        ("--time", False, "when, if the rows are not in order of time"),
        ("--position", False, f"its place in a slate, from 0 or from 1{unused}"),
    ]:
        group.add_argument(flag, metavar="COL", required=required, help=meaning)
    for flag, meaning in [
        ("--features", "what was known before the choice: numbers or categories"),
        ("--categorical", "features that are categories although they look like numbers"),
        ("--item-features", "the columns of --items to use (default: all)"),
    ]:
        group.add_argument(flag, metavar="COL", nargs="*", action="extend", help=meaning)

    group = command.add_argument_group("files")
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
        "--encoding", metavar="NAME", default="utf-8", help="such as cp1252 (default: utf-8)"
    )
    group.add_argument(
        "--decimal",
        metavar="MARK",
        choices=[".", ","],
        help="a point or a comma, if the numbers could be read either way",
    )
