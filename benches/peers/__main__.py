"""Time dynucb beside its peers, and write the result into two pages of docs/explanation.

The exit code is 1 if a target is missed, and 2 if a contender does not learn, when nothing is
written.
"""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benches.peers import catalog, chart, report
from benches.peers.contenders import (
    bayesianbandits,
    coba,
    contextualbandits,
    dynucb,
    gittins,
    mabwiser,
    numpy,
    obp,
    river,
    vowpal_wabbit,
)
from benches.peers.learning import NotLearning
from benches.peers.timing import Effort, races
from benches.peers.workloads import WORKLOADS

PAGE = Path(__file__).parents[2] / "docs/explanation/performance.md"
QUICK = Effort(turns=3, seconds=0.1, trained_rows=10_000, fitted_rows=10_000)
KINDS = (
    dynucb.Dynucb,
    dynucb.WithoutShortCut,
    numpy.NumPy,
    mabwiser.Mabwiser,
    contextualbandits.Policy,
    contextualbandits.Regressors,
    obp.OpenBanditPipeline,
    river.River,
    coba.Coba,
    bayesianbandits.BayesianBandits,
    vowpal_wabbit.VowpalWabbit,
    gittins.Gittins,
)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.peers", description=__doc__)
    parser.add_argument(
        "--quick",
        action="store_true",
        help="a smoke run, with few turns and short logs. It writes nothing, and no miss fails it.",
    )
    is_quick, results = parser.parse_args().quick, []
    print(report.machine(), flush=True)
    try:
        with threadpool_limits(1):
            for race in races(KINDS, WORKLOADS, QUICK if is_quick else Effort()):
                results.append(race)
                _, unit, scale = report.MEASURES[race.mode]
                print(f"\n{race.mode} {race.workload} ({unit})")
                for kind, seconds in race.seconds.items():
                    label = kind.name + report.remarks(kind)
                    print(f"  {label:38}{report.rounded(scale * seconds):>9}", flush=True)
    except NotLearning as error:
        print(error, file=sys.stderr)
        return 2

    figures = report.figures(results)
    print("", *figures, sep="\n")
    figures += catalog.run(is_quick)
    if is_quick:
        return 0
    page = report.rewritten(PAGE.read_text("utf-8"), report.section(results, KINDS))
    chart.draw(results, KINDS, PAGE.parent / report.CHART)
    PAGE.write_text(page, "utf-8")
    return int(not all(figure.is_met for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
