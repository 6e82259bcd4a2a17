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
@pytest.mark.parametrize("kind", ["DynUCB", "hierarchical"])
def test_four_shards_earn_95_percent(kind, world):
    assert share_of_reward(KINDS[kind], WORLDS[world](), seeds=1) >= 0.95
