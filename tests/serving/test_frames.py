"""pandas and Polars frames as input, with columns that are aligned by name."""

import numpy as np
import pytest

import dynucb
from tests.policies.kinds import payable
from tests.serving.policies import (
    ARMS,
    BY_ARM,
    PROBE,
    beliefs,
    log,
    make,
    restarted,
    state,
    through_pickle,
)

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

NAMES = ["age", "price", "rating"]
PEOPLE = ["ann", "bo", "cy", "di"]


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def library(request):
    return request.param


def frame(library, values, names=NAMES):
    return library.DataFrame(dict(zip(names, np.transpose(values), strict=True)))


def backwards(table):
    return table[list(table.columns)[::-1]]


def trained(kind, library):
    rows = log(40, kind=kind)
    return make(kind).learn(**rows | {"features": frame(library, rows["features"])})


def test_frames_and_series_teach_what_arrays_do(kind, library):
    rows = log(60, users=PEOPLE, kind=kind) | {
        "arms": ["p", "q", "s"] * 20,
        "weights": np.arange(60) % 3,
    }
    columns = {name: library.Series(rows[name]) for name in rows.keys() - {"features"}}
    policy = make(kind).learn(frame(library, rows["features"]), **columns)
    assert policy.feature_names == tuple(NAMES)
    assert state(policy)[1] == state(make(kind).learn(**rows))[1]


TEXT, NUMBERS = ["q", "p", "q", "s"], [2**60 + 1, 3, 2**60 + 1, 2**60]
ID_COLUMNS = {
    "object": (TEXT, pd.Series(TEXT, dtype=object)),
    "string": (TEXT, pd.Series(TEXT, dtype="string")),
    "category": (TEXT, pd.Series(pd.Categorical(TEXT, ["unused", "s", "q", "p"]))),
    "category of ints": (NUMBERS, pd.Series(NUMBERS, dtype="category")),
    "Int64": (NUMBERS, pd.Series(NUMBERS, dtype="Int64")),
    "UInt64": ([2**63, 3, 3, 4], pd.Series([2**63, 3, 3, 4], dtype="UInt64")),
    "whole floats": ([4, 3, 3, 4], pd.Series([4.0, 3.0, 3.0, 4.0])),
    "mixed": ([1, "b", 1, 2], pd.Series([1, "b", 1, 2])),
    "shuffled index": (TEXT, pd.Series(TEXT, index=[3, 1, 0, 2])),
    "Index": (TEXT, pd.Index(TEXT)),
    "polars String": (TEXT, pl.Series(TEXT)),
    "polars Categorical": (TEXT, pl.Series(TEXT, dtype=pl.Categorical)),
    "polars Enum": (TEXT, pl.Series(TEXT, dtype=pl.Enum(["s", "q", "p"]))),
    "polars UInt64": (NUMBERS, pl.Series(NUMBERS, dtype=pl.UInt64)),
}


@pytest.mark.parametrize(("plain", "column"), ID_COLUMNS.values(), ids=ID_COLUMNS)
def test_ids_are_the_values_of_a_series_of_any_type(kind, plain, column):
    policy, twin = make(kind), make(kind)
    policy.learn(PROBE, payable(kind, [1, 0, 1, 2]), users=column, arms=column)
    twin.learn(PROBE, payable(kind, [1, 0, 1, 2]), users=plain, arms=plain)
    batches = [p.select_many([PROBE] * 4, ids, ids) for p, ids in [(policy, column), (twin, plain)]]
    assert [(d.user, d.arm) for d in batches[0]] == [(d.user, d.arm) for d in batches[1]]
    assert state(policy) == state(twin)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["a", None], dtype="string"),
        pd.Series(["a", None], dtype="category"),
        pd.Series([1, None], dtype="Int64"),
        pl.Series(["a", None]),
        pl.Series([1, None]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_missing_id_is_an_error_that_names_its_row(column):
    policy = make("per-user")
    with pytest.raises((TypeError, ValueError), match=r"users\[1\]"):
        policy.learn(PROBE[:2], [1, 0], users=column)
    assert policy.n_updates == 0


def typed_frames(last):
    values = {"age": [3, 4], "price": [0.5, 0.25], "rating": [True, last]}
    types = {"age": "Int8", "price": "Float32", "rating": "boolean"}
    schema = {"age": pl.Int8, "price": pl.Float32, "rating": pl.Boolean}
    return pd.DataFrame(values).astype(types), pl.DataFrame(values, schema)


@pytest.mark.parametrize("table", typed_frames(False), ids=["pandas", "polars"])
def test_nullable_and_mixed_columns_are_numbers(table):
    policy = make("shared").learn(table, table["rating"], weights=table["age"])
    twin = make("shared").learn([[3, 0.5, 1], [4, 0.25, 0]], [1, 0], weights=[3, 4])
    assert state(policy)[1] == state(twin)[1]


@pytest.mark.parametrize("table", typed_frames(None), ids=["pandas", "polars"])
def test_a_missing_value_is_an_error_that_names_its_row(table):
    policy = make("shared")
    before = state(policy)
    with pytest.raises((TypeError, ValueError), match=r"\[1(, 2)?\] is"):
        policy.learn(table, [1, 0])
    with pytest.raises((TypeError, ValueError), match=r"rewards\[1\] is"):
        policy.learn(PROBE[:2], table["rating"])
    assert state(policy) == before


def test_a_column_of_text_is_named(library):
    with pytest.raises(TypeError, match="'city'"):
        make("shared", 2).learn(library.DataFrame({"age": [1.0], "city": ["Oslo"]}), [1])


def test_a_column_of_dates_is_named(library):
    table = library.DataFrame({"age": [1.0], "day": np.array(["1970-01-02"], "datetime64[ms]")})
    with pytest.raises(TypeError, match="'day'"):
        make("shared", 2).learn(table, [1])


def choose_and_learn(policy, table):
    decision, slate = policy.select(table, "ann", ARMS), policy.rank(table, 3, "bo", ARMS)
    batch = policy.select_many(catalog=table, users=[5, "new"], arms=ARMS)
    policy.update(decision, 1.0)
    policy.update(slate, payable(policy, [1, 0, 2]))
    policy.update(batch, payable(policy, [1, -1]))
    policy.learn(table, [1, 0, 0, 1], users=PEOPLE, arms=ARMS)
    looks = policy.predict(table, "ann", ARMS), [policy.probabilities(table, "cy", ARMS)]
    return decision.arm, slate.arms, batch.arms.tolist(), np.vstack(looks).tolist(), state(policy)


def test_every_method_aligns_by_name_also_after_a_restart(kind, library, tmp_path):
    policy = trained(kind, library)
    rotated = frame(library, PROBE)[["price", "rating", "age"]]
    assert choose_and_learn(restarted(policy, tmp_path), rotated) == choose_and_learn(policy, PROBE)


def test_simulate_aligns_an_item_table_by_name(library):
    table, candidates = frame(library, PROBE), np.tile(np.arange(4), (5, 1))
    policy, twin = trained("shared", library), trained("shared", library)
    dynucb.simulate(policy, dynucb.Rounds(backwards(table), candidates, candidates=candidates))
    dynucb.simulate(twin, dynucb.Rounds(table, candidates, candidates=candidates))
    assert state(policy) == state(twin)


@pytest.mark.parametrize("kind", BY_ARM)
def test_contexts_are_aligned_by_name(kind, library):
    policy, twin = trained(kind, library), trained(kind, library)
    policy.update(policy.select_many(backwards(frame(library, PROBE))), [1, 0, 1, 0])
    twin.update(twin.select_many(PROBE), [1, 0, 1, 0])
    assert state(policy) == state(twin)


@pytest.mark.parametrize("kind", BY_ARM)
def test_a_pandas_row_is_a_context(kind):
    policy, twin = trained(kind, pd), trained(kind, pd)
    row = frame(pd, PROBE).assign(city="Oslo").iloc[1][NAMES[::-1]]
    np.testing.assert_array_equal(policy.predict(row), twin.predict(PROBE[1]))
    policy.update(policy.select(row), 1.0)
    twin.update(twin.select(PROBE[1]), 1.0)
    assert state(policy) == state(twin)
    with pytest.raises(ValueError, match=r"lacks.*'age'"):
        policy.select(row.drop("age"))


def test_decisions_made_before_any_names_were_learned_are_aligned(kind, library):
    policy, table = make(kind), frame(library, PROBE)
    decisions = [policy.select(offer, "ann", ARMS) for offer in (table, backwards(table))]
    slate, twin = policy.rank(backwards(table), 1, "ann", ARMS), make(kind)
    for decision in decisions:
        policy.update(through_pickle(decision), 1.0)
    policy.update(through_pickle(slate), [1.0])
    chosen = [*(decision.index for decision in decisions), *slate.indices]
    twin.learn(PROBE[chosen], [1, 1, 1], users=["ann"] * 3, arms=[ARMS[i] for i in chosen])
    assert policy.feature_names == tuple(NAMES)
    np.testing.assert_array_equal(beliefs(policy), beliefs(twin))


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        (["age", "rating"], r"lacks the columns \['price'\]"),
        ([*NAMES, "colour"], r"extra columns \['colour'\]"),
        (["age", "cost", "rating"], r"lacks the columns \['price'\].*extra columns \['cost'\]"),
    ],
)
def test_a_missing_or_extra_column_is_named_by_every_method(kind, library, names, fault):
    policy, table = trained(kind, library), frame(library, np.ones((4, len(names))), names)
    before = state(policy)
    for call in (
        lambda: policy.select(table, "ann", ARMS),
        lambda: policy.rank(table, 2, "ann", ARMS),
        lambda: policy.predict(table, "ann", ARMS),
        lambda: policy.probabilities(table, "ann", ARMS),
        lambda: policy.select_many(catalog=table, users=["ann"], arms=ARMS),
        lambda: policy.learn(table, np.ones(4), users=PEOPLE, arms=ARMS),
    ):
        with pytest.raises(ValueError, match=fault):
            call()
    assert state(policy) == before


def test_a_batch_given_as_a_list_of_frames_is_aligned_or_refused(library):
    policy, table = trained("shared", library), backwards(frame(library, PROBE))
    try:
        batch = policy.select_many([table, table])
    except (TypeError, ValueError):
        return
    twin = trained("shared", library)
    policy.update(batch, [1, 0])
    twin.update(twin.select_many([PROBE, PROBE]), [1, 0])
    assert state(policy) == state(twin)


def test_merge_refuses_other_columns_and_adopts_the_first(library):
    other = make("shared").learn(frame(library, PROBE, ["a", "b", "c"]), np.ones(4))
    with pytest.raises(ValueError, match="columns"):
        trained("shared", library).merge(other)
    assert make("shared").merge(other).feature_names == ("a", "b", "c")


def test_default_labels_are_not_names_and_repeated_ones_are_refused():
    assert make("shared").learn(pd.DataFrame(PROBE), np.ones(4)).feature_names is None
    with pytest.raises(ValueError, match="'age' twice"):
        make("shared").learn(pd.DataFrame(PROBE, columns=["age", "age", "price"]), np.ones(4))


def test_an_arrow_table_is_aligned_by_name():
    arrow = pytest.importorskip("pyarrow")
    policy, twin = trained("shared", pd), trained("shared", pd)
    table = arrow.table(dict(zip(NAMES[::-1], np.transpose(PROBE)[::-1], strict=True)))
    assert choose_and_learn(policy, table) == choose_and_learn(twin, PROBE)
    assert make("shared").learn(table, np.ones(4)).feature_names == tuple(NAMES[::-1])
    for name, column in ("city", ["Oslo"]), ("day", np.array(["1970-01-02"], "datetime64[ms]")):
        with pytest.raises(TypeError, match=f"'{name}'"):
            make("shared", 2).learn(arrow.table({"age": [1.0], name: column}), [1])
