"""SciPy's sparse matrices and arrays give what their dense forms give."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

import dynucb
from dynucb.compat.coba import CobaLearner
from dynucb.compat.mabwiser import MAB, LearningPolicy
from dynucb.compat.obp import OBPPolicy
from dynucb.validation._arrays import MOST_MADE_DENSE, as_floats
from tests.policies.kinds import make, state_of

ENCODED = OneHotEncoder().fit_transform([["a"], ["c"], ["b"], ["a"]])
DENSE, REWARDS = ENCODED.toarray(), [1.0, 0.5, 0.0, 0.25]
FORMS = {
    "encoded": ENCODED,
    "columns of ints": sparse.csc_array(ENCODED, dtype=np.int8),
    "coordinates": sparse.coo_array(ENCODED),
    "keys": sparse.dok_array(ENCODED),
    "list of matrix rows": list(sparse.csr_matrix(ENCODED)),
    "list of vectors": [sparse.coo_array(row) for row in DENSE],
    "some rows dense": [DENSE[0], *sparse.csr_matrix(ENCODED)[1:]],
}


def history(kind, table):
    policy = make(kind).learn(table, REWARDS, users=[1, 2, 1, 1], arms=[0, 1, 2, 3])
    policy.update(policy.select(table, 1, range(4)), 1.0)
    policy.update(policy.rank(table, 2, 2, range(4)), [1.0, 0.0])
    policy.update(policy.select_many([table, table], [1, 2], range(4)), [0.0, 1.0])
    return np.array(policy.predict(table, 1, range(4))).tolist(), state_of(policy)


@pytest.mark.parametrize("kind", ["per-user", "per-arm"])
@pytest.mark.parametrize("table", FORMS.values(), ids=FORMS)
def test_sparse_rows_are_scored_and_learned_as_dense_ones(kind, table):
    assert history(kind, table) == history(kind, DENSE)


@pytest.mark.parametrize("row", [sparse.csr_matrix(DENSE)[1], sparse.coo_array(DENSE[1])])
def test_a_sparse_row_is_a_context(row):
    policy = make("per-arm").learn(DENSE, REWARDS, arms=["p", "q", "p", "q"])
    assert_array_equal(policy.predict(row), policy.predict(DENSE[1]))
    assert policy.select_many([row, row]).arms.tolist() == [policy.select(DENSE[1]).arm] * 2


def test_rounds_and_data_sets_take_sparse_tables():
    rounds = dynucb.Rounds(ENCODED, ENCODED)
    assert_array_equal(rounds.features, DENSE)
    assert_array_equal(rounds.rewards, DENSE)
    made = [dynucb.datasets.classification(table, [0, 1, 0, 1]) for table in (ENCODED, DENSE)]
    assert_array_equal(made[0].features, made[1].features)


def test_adapters_take_sparse_rows():
    def results(table, rows):
        mab = MAB([0, 1], LearningPolicy.LinUCB())
        mab.fit([0, 1, 0, 1], REWARDS, table)
        by_context, by_action, obp = make("per-arm"), make("shared"), make("per-arm")
        CobaLearner(by_context).learn(rows[1], "tea", 1.0)
        CobaLearner(by_action).learn(None, rows[2], 1.0)
        CobaLearner(by_action).predict(None, rows)
        OBPPolicy(obp, 2).update_params(1, 1.0, rows[1])
        return mab.predict_expectations(rows), *map(state_of, (by_context, by_action, obp))

    for rows in list(sparse.csr_matrix(ENCODED)), [sparse.dok_array(row[None]) for row in DENSE]:
        assert results(ENCODED, rows) == results(DENSE, list(DENSE))


def test_a_sparse_nan_is_named():
    with pytest.raises(ValueError, match=r"features\[0, 2\] is nan"):
        make("shared").learn(sparse.csr_array([[0, 0, np.nan]]), [1])


def test_too_much_to_make_dense_is_refused_before_any_memory_is_taken():
    half = sparse.coo_array((2, MOST_MADE_DENSE // 4 + 1))
    for table in sparse.coo_array((10**6, 10**6)), [half, half]:
        with pytest.raises(ValueError, match=r"The limit is 134,217,728: pass fewer rows"):
            as_floats("features", table)
