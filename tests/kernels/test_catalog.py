"""The compact catalogue, its scan and its helpers, each beside plain NumPy."""

import numpy as np
import pytest

import dynucb
from dynucb.engine import Visit, has_bits, new_mask, read_raw_row, set_bits, sparse_product
from dynucb.engine._memory import address_of
from dynucb.kernels.catalog.heap import clear_heap, replace_least
from dynucb.kernels.catalog.lanes import BLOCK, Blocks, Codes, Levels, products_of
from dynucb.kernels.catalog.scan import bound_block
from dynucb.kernels.drivers.recommending import Search, begin_search, take_any
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats, Ints, view
from dynucb.kernels.models.recommender import Recommending
from tests.recommender.worlds import KINDS, descriptions, log, make


@entry
def _highest(values: Floats, count: int, heap: Floats, k: int) -> None:
    clear_heap(heap, k)
    for i in range(count):
        if values[i] > heap[0]:
            replace_least(heap, k, values[i])


@entry
def _products(codes: Codes, factors: Levels, n_pairs: int, out: Floats) -> None:
    view(Blocks, out)[0] = products_of(codes, factors, n_pairs)


@entry
def _bounds(policy: Recommending, search: Search, out: Floats) -> None:
    for block in range(policy.catalog.n_blocks):
        view(Blocks, out)[block] = bound_block(policy.catalog, policy.items, search, block)


@entry
def _take(mask: Ints, n: int) -> int:
    return take_any(mask, n)


def aligned_singles(count):
    return dynucb.engine._memory.aligned_zeros(count // 2).view(np.float32)


def gaps_of(rec, user, count, context=None):
    """By how much the bound passes the score, for each of the first so many items."""
    engine, model = rec._engine, rec._engine_model
    visit = Visit(user, read_raw_row("context", context or {}))
    search, out = (
        model.searcher._new_search(engine, visit, 10, 0),
        aligned_singles(BLOCK * model.compact.struct.n_blocks),
    )
    scores = rec.predict(user, among=range(count), context=context).score
    begin_search(engine.state.address, address_of(search))
    _bounds(engine.state.address, address_of(search), address_of(out))
    assert (out > -np.inf).sum() == len(rec.items)
    return search.base + search.unit * out[:count].astype(float) - scores


@pytest.mark.parametrize("k", [1, 2, 3, 10, 64, 100])
def test_the_heap_keeps_the_highest(k):
    values, heap = np.random.default_rng(k).integers(40, size=100) * 1.0, np.empty(k)
    _highest(address_of(values), 100, address_of(heap), k)
    assert (heap[0], sorted(heap)) == (heap.min(), sorted(values)[-k:])


@pytest.mark.parametrize("n_pairs", [1, 5, 128])
@pytest.mark.parametrize("is_extreme", [False, True])
def test_products_are_exact_until_one_rounding(n_pairs, is_extreme):
    random, out = np.random.default_rng(n_pairs), aligned_singles(BLOCK)
    codes = random.integers(-127, 128 - 254 * is_extreme, (n_pairs, BLOCK, 2), np.int8)
    factors = random.integers(-32767, 32768 - 65534 * is_extreme, (n_pairs, 2), np.int16)
    _products(address_of(codes), address_of(factors), n_pairs, address_of(out))
    expected = np.einsum("pij,pj->i", codes.astype(int), factors.astype(int))
    np.testing.assert_array_equal(out, expected.astype(np.float32))


@pytest.mark.parametrize("width", [1, 7, 8, 33])
def test_features_are_rounded_to_sixteen_bits_once(width):
    compact, random = (
        make("ids", 150, n_directions=width)._engine_model.compact,
        np.random.default_rng(0),
    )
    slots, table = random.permutation(150), random.normal(size=(150, width))
    table *= 10.0 ** random.integers(-6, 2, (150, 1))
    table[0] = 0
    compact.write(slots, table)
    steps = (np.abs(table).max(axis=1, keepdims=True) / 127).astype(np.float32) / np.float64(256)
    rounded = steps * np.floor(table / np.maximum(steps, 1e-99) + 0.5)
    np.testing.assert_array_equal(compact.read(slots), np.column_stack([rounded, [0.5] * 150]))
    compact.write(slots, rounded)
    np.testing.assert_array_equal(compact.read(slots)[:, :-1], rounded)


@pytest.mark.parametrize("scale", [1.0, 1e-8, 1e12])
@pytest.mark.parametrize("alpha", [0.0, 0.25, 20.0])
@pytest.mark.parametrize("kind", KINDS)
def test_no_score_passes_its_bound_and_the_bound_is_close(kind, alpha, scale):
    rec, rows = make(kind, 300, alpha=alpha), log(range(100), 600)
    rec.learn(**rows | {"rewards": scale * rows["rewards"]})
    rec.add_items(range(300, 305), descriptions(kind, 5, seed=1))
    rec.learn(**{name: column[:60] for name, column in rows.items()} | {"rewards": [scale] * 60})
    for user in "ann", 7, "stranger":
        scores, gaps = rec.predict(user, among=range(305)).score, gaps_of(rec, user, 305)
        assert gaps.min() >= 0
        assert alpha or gaps.max() < 0.2 * scores.std()


def test_directions_in_which_few_items_lie_leave_the_bound_close():
    """The categories of a column add up to 1, and nobody has been shown the rare one."""
    random, rec = np.random.default_rng(0), dynucb.Recommender(seed=0)
    shelves = [*random.choice(list("abcd"), 639), "rare"]
    rec.add_items(range(640), {"shelf": shelves, "price": random.normal(size=640)})
    shown, users = random.integers(639, size=20_000), random.integers(400, size=20_000)
    rec.learn(users, shown, random.random(20_000) < 0.2)
    rec.remove_items([639])
    rec.add_items([639], {"shelf": ["rare"], "price": [0.0]})
    gaps = gaps_of(rec, "stranger", 640)
    assert gaps.min() >= 0
    assert np.median(gaps) < 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_no_boosted_score_passes_its_bound(kind):
    rec, context = make(kind, 70), {"country": "NO"}
    rec.remove_items(range(8, 69))
    rec.learn(**log([*range(6), 69], 3000, users=["ann", "ann", 5]))
    for user in "ann", "stranger":
        assert gaps_of(rec, user, 8, context).min() >= 0


def test_masks():
    random = np.random.default_rng(0)
    flags, slots = random.random(300) < 0.5, np.arange(300)
    mask = set_bits(set_bits(new_mask(300), slots), slots[~flags], False)
    np.testing.assert_array_equal(
        np.unpackbits(mask.view(np.uint8), bitorder="little")[:300], flags
    )
    np.testing.assert_array_equal(has_bits(mask, slots), flags)
    left = slots[flags].tolist()
    while left:
        n = int(random.integers(len(left)))
        assert _take(address_of(mask), n) == left.pop(n)
    assert not mask.any()


@pytest.mark.parametrize("width", [1, 8, 19])
def test_a_sparse_product(width):
    random, matrix = np.random.default_rng(0), np.zeros((7, 9))
    rows, columns, values = (
        random.integers(7, size=40),
        random.integers(9, size=40),
        random.random(40),
    )
    np.add.at(matrix, (rows, columns), values)
    dense = random.normal(size=(9, width))
    np.testing.assert_allclose(sparse_product(7, rows, columns, values, dense), matrix @ dense)


def test_the_cache_of_ids_answers_as_a_dict_does():
    """Many of these share a place in it."""
    ids = [base + (n << 16 | n) for base in (0, 2**32, 2**46, 2**70, -9) for n in range(5)] + ["a"]
    index, slots, random = dynucb.engine.ItemIndex(), {}, np.random.default_rng(0)
    for name in (ids[i] for i in random.integers(len(ids), size=300)):
        if slots.pop(name, None) is None:
            index.add(name)
            slots[name] = index.find(name)
        else:
            index.remove(name)
        asked = [ids[i] for i in random.integers(len(ids), size=9)] * 2 + [name]
        assert index.find_all(asked).tolist() == [slots.get(each, -1) for each in asked]
