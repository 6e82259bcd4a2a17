"""A slate is exactly the top k of `predict`, whatever has happened to the catalogue."""

import copy

import numpy as np
import pytest

import dynucb
from tests.recommender.worlds import (
    CONTEXTS,
    GENRES,
    KINDS,
    described,
    descriptions,
    log,
    make,
    trained,
)
from tests.serving.policies import USERS

VISITORS = [*USERS, "stranger", None]


def assert_top(rec, slate, k, eligible, context=None):
    """Ties may go either way, so scores are compared and not ids."""
    scores = rec.predict(slate.user, among=eligible, context=context).score
    assert len(set(slate.arms)) == len(slate) == min(k, len(eligible))
    assert set(slate.arms) <= set(eligible)
    chosen = rec.predict(slate.user, among=slate.arms, context=context).score
    np.testing.assert_array_equal(chosen, np.sort(scores)[::-1][:k])


def meets(row, where):
    def holds(value, wanted):
        if isinstance(wanted, slice):
            return value is not None and wanted.start <= value < wanted.stop
        as_set = lambda each: set(each) if isinstance(each, list) else {each}  # noqa: E731
        return bool(as_set(value) & as_set(wanted))

    return all(holds(row.get(column), wanted) for column, wanted in where.items())


class Shop:
    """A recommender, beside a dict of what its catalogue should hold."""

    def __init__(self, kind, seed):
        self.kind, self.random, self.rows, self.next = kind, np.random.default_rng(seed), {}, 0
        self.rec = dynucb.Recommender(seed=seed, alpha=self.pick([0.0, 0.25, 3.0]))
        self.scale, self.pending = self.pick([1.0, 1.0, 1e-5, -1e6]), []
        self.describe(self.new_ids(self.pick([20, 70, 1200])))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def some(self, most):
        ids = list(self.rows)
        return [ids[i] for i in self.random.permutation(len(ids))[: self.random.integers(most + 1)]]

    def new_ids(self, count):
        self.next += count
        return [f"item {i}" for i in range(self.next - count, self.next)]

    def describe(self, ids):
        rows = descriptions(self.kind, len(ids), self.random.integers(10**6))
        self.rec.add_items(ids, rows)
        self.rows |= dict(zip(ids, [None] * len(ids) if rows is None else rows, strict=True))

    def change(self):
        rec, step = self.rec, self.random.integers(8)
        if step < 2:
            self.describe(self.some(5) + self.new_ids(self.pick([1, 3, 90])))
        elif step == 2:
            rec.remove_items(gone := self.some(len(self.rows) // 4))
            self.rows = {item: row for item, row in self.rows.items() if item not in gone}
        elif step == 3:
            rec.decay(0.7)
        elif step == 4:
            rec.forget(self.pick(USERS))
        else:
            rows = log(list(self.rows)[:40], 150, self.random.integers(10**6))
            rec.learn(**rows | {"rewards": self.scale * rows["rewards"]})
        if self.pending and len(slate := self.pending.pop(self.random.integers(len(self.pending)))):
            rec.update(slate, self.scale * self.random.random(len(slate)))

    def question(self):
        """Some of `among`, `exclude` and `where`, and the items that they leave."""
        asked, eligible = {}, list(self.rows)
        if self.random.random() < 0.4:
            asked["among"] = eligible = self.some(self.pick([5, 2 * len(eligible)]))
        if self.random.random() < 0.5:
            asked["exclude"] = [*self.some(len(self.rows) // 2), "never added"]
            eligible = list(set(eligible) - set(asked["exclude"]))
        if self.kind in ("rows", "tags") and self.random.random() < 0.6:
            filters = {"genres": self.pick([*GENRES, GENRES[:2], "opera"])}
            filters["year"] = self.pick([1994, [1991, 1999], slice(1992, 1997)])
            where = asked["where"] = self.pick([filters, *({k: v} for k, v in filters.items())])
            eligible = [item for item in eligible if meets(self.rows[item], where)]
        return asked, eligible


@pytest.mark.usefixtures("either_call")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_through_a_catalogues_life(kind, seed):
    shop = Shop(kind, 10 * KINDS.index(kind) + seed)
    for _ in range(25):
        assert sorted(shop.rec.items) == sorted(shop.rows)
        for _ in range(3):
            (asked, eligible), context = shop.question(), shop.pick(CONTEXTS)
            k = shop.pick([1, 10, 10, 150])
            slate = shop.rec.recommend(shop.pick(VISITORS), k, context=context, **asked)
            assert_top(shop.rec, slate, k, eligible, context)
        shop.pending.append(slate)
        shop.change()


@pytest.fixture(scope="module")
def large():
    """Too large for the fast call, and large enough for two threads."""
    rec = dynucb.Recommender(seed=0, n_directions=8)
    rec.add_items(range(70_000), np.random.default_rng(0).standard_t(3, (70_000, 8)))
    return rec.learn(**log(range(0, 70_000, 100), 3000))


@pytest.mark.parametrize("user", ["ann", "stranger", None])
def test_in_a_large_catalogue(large, user):
    seen = large.recommend(user, 200).arms
    assert_top(large, large.recommend(user, exclude=seen), 10, list({*range(70_000)} - {*seen}))
    among = np.arange(5, 70_000, 7)[::-1]
    slate = large.recommend(user, among=among)
    assert_top(large, slate, 10, among.tolist())
    assert among[slate.indices].tolist() == slate.arms


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("explore", [None, dynucb.EpsilonGreedy(0.3), dynucb.Thompson()], ids=repr)
def test_a_shared_scan_gives_the_slates_of_separate_ones(large, explore, n_jobs):
    rec = copy.deepcopy(large).set_params(explore=explore)
    other, users = copy.deepcopy(rec).set_params(n_jobs=n_jobs), VISITORS * 4
    contexts, seen = [c or {} for c in CONTEXTS] * 10, [range(i, 70_000, 900) for i in range(40)]
    singles = [
        rec.recommend(user, 5, context=context, exclude=ids)
        for user, context, ids in zip(users, contexts, seen, strict=True)
    ]
    batch = other.recommend_many(users, 5, contexts=contexts, exclude=seen)
    assert [slate.user for slate in batch] == users
    assert list(map(described, batch)) == list(map(described, singles))


def test_items_that_differ_by_less_than_a_byte_tells():
    rec, random = dynucb.Recommender(seed=0), np.random.default_rng(0)
    table = np.repeat(random.normal(size=(4, 6)), 800, axis=0) + random.normal(0, 1e-3, (3200, 6))
    rec.add_items(range(3200), table)
    rec.learn(**log(range(0, 3200, 400), 100))
    for user in VISITORS:
        assert_top(rec, rec.recommend(user), 10, rec.items)


def test_ties_are_broken_evenly():
    rec = dynucb.Recommender(seed=0)
    rec.add_items(range(3000), {"shelf": ["a"] * 3000})
    slates = [rec.recommend("ann", 2) for _ in range(600)]
    counts = np.bincount([slate.arms[0] // 1000 for slate in slates])
    assert (np.abs(counts - 200) < 50).all()
    assert slates[0].propensities == pytest.approx([1 / 3000, 1 / 2999])


@pytest.mark.parametrize("seed", range(3))
def test_while_the_world_changes(seed):
    """Items and tastes that have changed are forgotten, which the scan's copy must follow."""
    rec = trained("vectors", 300, 2000, seed=seed)
    for turn in range(40):
        rows = log(range(20), 100, 100 * seed + turn)
        rewards = rows["rewards"] + 2 * (np.array(rows["items"]) == 3) * (turn > 8)
        rec.learn(**rows | {"rewards": rewards if turn < 25 else 3000 * (1 - rewards)})
        assert_top(rec, rec.recommend(VISITORS[turn % 10]), 10, rec.items)
    header, arrays, _ = rec.__getstate__()
    assert header["watch"]["log_kept"] < 0 or header["watch"]["log_gain"]
    assert (arrays["item_log_kept"] < 0).any()


@pytest.mark.parametrize("width", [1, 2, 7, 33, 256])
def test_with_any_number_of_directions(width):
    rec = make("ids", 200, n_directions=width).learn(**log(range(200), 60))
    for user in "ann", "stranger":
        assert_top(rec, rec.recommend(user), 10, rec.items)
