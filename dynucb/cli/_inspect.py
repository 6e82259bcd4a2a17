"""`dynucb inspect`: a saved policy's settings, users and clusters, and what sets each apart."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dynucb import load
from dynucb.cli._outputs import check_plot
from dynucb.cli._summary import Summary, summarise
from dynucb.cli._terminal import print_table, printable, warnings_as_notices

_TRAITS = 3


def inspect_command(file: Path, as_json: bool, plot: Path | None) -> None:
    check_plot(plot, file)
    summary = summarise(load(file))
    if as_json:
        counted = {"grouped_by": summary.noun, "n_groups": summary.n_groups}
        print(json.dumps(summary.facts | counted | {"groups": _groups(summary)}, indent=2))
    else:
        _print(summary)
    if plot:
        from dynucb.cli._log_figures import draw_summary

        with warnings_as_notices():
            draw_summary(summary, plot)


def _groups(summary: Summary) -> list[dict[str, Any]]:
    has_users, listed = summary.facts["users"] is not None, []
    for group, departures in zip(summary.groups, summary.departures(), strict=True):
        top = np.argsort(-np.abs(departures), kind="stable")[:_TRAITS]
        listed.append(
            {
                "name": group.name,
                "users": group.members if has_users else None,
                "rows": group.rows,
                "apart": {summary.features[j]: departures[j] for j in top if departures[j]},
            }
        )
    return listed


def _print(summary: Summary) -> None:
    facts, noun = summary.facts, summary.noun
    settings = ", ".join(f"{name}={value}" for name, value in facts["settings"].items())
    lines = {"Policy": facts["policy"], "Settings": settings}
    lines |= {key.title(): f"{facts[key]:,}" for key in ("rows", "users", "arms") if facts[key]}
    if facts["columns"]:
        lines["Columns"] = ", ".join(facts["columns"])
    print(*(printable(f"{key:9} {text}") for key, text in lines.items()), "", sep="\n")
    if not facts["rows"]:
        print("It has learned nothing yet.")
        return

    counts = ["users", "rows"] if noun == "cluster" else ["rows"]
    rows = [
        (
            group["name"],
            ", ".join(f"{label} ({gap:+.2g})" for label, gap in group["apart"].items()),
            *(f"{group[key]:,}" for key in counts),
        )
        for group in _groups(summary)
    ]
    title = f"{summary.n_groups:,} {noun}{'s' * (summary.n_groups != 1)}"
    if len(rows) < summary.n_groups:
        title += f", of which the {len(rows)} largest"
    trait = "Weights that differ most from the others'" if len(rows) > 1 else "Largest weights"
    header = [noun.title(), trait, *map(str.title, counts)]
    if summary.features:
        print_table(title, header, rows, texts=2)
    elif rows:
        print_table(title, header[::2], [row[::2] for row in rows], texts=1)
