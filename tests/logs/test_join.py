"""Rewards in a second log."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from dynucb.cli import main
from tests.logs.samples import read, saved

SHOWN = {"id": ["e1", "e2", "e3"], "ad": ["a", "b", "a"], "t": [0, 10, 20]}


def joined(rewards, log=SHOWN, **options):
    return read(log, rewards=rewards, id="id", **options)["click"]


def test_a_row_without_a_reward_earns_nothing_or_what_is_said():
    assert joined({"id": ["e3", "e1"], "click": [5, 2]}) == [2, 0, 5]
    assert joined({"id": ["e3"], "click": [5]}, missing_reward=-1) == [-1, -1, 5]
    assert joined({"id": ["e2"]}, reward=None) == [0, 1, 0]


def test_ids_are_joined_as_text():
    assert joined(saved("ID;Click\n 8 ;0,5"), SHOWN | {"id": [7.0, 8.0, 9.0]}) == [0, 0.5, 0]


@pytest.mark.parametrize(
    "spell",
    [
        lambda seconds: seconds,
        lambda seconds: (1_700_000_000 + seconds) * 1000,
        lambda seconds: np.datetime64("2024-01-31T23:59:55") + seconds,
        lambda seconds: (np.datetime64("2024-01-31T23:59:55") + seconds).astype(str),
    ],
    ids=["seconds", "milliseconds", "times", "text"],
)
def test_only_rewards_within_the_window_count(spell):
    rewards = {"id": ["e1", "e2", "e3"], "click": [1, 2, 3], "t": spell(np.array([5, 16, 19]))}
    log = SHOWN | {"t": spell(np.array(SHOWN["t"]))}
    assert joined(rewards, log, time="t", window=5) == [1, 0, 0]


def test_times_that_look_like_a_spreadsheets_days_are_warned_of():
    log, rewards = SHOWN | {"t": [45300.25, 45300.5, 45301]}, {"id": ["e1"], "t": [45300.75]}
    with pytest.warns(UserWarning, match="count as seconds, but they look like .* days"):
        dynucb.fit(log, arm="ad", rewards=rewards, id="id", time="t", window=60)


def test_a_slate_is_joined_by_arm_too():
    slate = SHOWN | {"id": ["e1", "e1", "e2"]}
    assert joined({"id": ["e1"], "ad": ["b"], "click": [1]}, slate) == [0, 1, 0]
    with pytest.raises(ValueError, match=r"'id' in row 1 .* 'e1', as in another row.*--window"):
        joined({"id": ["e1"], "click": [1]}, slate)


def test_what_is_left_out_or_added_up_is_said():
    rewards = {"id": ["e1", "e1", "e2", "e9"], "click": [1, 2, 4, 8], "t": [1, 2, 99, 0]}
    with pytest.warns(UserWarning, match="1 of the 4 rewards") as caught:
        dynucb.fit(SHOWN, arm="ad", reward="click", rewards=rewards, id="id", time="t", window=9)
    fates = ["that the log lacks", "outside the window", "added to it"]
    assert all(fate in str(note.message) for fate, note in zip(fates, caught, strict=True))


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(0, 30)), min_size=1, max_size=20, unique=True
    ),
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 40), st.integers(-9, 9)), max_size=20),
    st.integers(0, 12),
)
def test_it_equals_a_plain_loop(rows, rewards, window):
    rewards, rows = [(*rows[0], 1), *rewards], sorted(rows, key=lambda row: row[1])
    expected = dict.fromkeys(rows, 0)
    for key, time, reward in rewards:
        before = [row for row in rows if row[0] == key and 0 <= time - row[1] <= window]
        if before:
            expected[before[-1]] += reward
    log = [{"id": key, "t": time, "ad": "a"} for key, time in rows]
    second = [dict(zip(["id", "t", "click"], each, strict=True)) for each in rewards]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dynucb.logs._join.PART_ROWS", 9)
        patch.setattr("dynucb.logs._batches.BATCH_ROWS", 8 * 7)
        assert joined(second, log, time="t", window=window) == list(expected.values())


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"rewards": {"id": ["E1"], "click": [1]}}, "no 'id' of the rewards is in the log"),
        ({"rewards": {"id": [""], "click": [1]}}, "row 0 of the rewards .* needs an id"),
        ({"rewards": {"id": ["e1"], "click": [None]}}, "--missing-reward 0"),
        ({"rewards": {"id": ["e1"]}}, "the rewards has no column 'click'"),
        ({"time": "t", "window": 5}, "the rewards has no column 't'"),
        ({"window": 5}, "a window needs both"),
        ({"window": -1, "time": "t"}, "window must be"),
        ({"id": None}, "a second log needs both"),
    ],
)
def test_a_bad_join(options, fault):
    with pytest.raises(ValueError, match=fault):
        read(SHOWN, **{"rewards": {"id": ["e1"], "click": [1]}, "id": "id"} | options)


def test_the_flags():
    saved("id,ad,t\ne1,a,2024-01-31 10:00\ne2,b,2024-01-31 10:00")
    saved("id,t\ne1,2024-01-31 12:00\ne2,2024-01-31 10:30", "clicks.csv")
    join = ["--rewards", "clicks.csv", "--id", "id", "--time", "t", "--window", "3600"]
    assert main(["fit", "log.csv", "--arm", "ad", *join, "--out", "p.npz"]) == 0
    assert dynucb.load("p.npz").predict().mean == pytest.approx([0, 0.5])


def test_a_window_may_be_a_timedelta():
    shown, clicks = {"id": [1, 2], "ad": ["a", "b"], "t": [0, 0]}, {"id": [1, 2], "t": [59, 61]}
    joined = {"reward": None, "rewards": clicks, "id": "id", "time": "t"}
    assert read(shown, window=timedelta(minutes=1), **joined)["click"] == [1, 0]
