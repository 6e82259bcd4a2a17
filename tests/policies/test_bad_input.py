"""Bad input raises a clear error and changes nothing, not even the random state."""

import copy

import numpy as np
import pytest

import dynucb
from tests.policies.kinds import (
    BY_ARM,
    BY_USER,
    CLICK_POLICIES,
    DIM,
    EXPLORERS,
    every_explorer,
    every_policy,
    make,
    offer,
    per_arm_policies,
    per_user_policies,
    play,
    state_of,
    traffic,
    trained,
)

NOT_NUMBERS = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf, "1e200": 1e200}
NEW = ["n0", "n1", "n2", "n3", "n4"]  # a refused call must not register them
ID_RULE = "an id must be an int or a string"


def spoiled(values, position, value):
    array = np.array(values, float)
    array[position] = value
    return array


def log(**changes):
    """Rows that every kind takes, but for the changes."""
    return traffic(5, kind="logistic") | {"users": NEW, "arms": NEW} | changes


def bad_offers():
    """For each fault, the arguments of `select` and what the error must say."""
    for name, value in NOT_NUMBERS.items():
        yield name, {"features": spoiled(offer(), (4, 2), value)}, r"features\[4, 2\]"
    yield "wide", {"features": offer(dim=DIM + 1)}, r"\(5, 4\).*n_features=3"
    yield "narrow", {"features": offer(dim=DIM - 1)}, r"\(5, 2\).*n_features=3"
    yield "no columns", {"features": offer(dim=0)}, "n_features=3"
    yield "no rows", {"features": offer(count=0), "arms": None}, "no candidates"
    yield "no arms", {"arms": []}, "no candidates"
    yield "a cube", {"features": offer()[None]}, r"shape \(1, 5, 3\)"
    yield "a scalar", {"features": 1.0}, r"shape \(\)"
    yield "ragged", {"features": [[1, 2, 3], [1, 2]]}, "different lengths"
    yield "text", {"features": offer().astype(str)}, "real numbers"
    yield "complex", {"features": offer() + 1j}, "real numbers"
    yield "a gap", {"features": [[1, None, 3]] * 5}, r"features\[0, 1\] is None"
    yield "masked", {"features": np.ma.masked_less(offer(), 0)}, "masked"
    yield "a huge int", {"features": [[1, 10**400, 3]] * 5}, "features"
    yield "few arms", {"arms": NEW[:4]}, "4 ids.*5 candidates"
    yield "many arms", {"arms": [*NEW, "n5"]}, "6 ids.*5 candidates"
    yield "arms as text", {"arms": "abcde"}, "list of ids"
    yield "arms in no order", {"arms": set(NEW)}, "list of ids"
    yield "a bad arm", {"arms": [*NEW[:4], None]}, rf"arms\[4\].*{ID_RULE}"
    for user in np.nan, 7.5, [7], b"ann", (1, 2):
        yield f"user {user}", {"user": user}, ID_RULE


def bad_calls():
    """For each fault, a call that has it and what the error must say."""
    for fault, changes, message in bad_offers():
        arguments = {"features": offer(), "user": "new", "arms": NEW} | changes
        for method in "select", "predict", "probabilities":
            yield f"{method}: {fault}", lambda p, m=method, a=arguments: getattr(p, m)(**a), message
        yield f"rank: {fault}", lambda p, a=arguments: p.rank(k=2, **a), message
    for k in 0, -1, 1.5, None, True:
        yield f"rank: k={k}", lambda p, k=k: p.rank(offer(), k, "ann"), "k must be"

    cube, two = np.array([offer(), offer()]), NEW[:2]
    batches = {
        "wide": ({"features": np.ones((2, 5, 4))}, "n_features=3"),
        "no candidates": ({"features": np.ones((2, 0, 3))}, "no candidates"),
        "few users": ({"users": NEW[:1]}, r"1 ids.*\(2, 5, 3\)"),
        "a bad user": ({"users": ["ann", None]}, rf"users\[1\].*{ID_RULE}"),
        "few arms": ({"arms": two}, "2 ids.*5 candidates"),
        "both tables": ({"catalog": offer()}, "either features or catalog"),
        "no table": ({"features": None}, "either features or catalog"),
        "a cube as catalog": ({"features": None, "catalog": cube}, "catalog="),
        "a vector": ({"features": np.ones(3)}, r"shape \(3,\)"),
    }
    logs = {
        "wide": (log(features=offer(dim=4)), r"\(5, 4\).*n_features=3"),
        "a vector": (log(features=np.ones(5)), r"shape \(5,\)"),
        "few rewards": (log(rewards=[1, 2]), r"\(2,\).*\(5, 3\)"),
        "a column of rewards": (log(rewards=np.ones((5, 1))), r"\(5, 1\).*\(5, 3\)"),
        "rewards as text": (log(rewards=list("10101")), "real numbers"),
        "few weights": (log(weights=[1, 2]), r"\(2,\).*\(5, 3\)"),
        "a negative weight": (log(weights=[1, -1, 1, 1, 1]), r"weights\[1\] is -1"),
        "few users": (log(users=two), r"2 ids.*\(5, 3\)"),
        "few arms": (log(arms=two), r"2 ids.*\(5, 3\)"),
        "a bad user": (log(users=[1, 2, 3, 4, 4.5]), rf"users\[4\].*{ID_RULE}"),
        "a bad arm": (log(arms=np.array([1, 2, 3, 4, np.nan])), rf"arms\[4\].*{ID_RULE}"),
    }
    for name, value in NOT_NUMBERS.items():
        batches[name] = {"features": spoiled(cube, (1, 4, 0), value)}, r"\[1, 4, 0\]"
        for key, at in ("features", (1, 0)), ("rewards", 1), ("weights", 1):
            column = spoiled(log(weights=np.ones(5))[key], at, value)
            logs[f"{name} in {key}"] = log(**{key: column}), rf"{key}\[1.*no rows were learned"
    for fault, (changes, message) in batches.items():
        arguments = {"features": cube, "users": two} | changes
        yield f"select_many: {fault}", lambda p, a=arguments: p.select_many(**a), message
    for fault, (arguments, message) in logs.items():
        yield f"learn: {fault}", lambda p, a=arguments: p.learn(**a), message

    for thing in None, 3, "a decision", [1]:
        yield f"update: {thing}", lambda p, thing=thing: p.update(thing, 1.0), "what select"
    for factor in 0, -0.5, 1.5, np.nan, np.inf, "0.5", None:
        yield f"decay: {factor}", lambda p, factor=factor: p.decay(factor), "factor"
    yield "merge: itself", lambda p: p.merge(p), "itself"
    yield "merge: no policy", lambda p: p.merge("other.npz"), "must be a policy"
    yield "set_params: unknown", lambda p: p.set_params(alpha=3, beta=1), "no setting 'beta'"
    yield "set_params: fixed", lambda p: p.set_params(alpha=3, ridge=2), "ridge cannot change"
    yield "set_params: explore", lambda p: p.set_params(alpha=3, explore=0.1), "explore must be"
    yield "set_params: alpha", lambda p: p.set_params(alpha=-1, explore=None), "alpha must be"


BAD_CALLS = {fault: (call, message) for fault, call, message in bad_calls()}


def own_words(kind, fault):
    """What a kind says if it lacks the method or the setting altogether."""
    if kind in CLICK_POLICIES and fault.startswith("merge"):
        return "cannot merge"
    return "no setting 'ridge'" if (kind, fault) == ("auto", "set_params: fixed") else None


def refusal(message):
    return pytest.raises((ValueError, TypeError), match=message)


@pytest.mark.parametrize(("call", "message"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_the_error_says_what_is_wrong(call, message):
    for kind in "shared", "per-arm", "mean":
        with refusal(message):
            call(trained(kind, rows=3))


@every_policy
@every_explorer
def test_refused_calls_change_nothing(kind, explore):
    policy, untouched = trained(kind, explore), trained(kind, explore)
    for fault, (call, message) in BAD_CALLS.items():
        with refusal(own_words(kind, fault) or message):
            call(policy)
    assert state_of(policy) == state_of(untouched)
    assert play(policy) == play(untouched)


@every_policy
@every_explorer
def test_a_refused_reward_can_be_given_again(kind, explore):
    policy = trained(kind, explore)
    decision, slate = policy.select(offer(), "new", NEW), policy.rank(offer(), 2, "new", NEW)
    batch, before = policy.select_many([offer()] * 2, NEW[:2], NEW), state_of(policy)
    for value in *NOT_NUMBERS.values(), None, "1", [1.0, 2.0], 1j, 10**400:
        with refusal("reward"):
            policy.update(decision, value)
        with refusal("weight"):
            policy.update(decision, 1.0, weight=value)
    with refusal("weight"):
        policy.update(decision, 1.0, weight=-1.0)
    for several in slate, batch:
        for value in *NOT_NUMBERS.values(), None:
            with refusal(r"rewards\[1\]"):
                policy.update(several, [1.0, value])
            with refusal(r"weights\[1\]"):
                policy.update(several, [1.0, 1.0], weight=[1.0, value])
        for rewards in 1.0, [1.0], [1.0] * 3:
            with refusal("rewards has shape.*2 choices"):
                policy.update(several, rewards)
    assert state_of(policy) == before

    policy.update(decision, 1.0)
    policy.update(slate, [1.0, 0.0])
    policy.update(batch, [1.0, 0.0])
    assert policy.n_updates == 35


@every_policy
@pytest.mark.parametrize("position", [0, 7, 8, 100, 17 * 33 - 2, 17 * 33 - 1])
def test_nan_is_found_wherever_it_stands(kind, position):
    features = spoiled(offer(count=33, dim=17), divmod(position, 17), np.nan)
    with refusal(r"features\[{}, {}\] is nan".format(*divmod(position, 17))):
        make(kind, dim=17).select(features, "ann")


@per_user_policies
def test_a_policy_that_learns_by_user_needs_one(kind):
    policy, nameless = trained(kind), make("shared")
    before = state_of(policy)
    for call in (
        lambda: policy.select(offer()),
        lambda: policy.rank(offer(), 2),
        lambda: policy.predict(offer()),
        lambda: policy.probabilities(offer()),
        lambda: policy.select_many([offer()]),
        lambda: policy.learn(**log(users=None)),
        lambda: policy.update(nameless.select(offer()), 1.0),
        lambda: policy.update(nameless.rank(offer(), 2), [1.0, 1.0]),
    ):
        with refusal("needs.*users?="):
            call()
    with refusal(ID_RULE):
        policy.forget(None)
    assert state_of(policy) == before


@per_arm_policies
def test_a_per_arm_policy_needs_to_know_the_arms(kind):
    with refusal("knows no arms"):
        make(kind).select(np.ones(DIM))
    policy = make(kind, arms=["p", "q"])
    before = state_of(policy)
    for call, message in (
        (lambda: policy.learn(**log(arms=None)), "needs arms="),
        (lambda: policy.select(offer()), "5 candidates.*2 arms"),
        (lambda: policy.select(np.ones(DIM + 1)), "n_features=3"),
        (lambda: policy.remove_arm("s"), "no arm 's'"),
        (lambda: policy.add_arm(0.5), ID_RULE),
    ):
        with refusal(message):
            call()
    assert state_of(policy) == before


@every_policy
def test_methods_that_do_not_apply_say_so(kind):
    policy = trained(kind)
    if kind not in BY_USER:
        with refusal("by user"):
            policy.forget("ann")
    if kind not in BY_ARM:
        for method in policy.add_arm, policy.remove_arm:
            with refusal("by arm"):
                method(0)
        with refusal("a row for each candidate"):
            policy.select(np.ones(DIM), "ann")
        with refusal("catalog="):
            policy.select_many(offer(), NEW)


@every_policy
def test_a_warning_that_is_raised_changes_nothing(kind):
    policy = trained(kind, EXPLORERS["epsilon"])
    untouched = copy.deepcopy(policy)
    with pytest.raises(UserWarning, match="Scale the features"):
        policy.learn(**log(features=1e9 * offer()))
    with pytest.raises(UserWarning, match="Scale the features"):
        policy.select(1e9 * offer(), "ann")
    if kind in BY_USER + BY_ARM:
        with pytest.raises(UserWarning, match="different ids"):
            policy.learn(**log(users=[*NEW[:4], "2"], arms=[*NEW[:4], "2"]))
    assert state_of(policy) == state_of(untouched)


BAD_SETTINGS = {
    "n_features": [0, -1, 2.5, "3", None, True, 10**9],
    "alpha": [-1, np.nan, np.inf, 1e200, "1", None, [1.0]],
    "ridge": [0, -1, np.nan, np.inf, 1e-200, "1", None],
    "explore": [0.1, "thompson", dynucb.Thompson, dynucb.Explorer()],
    "adapt": [None, 1, "no"],
    "item_effects": [None, 0, "no"],
    "seed": [-1, 0.5, "0", np.random.default_rng(0)],
    "n_jobs": [0, 1.5, "2", True, 10**9],
    "per": ["item", "", 0, ["arm"]],
    "arms": [["p", "p"], [1, 1.0], "pq", [None], 3],
    "n_clusters": [0, -1, 2.5, None, 10**12],
    "centroid": ["median", None],
    "initial_clusters": [{"ann": 3}, {"ann": -1}, {"ann": 0.5}, {None: 0}, [0, 1]],
    "users": [["ann", "ann"], "ann", 5, [0.5], None],
    "friends": ["ab", 3, [("ann",)], [("ann", None)], np.zeros((2, 3))],
    "steps": [-1, 2.5, None, 10**9],
    "alpha2": [-1, np.nan, np.inf, None],
    "graph": ["ring", None, 3, [("ann", "nobody")], [("ann", "bo", 2)], [("ann", "bo"), ("ann",)]],
}


@every_policy
def test_bad_settings_are_refused_by_name(kind):
    policy = make(kind)
    before, settings = state_of(policy), policy.get_params()
    for name in settings:
        for value in BAD_SETTINGS[name]:
            with refusal(name):
                type(policy)(**settings | {name: value})
            with refusal(name):
                policy.set_params(**{name: value})
    assert state_of(policy) == before


def test_the_base_class_cannot_be_made():
    with pytest.raises(TypeError, match="Make an AutoUCB"):
        dynucb.Policy()
