"""Numbers and ids give the same results in whatever form users bring them."""

import enum
import pickle

import numpy as np
import pytest

import dynucb
from tests.policies.kinds import (
    BY_ARM,
    DIM,
    USERS,
    every_explorer,
    every_policy,
    make,
    offer,
    payable,
    per_arm_policies,
    per_arm_ridge_policies,
    per_user_policies,
    predictions,
    ridge_policies,
    traffic,
    trained,
)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(float).reshape(array.shape)
    shifted[:] = array
    assert not shifted.flags.aligned
    return shifted


class Subclass(np.ndarray):
    pass


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": tuple,
    **{
        dtype: lambda array, dtype=dtype: array.astype(dtype)
        for dtype in [
            "bool",
            "int8",
            "uint64",
            "float16",
            "float32",
            "longdouble",
            ">f8",
            ">i4",
            "O",
        ]
    },
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "spaced rows": lambda array: np.repeat(array, 2, axis=0)[::2],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "subclass": lambda array: array.view(Subclass),
    "masked nowhere": np.ma.array,
    "unpickled": lambda array: pickle.loads(pickle.dumps(array)),
}


def use_every_method(policy, form):
    random = np.random.default_rng(0)

    def bits(*shape):
        return form(random.integers(2, size=shape).astype(float))

    policy.learn(bits(6, DIM), bits(6), users=USERS, arms=range(6), weights=bits(6))
    decision, slate = policy.select(bits(9, DIM), "bo"), policy.rank(bits(9, DIM), 3, "bo")
    batch = policy.select_many(bits(6, 9, DIM), USERS)
    policy.update(decision, bits(1)[0], weight=bits(1)[0])
    policy.update(slate, bits(3), weight=bits(3))
    policy.update(batch, bits(6))
    rounds = dynucb.Rounds(bits(9, DIM), bits(6, 2), candidates=bits(6, 2), users=USERS)
    return [
        [decision.index, *slate.indices, *batch.indices],
        policy.select_many(catalog=bits(9, DIM), users=USERS).indices.tolist(),
        dynucb.simulate(policy, rounds).indices.tolist(),
        np.array(policy.predict(bits(9, DIM), "bo")).tolist(),
        policy.probabilities(bits(9, DIM), "bo").tolist() if policy.explore is None else None,
    ]


@every_policy
@every_explorer
def test_every_form_of_array_gives_the_same_results(kind, explore):
    expected = use_every_method(make(kind, explore), np.array)
    for name, form in FORMS.items():
        assert use_every_method(make(kind, explore), form) == expected, name


@ridge_policies
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_ones_of_any_type_do_not_overflow(kind, form):
    policy, ones = make(kind, dim=1), np.ones((200, 1))
    policy.learn(form(ones), form(ones[:, 0]), users=["ann"] * 200, arms=[0] * 200)
    mean, width, _ = policy.predict(form(ones[:1]), "ann")
    assert mean + width == pytest.approx([1.06556], abs=1e-5)


@every_policy
def test_a_broadcast_row_is_so_many_rows(kind):
    policy, rows = trained(kind), np.broadcast_to(offer()[0], (5, DIM))
    np.testing.assert_array_equal(policy.predict(rows, "ann"), policy.predict(rows.copy(), "ann"))


@every_policy
def test_input_is_left_alone_and_output_is_the_callers(kind):
    policy, log, features = make(kind), traffic(20, kind=kind), offer()
    policy.learn(**log)
    first = policy.predict(features, "ann")
    kept = np.array(first)
    policy.update(policy.rank(features, 3, "ann"), log["rewards"][:3])
    policy.predict(offer(1), "bo")
    np.testing.assert_array_equal(first, kept)
    np.testing.assert_array_equal(features, offer())
    np.testing.assert_equal(log, traffic(20, kind=kind))


class Colour(enum.StrEnum):
    RED = "red"


class Size(enum.IntEnum):
    BIG = 12


@every_policy
@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (np.int8(7), 7),
        (np.uint64(2**63), 2**63),
        (7.0, 7),
        (np.float32(7), 7),
        (np.str_("zoë"), "zoë"),
        (Colour.RED, "red"),
        (Size.BIG, 12),
        (2**200, 2**200),
        (-1, -1),
        ("", ""),
    ],
    ids=repr,
)
def test_ids_come_back_plain_and_equal(kind, given, plain, tmp_path):
    policy, expected = make(kind), make(kind)
    decision = policy.select(offer(count=1), given, [given])
    assert (decision.user, decision.arm) == (plain, plain)
    assert type(decision.user) is type(decision.arm) is type(plain)
    assert policy.select_many([offer(count=1)], [given], [given]).arms.tolist() == [plain]
    policy.update(decision, 1.0)
    policy.learn(
        offer(count=1), payable(kind, [2.0]), users=np.array([given]), arms=np.array([given])
    )
    expected.learn(
        offer(count=1)[[0, 0]], payable(kind, [1.0, 2.0]), users=[plain] * 2, arms=[plain] * 2
    )

    policy.save(tmp_path / "policy.npz")
    for served in policy, dynucb.load(tmp_path / "policy.npz"):
        assert served.arms == [plain] * (kind in BY_ARM)
        assert served.predict(offer(count=1), given, [given]) == expected.predict(
            offer(count=1), plain, [plain]
        )


@every_policy
@pytest.mark.parametrize(
    "column",
    [tuple, iter, np.array, *(lambda ids, t=t: np.array(ids, t) for t in ["u1", ">i8", "f8", "O"])],
)
def test_a_column_of_ids_may_be_any_sequence(kind, column):
    log = traffic(30, users=[9, 3, 8, 2], kind=kind)
    converted = log | {key: column(log[key]) for key in ("users", "arms")}
    policy, expected = make(kind).learn(**converted), make(kind).learn(**log)
    assert policy.arms == expected.arms
    np.testing.assert_array_equal(predictions(policy, [9, 3]), predictions(expected, [9, 3]))


@per_arm_policies
def test_mixed_arms_keep_their_types(kind, tmp_path):
    make(kind, arms=[1, "b"]).save(tmp_path / "policy.npz")
    policy = dynucb.load(tmp_path / "policy.npz")
    assert policy.arms == [1, "b"]
    assert set(policy.select_many(np.ones((50, DIM))).arms.tolist()) == {1, "b"}


@per_arm_ridge_policies
def test_arms_that_differ_only_in_type_warn_and_are_learned(kind):
    policy = make(kind, dim=1, arms=[0, 1])
    with pytest.warns(UserWarning, match="arm '0' and arm 0"):
        policy.learn([[1], [1]], [1, 1], arms=["0", "1"])
    assert policy.arms == [0, 1, "0", "1"]
    assert policy.predict([1]).mean == pytest.approx([0, 0, 0.5, 0.5])


@per_user_policies
def test_users_who_differ_only_in_type_warn_and_are_learned(kind):
    policy = trained(kind)
    with pytest.warns(UserWarning, match="user '2' and user 2"):
        policy.update(policy.select(offer(), "2"), 1.0)
    assert policy.n_updates == 31


@every_policy
def test_a_raw_timestamp_warns_once_and_scores_stay_finite(kind):
    policy, features = make(kind), offer()
    features[:, 0] = 1.7e9 + 60 * np.arange(5)
    with pytest.warns(UserWarning, match="Scale the features") as caught:
        first = policy.select(features, "ann")
    assert [warning.filename for warning in caught] == [__file__]
    policy.update(first, 1.0)
    for t in range(200):
        features[:, 0] += 60
        policy.update(policy.select(features, USERS[t % 6]), t % 2)
    assert np.isfinite(policy.predict(features, "ann")).all()
