import itertools
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynucb import AutoUCB, DynUCB, GradientLinUCB, LinUCB
from dynucb.distributed import _prepared, fit
from dynucb.distributed._layout import Layout
from dynucb.distributed._summing import add_up, sum_files, unpack
from dynucb.engine import adopt
from dynucb.logs import find_files
from dynucb.policies import emptied, engine_of
from tests.distributed.evidence import (
    DIM,
    OFFER,
    SHARDABLE,
    assert_same_predictions,
    assert_same_sums,
    some_rows,
    sums_by_owner,
)

FEATURES, REWARDS, USERS = some_rows(600)
ARMS, WEIGHTS = [f"arm {i % 7}" for i in range(600)], np.arange(600) % 4 / 2
LOG = pa.table(
    dict(zip("xyz", FEATURES.T, strict=True)) | {"r": REWARDS, "u": USERS, "a": ARMS, "w": WEIGHTS}
)
COLUMNS = {"features": list("xyz"), "reward": "r", "user": "u", "arm": "a", "weight": "w"}
KINDS = SHARDABLE | {
    "shared": lambda: LinUCB(DIM, ridge=2.0, seed=0),
    "per arm": lambda: GradientLinUCB(DIM, seed=0),
}


def write(folder, seed, cuts):
    """The log, shuffled and then cut into files."""
    log = LOG.take(np.random.default_rng(seed).permutation(len(LOG)))
    for i, (start, stop) in enumerate(itertools.pairwise([0, *sorted(cuts), len(log)])):
        pq.write_table(log[start:stop], folder / f"part-{i}.parquet", row_group_size=200)
    return folder


def in_one_process(kind):
    """For DynUCB: each user's statistics in her hashed cluster, and then `recluster`."""
    policy = KINDS[kind]().learn(FEATURES, REWARDS, users=USERS, arms=ARMS, weights=WEIGHTS)
    if isinstance(policy, DynUCB):
        snapshot, policy = policy._snapshot(), KINDS[kind]()
        snapshot.arrays["owner_home"][:] = list(map(policy.cluster_of, snapshot.header["ids"]))
        adopt(engine_of(policy), snapshot)
        engine_of(policy).n_updates = snapshot.header["n_updates"]
        engine_of(policy).model.rebuild()
        policy.recluster()
    return policy


@pytest.mark.ray
@pytest.mark.parametrize(
    ("kind", "cuts", "n_shards"),
    [
        ("DynUCB", [1, 1, 250, 400], None),
        ("DynUCB", [300], 2),
        ("hierarchical", [5, 590], None),
        ("per user", [100, 200], None),
        ("shared", [], None),
        ("per arm", [77, 300], None),
    ],
)
def test_the_fit_equals_that_of_one_process(tmp_path, monkeypatch, kind, cuts, n_shards):
    monkeypatch.setattr(_prepared, "BUCKET_BYTES", 10_000)
    expected = in_one_process(kind)
    fitted = fit(write(tmp_path, len(cuts), cuts), KINDS[kind](), n_shards=n_shards, **COLUMNS)
    assert (fitted.n_updates, fitted.feature_names) == (450, ("x", "y", "z"))
    assert_same_sums(fitted.to_policy() if n_shards else fitted, expected)
    if kind == "per arm":
        assert fitted.arms == sorted(set(ARMS))
        ours, theirs = (p.predict(OFFER[0], arms=fitted.arms) for p in (fitted, expected))
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    else:
        assert_same_predictions(fitted, expected, range(41))
    if kind == "DynUCB":
        assert [*map(fitted.cluster_of, range(41))] == [*map(expected.cluster_of, range(41))]
    if n_shards:
        fitted.close()


@pytest.mark.parametrize("kind", ["DynUCB", "shared", "per arm"])
@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 99), st.lists(st.integers(0, 600), max_size=8), st.integers(1, 5))
def test_any_partitioning_gives_the_same_sums(tmp_path_factory, kind, seed, cuts, n_buckets):
    """The two stages, without Ray between them."""
    files, blank = find_files(write(tmp_path_factory.mktemp("log"), seed, cuts)), KINDS[kind]()
    layout = Layout(
        ("x", "y", "z"), "r", "w", {"user": "u", "arm": "a"}.get(engine_of(blank).per), DIM
    )
    listed = pa.table({"number": range(len(files)), "file": list(map(pickle.dumps, files))})
    sums = pa.concat_tables(sum_files(listed, layout, engine_of(blank).per, blank.ridge, n_buckets))
    policy, buckets = emptied(blank), sums["bucket"].to_numpy()
    for bucket in set(buckets):
        if block := add_up(sums.filter(buckets == bucket), blank):
            adopt(engine_of(policy), unpack(block, 0))
    assert_same_sums(policy, in_one_process(kind))
    assert sum(sums[0] for sums in sums_by_owner(policy).values()) == 450


@pytest.mark.ray
def test_a_bad_row_fails_the_job_with_its_file_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, 0, [200, 400]))
    pq.write_table(LOG[:3].set_column(3, "r", [[0.0, 1.0, np.nan]]), "part-1b.parquet")
    before, template = set(tmp_path.rglob("*")), KINDS["DynUCB"]()
    monkeypatch.setattr(
        _prepared.ShardedPolicy, "_open", lambda *_: pytest.fail("a shard was started")
    )
    with pytest.raises(ValueError, match=r"^column 'r' in row 3 of \S*part-1b\.parquet is empty"):
        fit(".", template, n_shards=2, **COLUMNS)
    assert (set(tmp_path.rglob("*")), template.n_updates) == (before, 0)


@pytest.mark.ray
def test_a_log_without_rows_is_refused(tmp_path):
    pq.write_table(LOG[:0], tmp_path / "empty.parquet")
    with pytest.raises(ValueError, match="there are no rows to learn"):
        fit(tmp_path, LinUCB(DIM), **COLUMNS)


@pytest.mark.parametrize(
    ("policy", "change", "message"),
    [
        (lambda: AutoUCB(DIM, item_effects=True), {"arm": None}, "needs arm=, the column of ids"),
        (lambda: "linucb", {}, "weight= goes with a policy object"),
        (lambda: "auto", {"weight": None, "n_shards": 2}, 'only "recommender" can be sharded'),
        (lambda: "bandit", {"weight": None, "format": "vw"}, "is read in one process"),
        (lambda: "ucb", {"weight": None}, "there is no policy 'ucb'"),
        (KINDS["DynUCB"], {"timeout": 0}, "timeout must be"),
        (lambda: LinUCB(DIM).learn(OFFER, OFFER[:, 0]), {}, "has learned rows already"),
        (KINDS["DynUCB"], {"user": None}, "needs user=, the column of ids"),
        (KINDS["DynUCB"], {"reward": "X"}, "cannot be both a feature and the reward"),
        (KINDS["DynUCB"], {"reward": None}, "reward must be the name of a column"),
        (KINDS["DynUCB"], {"features": []}, "at least one column"),
        (KINDS["per arm"], {"n_shards": 2}, "can be sharded"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_read(policy, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit("nowhere", policy(), **COLUMNS | change)
