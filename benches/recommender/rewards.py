"""What `Recommender` earns on HetRec's data, from raw tags and from embeddings."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import dynucb
from benches.recommender.hetrec import embeddings_of, tags_of
from dynucb import AutoUCB, Recommender, Rounds
from dynucb.datasets import TaggedItems

SIZES = 8, 16, 24, 32, 48, 64  # of a hand-picked PCA
#: The best of eight settings on LastFM with seed 0: -l from 0.01 to 0.5, epsilon from 0 to 0.05,
#: and SquareCB.
VOWPAL = "--cb_explore_adf --cb_type mtr --epsilon 0.02 -l 0.03 -q ut -q ui -b 24"


def described(count: int, features: Any) -> Recommender:
    recommender = Recommender()
    recommender.add_items(range(count), features)
    return recommender


def totals(policy: Any, rounds: Any, seeds: Iterable[int]) -> np.ndarray:
    return dynucb.compare([policy], rounds, seeds=seeds, n_jobs=1).outcomes[0].curves[:, -1]


def from_tags(data: TaggedItems, root: Path, seeds: list[int]) -> Iterator[tuple[str, np.ndarray]]:
    tags, rounds = tags_of(data, root), partial(data.rounds, unit=True)
    policies = {
        "`Popularity`": dynucb.Popularity(),
        "`AutoUCB` with effects, prepared features": AutoUCB(25, item_effects=True),
        "`Recommender`, ids alone": described(len(tags), None),
        "`Recommender`, raw tags": described(len(tags), {"tags": tags}),
    }
    for name, policy in policies.items():
        yield name, totals(policy, rounds, seeds)
    earned = [vowpal(VOWPAL, tags, rounds(seed=seed), seed) for seed in seeds]
    yield "Vowpal Wabbit, raw tags", np.array(earned)


def from_embeddings(
    data: TaggedItems, root: Path, cache: Path, seeds: list[int]
) -> Iterator[tuple[str, np.ndarray]]:
    vectors = embeddings_of(data, root, cache)
    yield "`Recommender`, embeddings", totals(described(len(vectors), vectors), data.rounds, seeds)
    centred = vectors - vectors.mean(axis=0)
    components = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    for size in SIZES:
        items = components[:, :size] / np.linalg.norm(components[:, :size], axis=1, keepdims=True)

        def rounds(seed: int, items: np.ndarray = items) -> Rounds:
            dealt = data.rounds(seed=seed)
            return Rounds(items, dealt.rewards, candidates=dealt.candidates, users=dealt.users)

        policy = AutoUCB(size, item_effects=True)
        yield f"`AutoUCB` with effects, PCA to {size}", totals(policy, rounds, seeds)


def vowpal(options: str, tags: list[list[str]], rounds: Rounds, seed: int) -> float:
    """Its total reward, with the user's id, the item's id and tags, and the crosses of those."""
    from vowpalwabbit import Workspace

    numbers: dict[str, int] = {}
    lines = []
    for item, own in enumerate(tags):
        words = [f"t{numbers.setdefault(tag.casefold(), len(numbers))}" for tag in own]
        lines.append(f"|i i{item} |t:{len(own) ** -0.5:.4f} {' '.join(words)}")
    workspace, draw, total = Workspace(f"{options} --quiet"), Random(seed), 0.0
    for user, offered, paid in zip(rounds.users, rounds.candidates, rounds.rewards, strict=True):
        examples = workspace.parse([f"shared |u u{user}", *(lines[item] for item in offered)])
        chances = workspace.predict(examples)
        (pick,) = draw.choices(range(len(chances)), chances)
        examples[1 + pick].set_label_string(f"0:{-paid[pick]:.4f}:{chances[pick]:.6f}")
        examples[1 + pick].set_test_only(False)
        workspace.learn(examples)
        workspace.finish_example(examples)
        total += paid[pick]
    return total
