"""Four shards that sync every 1,000 rounds earn nearly what one process does."""

import pytest

from benches.targets.shards import KINDS, share_of_reward
from dynucb import datasets
from tests.shared_data import data_or_skip

pytestmark = pytest.mark.ray

WORLDS = {
    "planted": lambda: datasets.planted(seed=0),
    "LastFM": lambda: datasets.lastfm(data_or_skip("hetrec2011-lastfm-2k")),
}


@pytest.mark.parametrize("world", WORLDS)
def test_four_shards_earn_95_percent(world):
    """Without syncs they earn 86% and 77%. The benchmark has more seeds, and the other policies."""
    assert share_of_reward(KINDS["DynUCB"], WORLDS[world](), seeds=1) >= 0.95
