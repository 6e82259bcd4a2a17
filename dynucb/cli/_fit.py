"""`dynucb fit`: learn from a log, and save the policy with its encoding."""

from pathlib import Path
from typing import Any

from dynucb.cli._outputs import check_output, check_plot, inputs_of
from dynucb.cli._summary import summarise
from dynucb.cli._terminal import printable, warnings_as_notices
from dynucb.logs import RawPolicy, fit
from dynucb.policies import arms_of


def fit_command(log: list[str], out: Path, policy: str, plot: Path | None, **options: Any) -> None:
    inputs = inputs_of(log, options)
    check_output("--out", out, *inputs)
    check_plot(plot, *inputs, out)
    with warnings_as_notices():
        fitted = fit(log[0] if len(log) == 1 else log, policy, progress=True, **options)
        fitted.save(out)
        if isinstance(fitted, RawPolicy):
            inner, size = fitted, f"{len(arms_of(fitted)):,} arms"
        else:
            inner = fitted.policy
            size = f"{len(fitted.arms):,} arms and {fitted.policy.n_features:,} features"
        report = f"Fitted {type(inner).__name__} to {inner.n_updates:,} rows, with {size}."
        print(printable(f"{report} Saved {out}."))
        if plot:
            from dynucb.cli._log_figures import draw_summary

            draw_summary(summarise(fitted), plot)
