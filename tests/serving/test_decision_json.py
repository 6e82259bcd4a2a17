"""The JSON of decisions: exact, standard, and checked on the way in."""

import contextlib
import json

import numpy as np
import pytest

from dynucb import Decision, Decisions, Slate
from tests.serving.policies import ARMS, DIM, PROBE, beliefs, make


def message(**changes):
    return json.loads(make("gradient").select(PROBE, "ann").to_json()) | changes


def test_it_is_one_line_of_standard_json(explore):
    policy = make("per-user", explore=explore)
    for choice in policy.select(PROBE, "Zoë\n"), policy.rank(PROBE, 2, "Zoë\n"):
        text = choice.to_json()
        json.loads(text, parse_constant=pytest.fail)  # No NaN and no Infinity.
        assert text.isascii()
        assert "\n" not in text
        assert type(choice).from_json(text.encode()).to_json() == text


def test_every_number_comes_back_exactly():
    row = [1 / 3, 5e-324, -0.0]
    copy = Decision.from_json(make("shared").select([row]).to_json())
    assert np.array(json.loads(copy.to_json())["x"]).tobytes() == np.array(row).tobytes()


@pytest.mark.parametrize("name", [2**63, -(2**70), 0, "0", "", "名前", "\ud800", "a\0"], ids=ascii)
def test_ids_come_back_equal(name):
    copy = Decision.from_json(make("shared").select(PROBE[:1], name, [name]).to_json())
    assert (copy.user, copy.arm) == (name, name)


def test_an_empty_batch_travels(kind):
    policy = make(kind)
    batch = policy.select_many(np.empty((0, len(ARMS), DIM)), [], ARMS)
    policy.update(Decisions.from_json(batch.to_json()), [])
    assert policy.n_updates == 0


def test_unknown_fields_are_ignored():
    assert Decision.from_json(json.dumps(message(page="home"))).user == "ann"


@pytest.mark.parametrize(
    "text",
    ["", "{", "null", "[]", "7", "{}", b"\xff\xfe\xfd", None, "[" * 100_000],
    ids=lambda text: repr(text)[:12],
)
@pytest.mark.parametrize("cls", [Decision, Slate, Decisions])
def test_other_text_is_refused(cls, text):
    with pytest.raises(ValueError, match=f"not the JSON of a {cls.__name__}"):
        cls.from_json(text)


@pytest.mark.parametrize("field", ["v", "kind", "id", "user", "arm", "index", "x", "propensity"])
def test_a_missing_field_is_named(field):
    rest = {name: value for name, value in message().items() if name != field}
    with pytest.raises(ValueError, match=f"has no '{field}'"):
        Decision.from_json(json.dumps(rest))


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"v": 2}, "newer.*Upgrade"),
        ({"kind": "Slate"}, "holds a Slate"),
        ({"x": [1, np.nan, 0]}, r"x\[.*1\] is nan"),
        ({"x": [1, 1e200, 0]}, "finite"),
        ({"x": ["1", "2", "3"]}, "real numbers"),
        ({"x": 1.0}, "not a list"),
        ({"x": [[1.0]]}, "not a list"),
        ({"index": -1}, "index"),
        ({"propensity": 1.5}, "propensity"),
        ({"user": [1]}, "an id must be"),
        ({"arm": None}, "an id must be"),
        ({"draw": [0, 0.1, 0]}, "chance"),
        ({"columns": ["a", "a", "b"]}, "columns"),
        ({"columns": ["a", "a", "b", "c"]}, "columns"),
    ],
    ids=str,
)
def test_a_bad_field_is_named(changes, fault):
    with pytest.raises(ValueError, match=fault):
        Decision.from_json(json.dumps(message(**changes)))


@pytest.mark.parametrize("field", [*message(), "removals", "columns"])
def test_any_value_is_refused_or_harmless(field):
    values = [None, True, -1, 10**400, 1e308, np.inf, "text", [], {}, [2**53, 1, 1e-40], [[]]]
    for value in values:
        policy = make("gradient")
        with contextlib.suppress(ValueError):
            policy.update(Decision.from_json(json.dumps(message(**{field: value}))), 1.0)
        assert np.isfinite(beliefs(policy, ["ann"])).all()
        assert policy.epsilon_probabilities.sum() == pytest.approx(1)
