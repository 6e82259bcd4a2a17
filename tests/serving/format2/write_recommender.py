"""How recommender.npz and its json were written: python -m tests.serving.format2.write_recommender

They stand for what users have saved. Never write them again.
"""

import json
from pathlib import Path

from tests.recommender.worlds import seasoned

FOLDER = Path(__file__).parent


def answers(rec):
    visits = ("ann", None), ("new", {"country": "NO"}), (None, {"country": "BR", "age": 31})
    return [
        [part.tolist() for part in rec.predict(user, among=[0, 1, 13, "late"], context=context)]
        for user, context in visits
    ]


if __name__ == "__main__":
    saved = seasoned()
    slate = saved.recommend("ann", 3, context={"country": "NO"})
    saved.add_items(["late", *range(30, 60)], [{"colour": f"shade {i % 4}"} for i in range(31)])
    recorded = {"before": answers(saved), "slate": slate.to_json()}
    recorded["dramas"] = sorted(saved.recommend(k=99, where={"genres": "drama"}).arms)
    with (FOLDER / "recommender.json").open("x") as file:
        saved.save(FOLDER / "recommender.npz")
        saved.update(slate, [1.0, 0.0, 1.0])
        file.write(json.dumps(recorded | {"after": answers(saved)}) + "\n")
