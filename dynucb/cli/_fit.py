"""`dynucb fit`: learn from a log, and save the policy with its encoding."""

from pathlib import Path
from typing import Any

from dynucb.cli._outputs import check_output, check_plot
from dynucb.cli._summary import summarise
from dynucb.cli._terminal import printable, warnings_as_notices
from dynucb.logs import Dialect, Log, Roles, column_names, fit_log, read_items, template_of


def fit_command(
    log: Path,
    out: Path,
    policy: str,
    plot: Path | None,
    seed: int,
    items: Path | None,
    item_features: list[str] | None,
    delimiter: str | None,
    encoding: str,
    decimal: str | None,
    **columns: Any,
) -> None:
    check_output("--out", out, log, items)
    check_plot(plot, log, items, out)
    template = template_of(policy, items is not None)
    columns |= {role: column_names(role, columns[role]) for role in ("features", "categorical")}
    with warnings_as_notices():
        roles, dialect = Roles(**columns), Dialect(delimiter, encoding, decimal)
        surveyed = Log(log, roles, dialect, progress=True)
        fitted = fit_log(surveyed, read_items(items, item_features, surveyed), template, seed)
        fitted.save(out)
        report = (
            f"Fitted {type(fitted.policy).__name__} to {surveyed.n_rows:,} rows, with "
            f"{len(fitted.arms):,} arms and {fitted.policy.n_features:,} features. Saved {out}."
        )
        print(printable(report))
        if plot:
            from dynucb.cli._log_figures import draw_summary

            draw_summary(summarise(fitted), plot)
