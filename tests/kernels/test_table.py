import numpy as np

from dynucb.engine._memory import Slabs, address_of, load_words, store_words
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.state.table import Table, give_back, record_at, take


@entry
def _record(table: Table, slot: int) -> int:
    return record_at(table, slot)


@entry
def _take(table: Table) -> int:
    return take(table)


@entry
def _give_back(table: Table, start: int) -> None:
    give_back(table, start)


def test_growth_moves_no_record_and_kernels_find_the_same_ones():
    slabs = Slabs(words=100)
    slabs.reserve(10)
    early, values = slabs.starts(np.arange(10)), np.arange(20.0).reshape(10, 2)
    store_words(early, [0, 99], values)
    slabs.reserve(50_000)
    starts = slabs.starts(np.arange(50_000))
    np.testing.assert_array_equal(load_words(starts[:10], [0, 99], np.float64), values)
    assert np.diff(np.sort(starts)).min() >= 800
    assert not (starts % 64).any()
    for slot in range(0, 50_000, 997):
        assert _record(address_of(slabs.table), slot) == starts[slot] == slabs.start(slot)


def test_records_that_are_given_back_are_handed_out_again_as_zeros():
    slabs = Slabs(words=16)
    slabs.keep_spare(3)
    table, spare = address_of(slabs.table), slabs.table.spare
    taken = np.array([_take(table) for _ in range(3)])
    store_words(taken, np.arange(16), np.ones((3, 16)))
    for start in taken[:2]:
        _give_back(table, start)
    again = np.array([_take(table) for _ in range(2)])
    assert set(again) == set(taken[:2])
    assert not load_words(again, np.arange(16), np.int64).any()
    assert slabs.table.spare == spare - 3
