"""Recommend artists to the listeners of LastFM, from their tags. artists.md explains it.

    python artists.py hetrec2011-lastfm-2k

It writes `artists.png`, and needs pandas and Matplotlib.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynucb

VISITS, WINDOW, SLOTS = 40_000, 2000, 5


def read(folder):
    """Return each artist's name and tags, and the set of artists that each user listens to."""

    def table(name, encoding="utf-8"):
        path = Path(folder, f"{name}.dat")
        return pd.read_csv(path, sep="\t", encoding=encoding, quoting=3, keep_default_na=False)

    tagged = table("user_taggedartists").merge(table("tags", "latin-1"))
    tags = tagged.groupby("artistID")["tagValue"].agg(lambda words: sorted(set(words)))
    artists = table("artists").set_index("id")[["name"]].join(tags.rename("tags"), how="inner")
    return artists, table("user_artists").groupby("userID")["artistID"].agg(set).to_dict()


def serve(recommender, listens):
    """Users come in random order. Return the share of each slate that she listens to."""
    users, hits = np.random.default_rng(0).choice([*listens], VISITS).tolist(), []
    shown = {user: set() for user in listens}
    for user in users:
        slate = recommender.recommend(user, k=SLOTS, exclude=shown[user])
        rewards = [artist in listens[user] for artist in slate.arms]
        recommender.update(slate, rewards)
        shown[user].update(slate.arms)
        hits.append(np.mean(rewards))
    return np.array(hits)


def serve_the_charts(artists, listens):
    """The same visits, if each user is led down the true charts, which no learner could know."""
    listeners = pd.Series([artist for own in listens.values() for artist in own]).value_counts()
    charts = listeners.index[listeners.index.isin(artists.index)].tolist()
    seen, hits = dict.fromkeys(listens, 0), []
    for user in np.random.default_rng(0).choice([*listens], VISITS).tolist():
        slate = charts[seen[user] : seen[user] + SLOTS]
        seen[user] += SLOTS
        hits.append(np.mean([artist in listens[user] for artist in slate]))
    return np.array(hits)


def draw(hits):
    figure = Figure((6, 3.2), layout="constrained")
    ax, visits = figure.subplots(), np.arange(WINDOW, VISITS + 1, WINDOW)
    for name, shares in hits.items():
        ax.plot(visits, 100 * shares.reshape(-1, WINDOW).mean(axis=1), label=name)
    ax.set(xlabel="Visits", ylabel="Artists that she listens to, %", ylim=(0, None))
    ax.legend()
    figure.savefig("artists.png", dpi=110)


if __name__ == "__main__":
    artists, listens = read(sys.argv[1])
    recommender = dynucb.Recommender(seed=0)
    recommender.add_items(artists.index, artists[["tags"]])

    uniform = np.mean([artists.index.isin(own).mean() for own in listens.values()])
    hits = {
        "Recommender": serve(recommender, listens),
        "The true charts": serve_the_charts(artists, listens),
        "Uniform": np.full(VISITS, uniform),
    }
    for name, shares in hits.items():
        print(f"{name}: {shares.mean():.1%}")
    for user in [*listens][:3]:
        print(user, artists.loc[recommender.recommend(user, k=3).arms, "name"].tolist())
    draw(hits)
