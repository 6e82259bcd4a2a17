"""`distributed.fit` on raw columns gives what `fit` does, however the log is cut into files."""

import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from dynucb import AutoUCB, LinUCB, distributed
from dynucb.distributed import ShardedRecommender
from tests.distributed.in_process import in_process

SIZE, random = 400, np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "city": random.choice(["Oslo", "Rome", "Lima"], SIZE),
        "age": np.where(random.random(SIZE) < 0.1, np.nan, random.integers(18, 80, SIZE)),
        "tags": [["new", "mobile"][:n] for n in random.integers(3, size=SIZE)],
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(SIZE), "h"),
        "user": random.integers(30, size=SIZE),
        "ad": random.integers(4, size=SIZE),
        "p": random.uniform(0.1, 0.5, SIZE),
        "slot": random.integers(3, size=SIZE),
    }
)
LOG["click"] = (LOG["ad"] == 1) == (LOG["city"] == "Oslo")
ITEMS = pd.DataFrame({"ad": range(5), "price": [1.0, 2, 4, 8, 16], "kind": list("aabbc")})
COLUMNS = {"arm": "ad", "reward": "click", "user": "user"}
COLUMNS["features"] = ["city", "age", "tags", "when"]
ROW = {"city": "Oslo", "age": 30, "tags": ["new"], "when": "2024-01-05 10:00"}


def write(folder, cuts, log=LOG):
    for i, (start, stop) in enumerate(itertools.pairwise([0, *sorted(cuts), len(log)])):
        log[start:stop].to_parquet(folder / f"part-{i}.parquet", index=False)
    return folder


def predictions(policy, row=ROW):
    if hasattr(policy, "items"):
        return [policy.predict(user, among=policy.items, context=row) for user in (1, 2, 99)]
    if isinstance(policy, dynucb.Bandit):
        return policy.predict(row)
    return [policy.predict(row, user) for user in (1, 2, 99)]


def assert_fit_alike(log, policy, row=ROW, **options):
    fitted = []
    for fit in dynucb.fit, distributed.fit:
        with warnings.catch_warnings(action="ignore"):
            fitted.append(fit(log, policy, **options))
    expected, found = fitted
    assert (type(found), repr(found)) == (type(expected), repr(expected))
    assert getattr(found, "feature_names", None) == getattr(expected, "feature_names", None)
    np.testing.assert_allclose(predictions(found, row), predictions(expected, row), atol=1e-8)
    return found


EXTRAS = [{}, {"time": "when"}, {"propensity": "p", "position": "slot"}, {"items": ITEMS}]


@pytest.mark.parametrize(
    "policy", ["linucb", "gradient", "hierarchical", "auto", "logistic", "bandit", "recommender"]
)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(cuts=st.lists(st.integers(0, SIZE), min_size=1, max_size=4), extra=st.sampled_from(EXTRAS))
def test_any_cut_gives_the_policy_of_one_process(tmp_path_factory, policy, cuts, extra):
    with in_process():
        assert_fit_alike(write(tmp_path_factory.mktemp("log"), cuts), policy, **COLUMNS, **extra)


@pytest.mark.parametrize(
    ("first", "second", "served"),
    [
        (["10115", "20095"], ["01067", "10115"], "10115"),  # Only one file shows that it is a code.
        (["1", "2"], ["many", "few"], "many"),
        (["", ""], ["Oslo", "Rome"], "Oslo"),
        (["", ""], ["2024-01-31", "2024-02-09"], "2024-02-01"),
        (["01/02/2024", "03/02/2024"], ["13/02/2024", "14/02/2024"], "05/02/2024"),
        (["02/01/2024", "02/03/2024"], ["02/13/2024", "02/14/2024"], "02/05/2024"),
        (["01/02/2024", "03/02/2024"], ["04/02/2024", "05/02/2024"], "05/02/2024"),
        (["1,234", "2,500"], ["0,5", "3,25"], 2.0),
        (["1.234", "2.500"], ["0,5", "3,25"], 2.0),
        (["[1, 2]", "[3, 4]"], ["[1]", "[2, 3]"], ["1"]),
        (["[1, 2]", "[3, 4]"], ["[1, 2, 3]", "[2, 3, 4]"], ["1"]),
        (["[]", "[]"], ["[0.5, 2]", "[1.5, 3]"], [1.0, 2.0]),
        (["", ""], ["[0.5, 2]", "[1.5, 3]"], [1.0, 2.0]),
        (["13/02/2024", "14/02/2024"], ["02/13/2024", "02/14/2024"], "13/02/2024"),
    ],
)
def test_one_file_settles_how_another_is_read(stand_in, tmp_path, first, second, served):
    for name, cells in ("a.csv", first), ("b.csv", second):
        log = {"x": cells, "ad": ["tea", "wine"], "click": [1, 0]}
        pd.DataFrame(log).to_csv(tmp_path / name, sep="\t", index=False)
    (tmp_path / "empty.csv").write_text("x\tad\tclick\n")
    assert_fit_alike(tmp_path, "linucb", {"x": served}, arm="ad", reward="click", features="x")


@pytest.mark.parametrize("policy", ["linucb", "bandit"])
def test_a_file_of_records_may_lack_a_key_or_end_in_an_arm_named_total(stand_in, tmp_path, policy):
    records = [
        [{"ad": "tea", "f": {"a": 1}}, {"ad": "total", "f": {"a": 2}}],
        [{"ad": "total", "click": 1, "f": {"a": 3, "b": [0.5, 1]}, "city": "Oslo"}] * 2,
        [{"ad": "tea", "click": 1, "f": {"b": [2.5, 0]}, "city": "Rome"}],
    ]
    for i, own in enumerate(records):
        (tmp_path / f"{i}.jsonl").write_text("\n".join(map(json.dumps, own)))
    row, options = {"f": {"a": 2, "b": [1, 1]}, "city": "Oslo"}, {"features": ["f", "city"]}
    assert_fit_alike(tmp_path, policy, row, arm="ad", reward="click", missing_reward=0, **options)


@pytest.mark.parametrize("cells", [[1.5, 2.5, "oops"], ["oops"]])
def test_a_stray_word_in_a_small_file_is_named(stand_in, tmp_path, cells):
    for name, column in ("a.csv", np.linspace(0, 1, 99)), ("b.csv", cells):
        pd.DataFrame({"x": column, "ad": "tea", "click": 1}).to_csv(tmp_path / name, index=False)
    with pytest.raises(ValueError, match=r"b\.csv is 'oops'.*Correct or empty that cell"):
        distributed.fit(tmp_path, arm="ad", reward="click", features="x")


def test_a_note_is_given_once_and_a_bad_cell_is_named(stand_in, tmp_path):
    with pytest.warns(
        UserWarning, match=f"lacks a number in {LOG['age'].isna().sum()} row"
    ) as notes:
        distributed.fit(write(tmp_path, [100, 200]), "linucb", **COLUMNS)
    assert len(notes) == 1
    LOG[:3].assign(click=[1, 0, None]).to_parquet(tmp_path / "part-1b.parquet")
    with pytest.raises(ValueError, match=r"'click' in row 3 of \S*part-1b\.parquet is empty"):
        distributed.fit(tmp_path, "bandit", **COLUMNS)


def test_evaluate_knows_the_log_that_was_fitted(stand_in, tmp_path):
    columns = COLUMNS | {"features": ["city"], "propensity": "p"}
    fitted = distributed.fit(write(tmp_path, [100, 200]), "linucb", **columns)
    expected = dynucb.fit(tmp_path, "linucb", **columns)
    assert fitted._fingerprint.export()[0] == expected._fingerprint.export()[0]


def test_a_policy_object_has_its_columns_encoded_unless_all_are_numbers(stand_in, tmp_path):
    columns = COLUMNS | {"features": ["p", "slot"]}
    assert type(distributed.fit(write(tmp_path, [0, 9]), AutoUCB(2), **columns)) is AutoUCB
    assert_fit_alike(tmp_path, LinUCB(2), **COLUMNS)
    assert_fit_alike(tmp_path, LinUCB(2), {"p": 0.2, "slot": 1}, categorical="slot", **columns)


@pytest.mark.parametrize("n_shards", [None, 2])
def test_a_policy_that_does_not_add_up_learns_numbers_in_order(stand_in, tmp_path, n_shards):
    template, columns = AutoUCB(2, item_effects=True, seed=0), ["p", "slot"]
    options = COLUMNS | {"features": columns, "n_shards": n_shards}
    fitted = distributed.fit(write(tmp_path, [100, 101]), template, **options)
    template.learn(LOG[columns], LOG["click"], users=LOG["user"], arms=LOG["ad"])
    assert (fitted.n_updates, fitted.feature_names) == (SIZE, ("p", "slot"))
    ours, theirs = (p.predict(LOG[columns][:4], 1, range(4)).mean for p in (fitted, template))
    assert ours == pytest.approx(theirs, abs=0.1 if n_shards else 1e-12)


@pytest.mark.ray
def test_on_ray_it_fits_an_encoded_policy_and_a_sharded_recommender(tmp_path):
    assert_fit_alike(write(tmp_path, [100, 100, 300]), "hierarchical", propensity="p", **COLUMNS)
    options = COLUMNS | {"items": ITEMS, "time": "when"}
    sharding = {"n_shards": 2, "ray_options": {"num_cpus": 1}}  # They take all cores.
    with distributed.fit(tmp_path, "recommender", **sharding, **options) as rec:
        assert isinstance(rec, ShardedRecommender)
        assert (rec.n_updates, rec.items, rec.timeout) == (SIZE, list(range(5)), 60)
        expected = dynucb.fit(tmp_path, "recommender", **options)
        ours, theirs = (np.array(predictions(each))[:, 0, :4] for each in (rec, expected))
        assert ours == pytest.approx(theirs, abs=0.15)
        assert np.ptp(theirs) > 0.6
    LOG[:3].assign(age=[1, 0, 1e300]).to_parquet(tmp_path / "part-1b.parquet")
    with pytest.raises(ValueError, match=r"^column 'age' in row 3 of \S*part-1b\.parquet"):
        distributed.fit(tmp_path, "bandit", **COLUMNS)
