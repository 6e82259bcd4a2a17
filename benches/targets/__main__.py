"""Print each figure beside its target. The exit code is 1 if any is missed."""

import argparse
import sys
from pathlib import Path

from benches.targets import (
    accuracy,
    compat,
    free_threads,
    inputs,
    logs,
    paper,
    rewards,
    scale,
    scoring,
    sharded_recommender,
    shards,
    short_cuts,
    speed,
    start_up,
    threads,
    yardsticks,
)

GROUPS = {
    "speed": speed,
    "yardsticks": yardsticks,
    "inputs": inputs,
    "scoring": scoring,
    "short-cuts": short_cuts,
    "threads": threads,
    "free-threads": free_threads,
    "start-up": start_up,
    "scale": scale,
    "logs": logs,
    "accuracy": accuracy,
    "paper": paper,
    "rewards": rewards,
    "shards": shards,
    "sharded-recommender": sharded_recommender,
    "compat": compat,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.targets", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument(
        "--data",
        type=Path,
        help="the folder that holds LastFM and Delicious. Without it, speed is measured on planted "
        "communities, and paper is skipped.",
    )
    options, missed = parser.parse_args(), False
    for group in options.only:
        for figure in GROUPS[group].measure(options.data):
            print(figure, flush=True)
            missed |= not figure.is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
