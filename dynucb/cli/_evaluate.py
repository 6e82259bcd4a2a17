"""`dynucb evaluate`: what policies would have earned on a log."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dynucb import Estimate, Evaluation, evaluate
from dynucb.cli._outputs import check_plot, inputs_of
from dynucb.cli._terminal import print_table, warnings_as_notices
from dynucb.evaluation import differences_of, verdict_of

REWARD_MODELS = "ridge", "boosting"
TITLES = {"dr": "Doubly robust", "snips": "Self-normalised IPS", "ips": "IPS", "replay": "Replay"}


def evaluate_command(
    log: list[str],
    policies: list[str] | None,
    reward_model: str,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    check_plot(plot, *inputs_of(log, options))
    if reward_model == "boosting":
        from sklearn.ensemble import HistGradientBoostingRegressor

        options["reward_model"] = HistGradientBoostingRegressor(
            max_iter=50, max_leaf_nodes=8, min_samples_leaf=50, random_state=0
        )
    with warnings_as_notices():
        found = evaluate(
            log[0] if len(log) == 1 else log,
            policies or ["uniform", "linucb"],
            progress=True,
            **options,
        )
        if as_json:
            print(found.to_json())
        else:
            _print(found)
        if plot:
            from dynucb.cli._log_figures import draw_evaluation

            draw_evaluation(found, TITLES, plot)


def _print(found: Evaluation) -> None:
    width = found.logged.high - found.logged.low
    digits = min(max(0, 1 - math.floor(math.log10(width or 1))), 12)

    def cells(estimate: Estimate, sign: str = "") -> list[str]:
        value, low, high = (f"{number:{sign},.{digits}f}" for number in estimate)
        return ["no rows" if math.isnan(estimate.value) else value, f"{low} to {high}"]

    rows: list[Iterable[str]] = [("logged", "Mean", *cells(found.logged), f"{found.rows:,}")]
    for name, estimates in found.policies.items():
        first = [name, f"{found.effective_sample_size[name]:,.0f}"]
        for estimator, title in TITLES.items():
            rows.append((first[0], title, *cells(estimates[estimator]), first[1]))
            first = ["", ""]
    header = ["Policy", "Estimator", "Reward", "95% interval", "Effective rows"]
    print_table(f"Reward per row, from {found.rows:,} rows", header, rows, texts=2)

    rows = []
    for (name, baseline), gaps in differences_of(found).items():
        rows.append((name, baseline, verdict_of(gaps["dr"]), *cells(gaps["dr"], "+")))
    header = ["Policy", "Against", "Earns", "Difference", "95% interval"]
    print_table("Paired differences, doubly robust", header, rows, texts=3)
