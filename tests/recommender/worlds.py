"""Catalogues of every kind, seeded traffic for them, and ways to compare two recommenders."""

import numpy as np

import dynucb
from tests.serving.policies import NEWCOMERS, USERS

GENRES = ["drama", "comedy", "horror", "news", "sport"]
CONTEXTS = [None, {"country": "NO"}, {"country": "BR", "age": 31}, {"age": 58, "tags": ["new"]}]
#: What items are described with. The last two have more features than there are directions.
KINDS = "ids", "rows", "vectors", "embeddings", "tags"


def descriptions(kind, count, seed=0):
    random = np.random.default_rng([seed, 7])
    if kind == "ids":
        return None
    if kind == "vectors":
        return random.normal(size=(count, 5))
    if kind == "embeddings":
        return random.normal(size=(count, 48)) * 0.93 ** np.arange(48)
    rows = [
        {
            "genres": [genre for genre in GENRES if random.random() < 0.4],
            "year": int(random.integers(1990, 2000)) if random.random() < 0.9 else None,
        }
        for _ in range(count)
    ]
    for row in rows if kind == "tags" else ():
        row["tags"] = [f"tag {number}" for number in random.integers(60, size=5)]
    return rows


def make(kind="rows", count=30, **settings):
    rec = dynucb.Recommender(**{"seed": 0} | settings)
    rec.add_items(range(count), descriptions(kind, count))
    return rec


def log(items, rows, seed=0, users=(*USERS, None)):
    """The arguments of `learn`. Each third of the items has its own worth."""
    random = np.random.default_rng(seed)
    shown, who = random.integers(len(items), size=rows), random.integers(len(users), size=rows)
    return {
        "users": [users[i] for i in who],
        "items": [items[i] for i in shown],
        "rewards": 0.5 * (shown % 3) + 0.3 * (who % 2) + random.normal(0, 0.3, rows),
        "contexts": [CONTEXTS[i] or {} for i in random.integers(len(CONTEXTS), size=rows)],
    }


def trained(kind="rows", count=30, rows=200, **settings):
    return make(kind, count, **settings).learn(**log(range(count), rows))


def play(rec, rounds=20, seed=0, users=(*USERS, *NEWCOMERS, None)):
    """Recommend and reward in turn. Returns each slate's items and propensities."""
    random, history = np.random.default_rng(seed), []
    for t in range(rounds):
        among = rec.items[:12] if t % 3 == 0 else None
        user, context = (each[random.integers(len(each))] for each in (users, CONTEXTS))
        slate = rec.recommend(user, 3, context=context, among=among)
        rec.update(slate, (random.random(len(slate)) < 0.4).tolist())
        history.append(described(slate))
    return history


def described(slate):
    known = slate.propensities
    return [slate.arms, None if known is None else known.tolist()]


def seasoned(**settings):
    """One with a past: a refit, friends, positions, novel items, a decay and freed slots."""
    rec = make("rows", 12, **{"position_bias": "learn", "n_directions": 4} | settings)
    rec.add_friends([("ann", "bo"), ("bo", 5), ("new", 5)])
    rec.learn(**log(range(12), 80, users=[*USERS, "gone", None]))
    rec.add_items(
        range(12, 26), [{"vector": row} for row in descriptions("embeddings", 14)[:, :16]]
    )
    rec.decay(0.9)
    play(rec, 12, seed=1, users=USERS)
    rec.forget("gone")
    rec.remove_items([4])
    return rec


def beliefs(rec, among=None, users=("ann", "bo", 5, "stranger", None)):
    among = rec.items if among is None else among
    return np.array([rec.predict(u, among=among, context=c) for u in users for c in CONTEXTS[::2]])


def features_of(rec, items):
    """As the model sees them, with the constant."""
    model = rec._engine_model
    return model.compact.read(model.items.find_all(list(items)))
