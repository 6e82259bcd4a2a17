"""`dynucb report`: one page that shows whether a ledger's policy is working."""

from argparse import ArgumentParser
from pathlib import Path

from dynucb.cli import _arguments
from dynucb.cli._outputs import check_output
from dynucb.cli._terminal import printable
from dynucb.report import report_page


def add_report_flags(command: ArgumentParser) -> None:
    command.set_defaults(command=report_command)
    command.add_argument(
        "folder", metavar="FOLDER", type=_arguments.path, help="a ledger's, which may be in use"
    )
    command.add_argument(
        "--out",
        metavar="FILE",
        type=_arguments.path,
        default=Path("report.html"),
        help="where to write the page (default: report.html)",
    )


def report_command(folder: Path, out: Path) -> None:
    check_output("--out", out, *folder.glob("ledger.*"), *folder.glob("*.npz"))
    page, verdict = report_page(folder)
    out.write_text(page, "utf-8")
    print(printable(f"{verdict} Wrote {out}."))
