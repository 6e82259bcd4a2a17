"""`python -m benches.guard`. It exits with 1 on a regression, and with 2 if it could not tell."""

import argparse
import sys

from benches.guard.comparison import compare
from benches.guard.history import publish
from benches.guard.runs import asv, run_arguments
from benches.guard.trees import ROOT, base_commit


def main() -> int:
    parser = argparse.ArgumentParser("python -m benches.guard")
    parser.add_argument("mode", choices=["compare", "history", "quick"])
    parser.add_argument("--bench", metavar="REGEX", help="only the benchmarks that match")
    parser.add_argument("--base", metavar="COMMIT", help="compare: with this, and not with main")
    parser.add_argument("--commits", metavar="RANGE", help="history: these, and not main's tip")
    options = parser.parse_args()
    patterns = [options.bench] if options.bench else []
    try:
        code, output = asv("machine", "--yes", quiet=True)
        if code:
            raise ValueError(f"asv could not describe this machine:\n{output}")
        if options.mode == "compare":
            passed = compare(base_commit(ROOT, options.base), patterns)
        elif options.mode == "history":
            passed = publish(options.commits or "main", patterns)
        else:
            passed = asv(*run_arguments(patterns), "--quick", "--dry-run")[0] == 0
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
