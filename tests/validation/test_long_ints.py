"""An int that could not be saved is refused on entry, by a message that can itself be written."""

import json
import sys

import numpy as np
import pytest

import dynucb
from dynucb.compat.coba import CobaLearner
from tests.policies.kinds import make, state_of

HUGE, TABLE = 10**5000, np.eye(3)


@pytest.fixture(params=[0, 640, 4300, 10_000])
def digits(request):
    """The most digits of an id, under each of these settings of Python's."""
    before = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(request.param)
    yield min(request.param or 4300, 4300)
    sys.set_int_max_str_digits(before)


CALLS = {
    "users": lambda p: p.learn(TABLE, [1, 0, 1], users=[1, -HUGE, 2]),
    "mixed users": lambda p: p.learn(TABLE, [1, 0, 1], users=np.array(["a", HUGE, 2], object)),
    "batch": lambda p: p.select_many(catalog=TABLE, users=[HUGE]),
    "arms": lambda p: p.rank(TABLE, 2, 1, [1, 2, HUGE]),
    "user": lambda p: p.select(TABLE, HUGE),
    "chosen arm": lambda p: p.select(TABLE, 1, [1, 2, HUGE]),
    "friends": lambda _: dynucb.GOBLin(3, friends=[(1, HUGE)]),
    "own decision": lambda _: dynucb.Decision.of(0, features=TABLE, user=HUGE),
    "new arm": lambda _: make("per-arm").add_arm(HUGE),
    "forgotten user": lambda p: p.forget(HUGE),
    "rounds": lambda _: dynucb.Rounds(TABLE, TABLE, users=[1, 2, HUGE]),
    "seed": lambda _: dynucb.LinUCB(3, seed=HUGE),
    "n_features": lambda _: dynucb.LinUCB(HUGE),
    "coba's user": lambda p: CobaLearner(p, user=0).learn([HUGE], (1, 0, 0), 1.0),
    "coba's action": lambda _: CobaLearner(make("per-arm")).learn([1, 0, 0], HUGE, 1.0),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_it_is_refused_and_changes_nothing(call, digits):
    policy = make("per-user")
    policy.update(policy.select(TABLE, 1), 1.0)  # From now on, calls try the fast path first.
    before = state_of(policy)
    with pytest.raises(ValueError, match=rf"10\*\*5000, but an int of more than {digits:,} digits"):
        call(policy)
    assert state_of(policy) == before


def test_the_longest_id_is_saved_and_sent(digits, tmp_path):
    longest = 10**digits - 1
    policy = make("per-user").learn(TABLE, [1, 0, 1], users=[longest, -longest, 1])
    policy.save(tmp_path / "policy")
    assert state_of(dynucb.load(tmp_path / "policy")) == state_of(policy)
    assert dynucb.Decision.from_json(policy.select(TABLE, longest).to_json()).user == longest
    with pytest.raises(ValueError, match="cannot be saved"):
        policy.learn(TABLE[:1], [1], users=[longest + 1])


def test_json_with_such_an_id_is_refused(digits):
    message = json.loads(make("per-user").select(TABLE, 1).to_json()) | {"user": "HUGE"}
    with pytest.raises(ValueError, match=r"not the JSON of a Decision.*digits"):
        dynucb.Decision.from_json(json.dumps(message).replace('"HUGE"', "1" + "0" * 5000))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.update(p.select(TABLE, 1), HUGE), r"reward must be .* not about 10\*\*5000"),
        (lambda p: p.select(TABLE, [HUGE]), "user is a list that holds a number too long to show"),
        (lambda p: p.select(TABLE, 1, HUGE), r"list of ids, but it is about 10\*\*5000"),
        (lambda _: dynucb.LinUCB(3, per=HUGE), r"per must be one of .* about 10\*\*5000"),
    ],
)
def test_other_errors_about_it_still_name_their_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(make("per-user"))
