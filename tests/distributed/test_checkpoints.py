import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dynucb
from dynucb.distributed import ShardedPolicy
from dynucb.distributed._checkpoint import open_checkpoint
from dynucb.storage import _archive
from tests.distributed.evidence import OFFER, assert_same_predictions, assert_same_sums, some_rows

#: Two shards of a DynUCB, and their predictions. It stands for users' files: never rewrite it.
FORMAT1 = Path(__file__).parent / "format1"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FORMAT1 / "checkpoint", tmp_path / "checkpoint"))


def assert_is_as_saved(policy):
    expected = json.loads((FORMAT1 / "expected.json").read_text())
    assert (policy.n_updates, policy.sync_every) == (expected["n_updates"], 50)
    assert policy.feature_names == ("x", "y", "z")
    for user, cluster, prediction in expected["users"]:
        assert policy.cluster_of(user) == cluster
        np.testing.assert_allclose(policy.predict(expected["offer"], user), prediction, atol=1e-9)


def test_the_index_is_not_taken_for_a_policy_of_a_later_release(folder):
    with pytest.raises(ValueError, match=r"ShardedPolicy\.load"):
        dynucb.load(folder / "index.npz")


@pytest.mark.ray
def test_format_1_loads_on_as_many_shards_and_on_more_and_then_on_fewer(folder, monkeypatch):
    with ShardedPolicy.load(folder) as policy:
        assert policy.n_shards == 2
        assert_is_as_saved(policy)
    with ShardedPolicy.load(folder, 3) as policy:
        assert_is_as_saved(policy)
        features, rewards, users = some_rows(100, seed=1)
        alone = policy.learn(features, rewards, users=users).to_policy()

        before = {file: file.read_bytes() for file in folder.iterdir()}
        with monkeypatch.context() as patch:  # The shards write, but the index does not fit.
            patch.setattr("dynucb.distributed._checkpoint.write", full_disk)
            with pytest.raises(OSError, match="No space"):
                policy.save(folder)
        assert {file: file.read_bytes() for file in folder.iterdir()} == before

        (folder / "notes.txt").touch()
        policy.save(folder)
        assert len(list(folder.iterdir())) == 3 + len(["index.npz", "notes.txt"])
    with ShardedPolicy.load(folder, 1) as policy:
        assert_same_sums(policy.to_policy(), alone)
        assert_same_predictions(policy, alone, range(41))


def full_disk(*_):
    raise OSError("No space left on device")


def test_the_file_of_a_shard_is_an_ordinary_policy():
    first, second = map(dynucb.load, sorted((FORMAT1 / "checkpoint").glob("shard-*")))
    expected = json.loads((FORMAT1 / "expected.json").read_text())
    user, _, (mean, width, _) = expected["users"][0]
    merged = first.merge(second).predict(OFFER, user)
    np.testing.assert_allclose([merged.mean, merged.width], [mean, width], atol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade dynucb"),
        ({"policy": "DynUCB"}, "it is not an index"),
        ({"generation": "../elsewhere"}, "it names no files"),
        ({"n_shards": 10**9}, "n_shards must be at most"),
        ({"n_updates": None}, "n_updates must be a whole number"),
    ],
)
def test_a_wrong_index_is_refused(folder, change, message):
    header = _archive.read(folder / "index.npz").header
    _archive.write(folder / "index.npz", _archive.Snapshot(header | change))
    with pytest.raises(ValueError, match=message):
        ShardedPolicy.load(folder)


def test_what_is_not_a_checkpoint_is_refused(folder):
    with pytest.raises(FileNotFoundError, match="is not a checkpoint"):
        ShardedPolicy.load(folder.parent)
    with pytest.raises(NotADirectoryError, match="a checkpoint is a folder"):
        ShardedPolicy.load(folder / "index.npz")


def test_a_swapped_or_cut_file_is_named(folder):
    checkpoint = open_checkpoint(folder)
    data = checkpoint.file(0).read_bytes()
    checkpoint.file(1).write_bytes(data)
    with pytest.raises(ValueError, match=r"shard-1-\w+.npz is not the file of shard 1"):
        checkpoint.read(1)
    with pytest.raises(ValueError, match="is not the file of shard 0"):
        checkpoint.read(0, like=dynucb.DynUCB(3, n_clusters=2))
    checkpoint.file(0).write_bytes(data[:-50])
    with pytest.raises(ValueError, match=r"shard-0-\w+.npz is damaged"):
        checkpoint.read(0)
