import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynucb.distributed._routing import deal, overlapping, shards_of
from dynucb.validation._ids import encode

IDS = st.lists(st.integers(-(2**70), 2**70) | st.text(max_size=4), max_size=40)
COUNTS = st.integers(1, 1024)


def test_the_hash_is_the_one_that_checkpoints_depend_on():
    assert shards_of([0, 7, "7", "ann", "Zoë", -(2**70)], 1024).tolist() == [
        538,
        473,
        473,
        720,
        241,
        894,
    ]


@pytest.mark.parametrize("n_shards", [2, 3, 16])
@pytest.mark.parametrize("spell", [int, lambda i: 1024 * i, "user-{:08}".format])
def test_ids_that_count_up_are_spread_evenly(n_shards, spell):
    sizes = np.bincount(shards_of([spell(i) for i in range(32_000)], n_shards))
    assert sizes == pytest.approx(np.full(n_shards, 32_000 / n_shards), rel=0.1)


@settings(derandomize=True, deadline=None)
@given(IDS, COUNTS, COUNTS)
def test_a_new_shard_reads_every_old_one_that_has_its_users(ids, new, old):
    for now, before in zip(shards_of(ids, new), shards_of(ids, old), strict=True):
        assert before in overlapping(now, new, old)


@settings(derandomize=True, deadline=None)
@given(IDS, st.integers(1, 5))
def test_each_row_is_dealt_once_and_in_order_to_the_shard_of_its_user(ids, n_shards):
    users, seen = ids + ids[::2], []
    for shard, rows, own in deal(encode("users", users), n_shards):
        assert [own.distinct[code] for code in own.codes] == [users[row] for row in rows]
        assert set(shards_of(own.distinct, n_shards)) == {shard}
        assert (np.diff(rows) > 0).all()
        seen += rows.tolist()
    assert sorted(seen) == list(range(len(users)))
