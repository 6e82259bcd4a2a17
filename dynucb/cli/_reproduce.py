"""`dynucb reproduce`: run experiments, print their results, and write them out."""

import importlib.util
from pathlib import Path

import numpy as np

from dynucb import Comparison, Outcome, compare
from dynucb.cli._experiments import BASELINES, CLUSTER_COUNTS, EXPERIMENTS, MEAN, POOLED, Experiment
from dynucb.cli._spreadsheets import write_spreadsheets
from dynucb.cli._terminal import notice, print_table
from dynucb.simulation import standard_error
from dynucb.storage import probe

_ALL = "lastfm", "delicious", "clicks"
_INTERVAL = 1000  # rounds between the points of a curve


def reproduce(
    experiment: str, data: Path | None, out: Path, seeds: int | None, rounds: int | None, jobs: int
) -> None:
    # Find every fault in the data and the folder before the long part.
    plans = {n: EXPERIMENTS[n](data) for n in (_ALL if experiment == "all" else [experiment])}
    try:
        out.mkdir(parents=True, exist_ok=True)
        probe(out)
    except OSError as error:
        raise OSError(f"cannot write to {out}: {error.strerror}. Pass another --out.") from None
    can_draw = importlib.util.find_spec("matplotlib") is not None

    for name, plan in plans.items():
        plan = plan._replace(n_rounds=rounds or plan.n_rounds, n_seeds=seeds or plan.n_seeds)
        comparison = run(plan, jobs)
        title = f"{plan.data.name}: {plan.n_rounds:,} rounds, mean of {plan.n_seeds} seeds"
        (_print_clustering if plan.best_k else _print_click_rates)(title, comparison)
        write_spreadsheets(comparison, plan.data.name, out / name)
        if can_draw:
            from dynucb.cli._figures import write_figures

            write_figures(comparison, plan, out / name)
    if can_draw:
        notice(f"Wrote CSV files and figures to {out}.")
    else:
        notice(f"Wrote CSV files to {out}. For figures, install Matplotlib (the extra, plot).")


def run(plan: Experiment, jobs: int) -> Comparison:
    return compare(
        plan.policies,
        lambda seed: plan.data.rounds(plan.n_rounds, seed=seed),
        settings=plan.settings,
        seeds=plan.n_seeds,
        k=plan.k,
        every=min(_INTERVAL, -(-plan.n_rounds // 10)),
        n_jobs=jobs,
    )


def _print_clustering(title: str, comparison: Comparison) -> None:
    found = {(o.policy, o.settings.get("n_clusters")): o for o in comparison.outcomes}
    others = *BASELINES, "LinUCB-SIN", "LinUCB-IND", "CLUB", "GOB.Lin"
    rows = {name: found[name, None] for name in others}
    rows["DynUCB, K = 1"] = found[MEAN, 1]
    rows |= {f"{name}, K = 16": found[name, 16] for name in (MEAN, POOLED)}
    print_table(
        title,
        ["Policy", "Cumulative reward", "Largest cluster"],
        [(name, _reward(outcome), _largest_share(outcome)) for name, outcome in rows.items()],
    )
    print_table(
        "Cumulative reward by the number of clusters",
        ["K", MEAN, POOLED],
        [(str(k), _reward(found[MEAN, k]), _reward(found[POOLED, k])) for k in CLUSTER_COUNTS],
    )


def _print_click_rates(title: str, comparison: Comparison) -> None:
    rows = []
    for outcome in comparison.outcomes:
        overall = outcome.rewards / (outcome.slots * outcome.checkpoints[-1])
        rates = overall, outcome.rates[:, -1]
        rows.append(
            [outcome.label, *(_spread(r.mean(), float(standard_error(r)), 3) for r in rates)]
        )
    last = np.diff(comparison.outcomes[0].checkpoints, prepend=0)[-1]
    print_table(title, ["Policy", "Click rate", f"In the last {last:,} rounds"], rows)


def _reward(outcome: Outcome) -> str:
    return _spread(outcome.mean, outcome.standard_error, 0)


def _spread(mean: float, error: float, digits: int) -> str:
    return f"{mean:,.{digits}f}" + ("" if np.isnan(error) else f" ± {error:,.{digits}f}")


def _largest_share(outcome: Outcome) -> str:
    runs = outcome.cluster_sizes
    return "" if runs is None else f"{np.mean([sizes.max() / sizes.sum() for sizes in runs]):.0%}"
