"""Print the figures of docs/explanation/recommender.md, but for those beside faiss.

"tags" needs vowpalwabbit. "embeddings" needs onnxruntime, huggingface_hub and tokenizers<1, and
downloads its model once.
"""

import argparse
from itertools import chain
from pathlib import Path

import dynucb
from benches import worlds
from benches.recommender import countries, rewards, scale
from benches.recommender.hetrec import EMBEDDINGS

PARTS = "scale", "countries", "tags", "embeddings"
TUNING, FRESH = [0, 1, 2], list(worlds.FRESH)[:5]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benches.recommender", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds LastFM and Delicious")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tuning", action="store_true", help="use the seeds that were tuned on")
    given = parser.parse_args()
    root, seeds, tables = given.data, TUNING if given.tuning else FRESH, {}
    for figure in (
        chain(scale.rounds(), scale.growth(), scale.refits(), scale.memory())
        if "scale" in given.only
        else ()
    ):
        print(figure, flush=True)
    if "countries" in given.only:
        tables["First visits, in % of the best gain"] = countries.first_visits(seeds)
    for load in (dynucb.datasets.lastfm, dynucb.datasets.delicious) if "tags" in given.only else ():
        data = load(root)
        tables[data.name] = rewards.from_tags(data, root, seeds)
    if "embeddings" in given.only:
        data = dynucb.datasets.lastfm(root)
        tables["LastFM, embeddings"] = rewards.from_embeddings(data, root, EMBEDDINGS, seeds)
    for title, rows in tables.items():
        print(f"\n| {title} | |\n| --- | --- |")
        for name, each in rows:
            error, digits = each.std(ddof=1) / len(each) ** 0.5, int(each.max() < 100)
            print(f"| {name} | {each.mean():,.{digits}f} ± {error:,.{digits}f} |", flush=True)


if __name__ == "__main__":
    main()
