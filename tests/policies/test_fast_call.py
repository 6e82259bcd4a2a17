"""Plain input stays in native code, and gets just what the careful way in Python gives."""

import contextlib
import gc
import pickle
import signal
import sys
import threading
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.errors import TypingError

import dynucb
from dynucb.engine import _fast_call, _index
from dynucb.kernels.jit import objects
from dynucb.validation import stable_hash
from tests.policies.kinds import (
    BY_ARM,
    USERS,
    every_explorer,
    every_policy,
    make,
    offer,
    per_user_policies,
    play,
    state_of,
    trained,
)

NAMES = [4, "new", 0, 2, 2]


def warm(kind, explore=None):
    policy = trained(kind, explore)
    policy.update(policy.select(offer(), "ann"), 1.0)
    return policy


def forbid_care(monkeypatch):
    monkeypatch.delattr(dynucb.Policy, "_select_with_lock")
    monkeypatch.delattr(dynucb.Policy, "_update_with_lock")


@every_policy
@every_explorer
def test_both_ways_decide_and_learn_alike(kind, explore):
    quick, careful = warm(kind, explore), warm(kind, explore)
    for t, arms in enumerate([None] * 4 + [NAMES, tuple(NAMES)] * 6):
        features, user = offer(t), ["bo", np.int64(2), 3, f"stranger {t}"][t % 4]
        one = quick.select(features, user, arms)
        quick.update(one, 0.25, weight=2)
        with careful._lock:
            other = careful.select(features, user, arms)
            careful.update(other, 0.25, weight=2)
        assert repr(one) == repr(other)
        assert type(one.user) is type(other.user)
    assert state_of(quick) == state_of(careful)


@every_policy
@pytest.mark.parametrize(
    "reward", [0.5, 1, True, *np.ones(1), np.float32(1), np.int64(1), np.True_]
)
def test_usual_input_needs_no_care(kind, reward, monkeypatch):
    policy = warm(kind)
    policy._engine_model.make_room(50)
    forbid_care(monkeypatch)
    for user, arms in ("ann", None), (2, [4, 3, 2, 1, 0]), (np.int64(3), (0, 1, 2, 3, 4)):
        policy.update(policy.select(offer(), user, arms), reward)
    if kind in BY_ARM:
        assert policy.select(offer()[0], arms=[3]).arm == 3
    assert policy.n_updates == 34


ARRAYS = [
    np.arange(5)[::-1].copy(),
    np.arange(5, dtype=np.int32),
    np.array([4, "new", 0, 2, 2], object),
    np.array(["a", "", "é\U0001f600", "a\0b", "longest"]),
]


@every_policy
@pytest.mark.parametrize("arms", ARRAYS, ids=lambda arms: str(arms.dtype))
@pytest.mark.filterwarnings("ignore:.*(looks like|both)")
def test_float32_and_arrays_of_ids_need_no_care_and_change_nothing(kind, arms, monkeypatch):
    quick, plain = warm(kind), warm(kind)
    with monkeypatch.context() as patch:
        for t in range(12):
            singles = offer(t).astype(np.float32)
            patch.delattr(dynucb.Policy, "_select_with_lock")
            one = quick.select(singles, "ann", arms)
            other = plain.select(singles.astype(float), "ann", arms.tolist())
            patch.undo()
            assert (repr(one), type(one.arm)) == (repr(other), type(other.arm))
            quick.update(one, 0.25)
            plain.update(other, 0.25)
    assert state_of(quick) == state_of(plain)


@pytest.mark.parametrize(
    "arms",
    [
        np.arange(10)[::2],
        np.arange(5, dtype=">i8"),
        np.arange(5, dtype=np.uint8),
        np.array(list("abcdefghij"))[::2],
    ],
)
def test_other_arrays_of_ids_are_read_with_care(arms):
    decision = warm("shared").select(offer(), arms=arms)
    assert decision.arm == arms.tolist()[decision.index]


def test_one_string_of_a_strided_array_is_read_whole_and_alone():
    arms = np.array(["ab", "cd", "ef"])[::2][:1]
    assert warm("shared").select(offer()[:1], arms=arms).arm == "ab"


@pytest.mark.parametrize(
    "arms", [np.zeros((1, 5), int), np.ones(5) / 2, np.array([1, 2, 3, 4, None]), np.arange(4)]
)
def test_a_bad_array_of_ids_is_refused(arms):
    with pytest.raises((TypeError, ValueError), match="arms"):
        warm("shared").select(offer(), arms=arms)


@every_policy
@pytest.mark.parametrize("user", ["ann", "a stranger"])
def test_predict_gives_the_same_both_ways_in_arrays_of_its_own(kind, user):
    policy = warm(kind)
    careful = policy.predict(offer(), user, NAMES)
    quick = policy.predict(offer(), user, NAMES)
    policy.predict(offer(1), user, NAMES)
    assert type(quick) is dynucb.Prediction
    np.testing.assert_array_equal(quick, careful)
    with pytest.raises(ValueError, match="nan"):
        policy.predict(offer() * np.nan, user, NAMES)


def test_a_second_predict_needs_no_care(monkeypatch):
    policy = warm("mean")
    first = policy.predict(offer(), "ann")
    monkeypatch.delattr(dynucb.Policy, "_predict_with_lock")
    np.testing.assert_array_equal(policy.predict(offer(), "ann"), first)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(-(2**63), 2**63 - 1) | st.text(max_size=8) | st.text(min_size=35, max_size=140),
    st.integers(1, 200),
    st.integers(0, 2**32),
)
def test_the_fast_call_places_a_stranger_by_the_hash_of_her_id(user, n_clusters, seed):
    policy, features = dynucb.DynUCB(1, n_clusters=n_clusters, seed=seed), np.ones((1, 1))
    policy.update(policy.select(features, "x" * 200 if type(user) is str else 2**101), 0.0)
    assert policy._fast.update(policy._fast.select(features, user, None), 0.0, 1.0)
    assert policy.cluster_of(user) == stable_hash(user, policy._engine.state.salt) % n_clusters


@pytest.mark.parametrize("seed", [None, 0])
def test_a_copy_places_strangers_as_its_original_does(seed):
    original, features = dynucb.DynUCB(1, seed=seed), np.ones((1, 1))
    twin, users = pickle.loads(pickle.dumps(original)), [0, -1, -(2**63), *range(1, 30)]
    for user in users:
        twin.update(twin.select(features, user), 0.0)
    assert [*map(twin.cluster_of, users)] == [*map(original.cluster_of, users)]


def test_no_signal_is_lost_while_a_stranger_is_placed():
    policy, features, raised = warm("mean"), offer(), []

    def interrupt(*_):
        raised.append(True)
        raise KeyboardInterrupt

    def serve_until_interrupted():
        raised.clear()
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        while not raised:
            policy.select(features, 10**6)

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for _ in range(100):
            with pytest.raises(KeyboardInterrupt):
                serve_until_interrupted()
    finally:
        signal.signal(signal.SIGALRM, before)


def test_given_first_clusters_and_odd_ids_are_left_to_python():
    features = np.ones((1, 1))
    for given_clusters, user in (
        ({"bo": 7}, "bo"),
        (None, "\ud800"),
        (None, 2**63),
        (None, -(2**90)),
    ):
        policy = dynucb.DynUCB(1, initial_clusters=given_clusters, seed=0)
        policy.update(policy.select(features, type(user)(1)), 0.0)
        first = policy.cluster_of(user)
        policy.update(policy.select(features, user), 0.0)
        assert policy.cluster_of(user) == first


def test_numbered_arms_that_came_out_of_order_need_no_care(monkeypatch):
    policy = dynucb.LinUCB(1, per="arm", alpha=0).learn([[1]] * 3, [3, 1, 2], arms=[2, 0, 1])
    offers = np.ones(1), np.ones((4, 1))
    for offered in offers:
        policy.select(offered)
    forbid_care(monkeypatch)
    assert [(d.index, d.arm) for d in map(policy.select, offers)] == [(0, 2), (2, 2)]


def test_users_past_the_first_dict_are_found(monkeypatch):
    monkeypatch.setattr(_index, "_FIRST_USERS", 2)
    users = [*range(-40, 40), 10**30, *"abcdefgh"]
    policy, rewards = dynucb.LinUCB(1, per="user", alpha=0), np.arange(len(users)) % 2 - 0.5
    policy.learn(np.ones((len(users), 1)), rewards, users=users).select([[1.0]], 0)
    forbid_care(monkeypatch)
    picks = [policy.select(np.array([[-1.0], [1.0]]), user).index for user in users]
    assert picks == (rewards > 0).tolist()


@pytest.mark.parametrize("method", ["select", "update"])
def test_a_call_waits_for_whoever_holds_the_lock(method):
    policy = warm("shared")
    arguments = (offer(),) if method == "select" else (policy.select(offer()), 1.0)
    caller = threading.Thread(target=getattr(policy, method), args=arguments)
    with policy._lock:
        caller.start()
        caller.join(0.2)
        assert caller.is_alive()
    caller.join()


@pytest.mark.parametrize("kind", ["shared", "per-arm", "mean"])
def test_calls_neither_leak_references_nor_drop_them(kind):
    policy, features, arms = warm(kind), offer(), [f"arm {i}" for i in range(5)]
    user, reward, bad = "".join(["a", "nn"]), float("0.5"), np.full((5, 3), np.nan)

    def serve():
        for i in range(2000):
            policy.update(policy.select(features, np.int64(1000) if i % 2 else user, arms), reward)
            if i % 5 == 0:
                policy.predict(features, user, arms)
                policy.select(features, f"stranger {i}", np.array(arms))
                policy.select(features, 10**6 + i, np.array(arms, object))
                with contextlib.suppress(ValueError):
                    policy.select(bad, user, arms)
        gc.collect()
        return [*map(sys.getrefcount, (user, reward, features, arms, *arms))], [
            *map(sys.getrefcount, (None, False, True, dynucb.Decision))
        ]

    serve()
    tracemalloc.start()
    (own, common), before = serve(), tracemalloc.get_traced_memory()[0]
    (own_later, common_later), after = serve(), tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert own_later == own
    np.testing.assert_allclose(common_later, common, rtol=0, atol=200)
    assert after - before < 10_000


@pytest.mark.parametrize("field", ["arm", "_record", "_rewarded", "_columns"])
def test_a_decision_that_lacks_a_field_raises(field):
    policy = warm("per-arm")
    decision = policy.select(offer())
    delattr(decision, field)
    with pytest.raises(AttributeError):
        policy.update(decision, 1.0)


@pytest.mark.parametrize("method", ["select", "update"])
def test_a_change_just_before_the_native_call_is_seen(method):
    """A debugger's hook lets other threads in there."""
    policy, context = dynucb.LinUCB(1, per="arm", arms=["old"]), np.ones(1)
    decision = policy.select(context)
    policy.update(policy.select(context), 0.0, weight=0)
    changes = [
        lambda: (
            (policy.remove_arm("old"), policy.add_arm("new"))
            if method == "select"
            else (policy.set_params(ridge=2.0), gc.collect())
        )
    ]
    policy._engine_model.make_room(1)

    def hook(frame, event, function):
        if event == "c_call" and function.__name__ == "fast_call" and changes:
            changes.pop()()

    sys.setprofile(hook)
    try:
        result = policy.select(context) if method == "select" else policy.update(decision, 1.0)
    finally:
        sys.setprofile(None)
    assert not changes
    assert result.arm == "new" if method == "select" else policy.n_updates == 1


def is_native(policy):
    return [type(call) is type(len) for call in (policy._fast.select, policy._fast.update)]


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (objects, "FLAGS", 10),
        (objects, "AXES", 3),
        (objects, "LETTER", 0),
        (objects, "SHORT_INT", 1),
        (objects, "C_FUNCTIONS", ["PyNothing_New"]),
        (_fast_call, "HEAD", 1),
        (_fast_call.sysconfig, "get_config_var", lambda name: 1),
        (_fast_call, "address_of_routine", Mock(side_effect=TypingError("a later Numba"))),
        (_fast_call.os, "environ", {"DYNUCB_FAST_CALL": "0"}),
    ],
)
def test_a_failed_assumption_leads_to_the_locked_way(module, name, value, monkeypatch):
    quick = warm("mean")
    assert is_native(quick) == [True, True]
    for cached in "layout_of", "_define":
        monkeypatch.setattr(_fast_call, cached, getattr(_fast_call, cached).__wrapped__)
    monkeypatch.setattr(module, name, value)
    locked = warm("mean")
    assert is_native(locked) == [False, False]
    assert play(locked) == play(quick)


@pytest.mark.parametrize("kind", ["per-user", "club", "hierarchical"])
def test_a_stranger_is_served_natively(kind, monkeypatch):
    policy = warm(kind)
    expected = policy.predict(offer(), "stranger").score.argmax()
    forbid_care(monkeypatch)
    assert policy.select(offer(), "stranger").index == expected


@per_user_policies
def test_newcomers_are_enrolled_natively_as_they_are_with_the_lock(kind, monkeypatch):
    monkeypatch.setattr(_index, "_FIRST_USERS", 20)
    own = {"friends": [(2, 3), (3, 99), (99, 105)]} if kind == "goblin" else {}  # Ids of one class.
    quick, careful, slow = make(kind, **own), make(kind, **own), Mock(wraps=dynucb.engine.update)
    for policy in quick, careful:
        for user in USERS:
            policy.forget(user)
    for user in range(100, 160):
        decision = careful.select(offer(user), user, range(5))
        with careful._lock:
            careful.update(decision, 1.0)
        with monkeypatch.context() as patch:
            patch.setattr(dynucb.engine, "update", slow)
            quick.update(quick.select(offer(user), user, range(5)), 1.0)
        if user == 130:
            quick.forget(110)
            careful.forget(110)
    assert state_of(quick) == state_of(careful)
    assert slow.call_count < 15 or kind == "club"  # Its founders' ids are of two classes.
    with pytest.warns(UserWarning, match="different ids"):
        quick.update(quick.select(offer(), "159", range(5)), 1.0)
