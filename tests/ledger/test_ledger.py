"""Input, settings, changes, retention and erasure."""

import copy
import datetime
import decimal
import pickle
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import Ledger
from tests.ledger.kinds import ARMS, TABLE, bandit, eventually, files_with, play, recommender


def test_the_log_has_the_context_the_offer_and_the_propensity(folder):
    context = {
        "when": datetime.datetime(2024, 5, 1, 12, 30),
        "tags": {"b", "a"},
        "vector": np.arange(2.0),
        "price": decimal.Decimal("1.5"),
        np.int64(3): {"inner": np.float32(2), "gap": pd.NA},
        "name": "Zoë \ud800",
    }
    with Ledger(folder, bandit) as ledger:
        decision = ledger.select(context, iter(["tea", 7]), user=12)
        (row,) = ledger.decisions()
    assert row.pop("time") > 0
    assert row.pop("context") == {
        "when": "2024-05-01T12:30:00",
        "tags": ["a", "b"],
        "vector": [0, 1],
        "price": 1.5,
        "3": {"inner": 2, "gap": None},
        "name": "Zoë \ud800",
    }
    made = {"id": decision.id, "arm": decision.arm, "propensity": 0.5, "position": 0}
    asked = {"user": "12", "offer": ["tea", 7], "features": None}
    assert row == made | asked | {"reward": None, "status": "pending"}


@pytest.mark.parametrize("size", [6, 300])
def test_a_recommenders_offer_is_the_eligible_items_or_their_number(folder, size):
    with Ledger(folder, dynucb.Recommender) as ledger:
        ledger.add_items(range(size + 1), {"rank": range(size + 1)})
        ledger.remove_items([size])
        ledger.recommend()
        ledger.recommend(exclude={0, 1, -5}, where={"rank": slice(1, None)})
        ledger.recommend(among=[4, 3, 2, 1], exclude=[3], where={"rank": slice(2, None)})
        assert not ledger.reward(ledger.recommend(among=[1], exclude=[1]).id, 1)
        assert ledger.status()["pending"] == 3
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        offers = [text for (text,) in db.execute("SELECT offer FROM decisions")]
    whole = ["[0,1,2,3,4,5]", "[2,3,4,5]"] if size == 6 else ["300", "298"]
    assert offers == [*whole, "[4,2]", "[]"]


def test_bad_input_is_refused_and_changes_nothing(folder):
    with Ledger(folder, lambda: dynucb.LogisticUCB(2)) as ledger:
        one, slate = ledger.select(TABLE, arms=ARMS), ledger.rank(TABLE, 2, arms=ARMS)
        before = list(ledger.decisions())
        for call, message in [
            (lambda: ledger.reward(one.id, np.nan), "finite number"),
            (lambda: ledger.reward(one.id, 2), "from 0 to 1"),
            (lambda: ledger.reward(one.id, "1"), "single number"),
            (lambda: ledger.reward(one, 1), "decision.id"),
            (lambda: ledger.reward(one.id, 1, arm="milk"), "was not shown"),
            (lambda: ledger.reward(slate.id, 1), "arm="),
            (lambda: ledger.reward(slate.id, [1, 0, 0]), "3 numbers"),
            (lambda: ledger.reward(slate.id, [1, np.nan]), r"reward\[1\]"),
            (lambda: ledger.select(TABLE * np.nan), "nan"),
            (lambda: ledger.recommend("ann"), "no catalogue"),
            (lambda: ledger.add_items([1]), "no method add_items"),
            (lambda: ledger.add_arm("milk"), "by arm"),
            (lambda: ledger.policy.set_params(ridge=9), "cannot change in a ledger"),
            (lambda: ledger.policy.update(one, 1), "ledger.reward"),
            (lambda: ledger.policy.learn(TABLE, [0, 0, 1]), "only this process"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                call()
        for unknown in "", "x", "\ud800", "f" * 32, one.id[:-1] + "9", f"{slate.id}-2":
            assert not ledger.reward(unknown, 1)
        assert list(ledger.decisions()) == before
        assert ledger.status() == {"learned": 0, "pending": 2}
        assert ledger.reward(one.id, True)
    with pytest.raises(ValueError, match="closed"):
        ledger.select(TABLE)


def test_a_bad_folder_or_setting_is_named(folder, tmp_path):
    for settings, message in [
        ({"timeout": 0}, "timeout"),
        ({"hold": "yes"}, "hold"),
        ({"max_decisions": 0.5}, "max_decisions"),
        ({"policy": None}, "holds no policy"),
    ]:
        with pytest.raises((TypeError, ValueError, OSError), match=message):
            Ledger(folder, **{"policy": bandit} | settings)
        assert not folder.exists()
    with pytest.raises(TypeError, match="can be saved"):
        Ledger(folder, dynucb.Popularity)
    Ledger(folder, bandit).close()
    with pytest.raises(NotADirectoryError, match="is a file"):
        Ledger(folder / "policy.npz", bandit)
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="Upgrade"):
        Ledger(folder)
    (folder / "ledger.sqlite").write_text("not a database" * 100)
    with pytest.raises(ValueError, match="damaged"):
        Ledger(folder)


def test_the_folder_keeps_its_settings(folder, wait):
    Ledger(folder, bandit, timeout=datetime.timedelta(seconds=50), hold=True).close()
    with Ledger(folder) as ledger:
        ledger.reward(ledger.select().id, 1)
        assert ledger.status()["learned"] == 0
        wait(51)
        assert ledger.status()["learned"] == 1


def test_time_outs_and_checkpoints_need_no_call(folder):
    with Ledger(folder, bandit, timeout=0.01, checkpoint_every=0.01) as ledger:
        ledger.select()
        eventually(lambda: dynucb.load(folder / "policy.npz", seed=0).n_updates == 1)


@pytest.mark.parametrize(
    ("hold", "clicks", "holds"), [("auto", 2, 1), ("auto", 1, 0), (False, 2, 0)]
)
def test_rewards_are_held_once_time_outs_are_common(folder, wait, hold, clicks, holds):
    with Ledger(folder, bandit, hold=hold) as ledger:
        for i in range(1000):
            if (decision := ledger.select()) and i % clicks == 0:
                ledger.reward(decision.id, 1)
        wait(3601)
    with Ledger(folder) as ledger:
        ledger.reward(ledger.select().id, 1)
        assert ledger.status()["learned"] == 1001 - holds


def test_a_reward_sent_by_many_threads_counts_once(folder):
    with Ledger(folder, bandit) as first, Ledger(folder) as second, ThreadPoolExecutor(6) as pool:
        ids = [decision.id for decision in pool.map(lambda i: first.select({"i": i}), range(100))]
        jobs = [(ledger, name) for name in ids for ledger in (first, second, first)]
        assert sum(pool.map(lambda job: job[0].reward(job[1], 1), jobs)) == 100
        assert first.policy.n_updates == second.policy.n_updates == 100


def test_changes_of_arms_and_settings_reach_every_worker(folder):
    with Ledger(folder, bandit) as first, Ledger(folder) as second:
        play(first, "bandit", 30)
        late = second.select(arms=[7])
        first.add_arm(np.int64(8), like="tea", cap=0.2)
        second.policy.remove_arm(7)
        first.policy.set_params(explore=dynucb.EpsilonGreedy(1), floors={8: 0.1})
        first.policy.decay(0.5)
        assert {second.select().arm for _ in range(100)} == {"tea", "coffee", 8}
        assert first.reward(late.id, 1)  # The policy drops it, and its warning stops nothing.
        play(first, "bandit", 1)
        assert first.policy.get_params() == second.policy.get_params()
        assert first.policy.n_updates == second.policy.n_updates == 31
        np.testing.assert_array_equal(first.policy.predict(), second.policy.predict())


def test_changes_of_items_and_friends_reach_every_worker(folder):
    frame = pd.DataFrame({"kind": [["cold"], None], "since": pd.to_datetime(["2020-01-01", None])})
    with Ledger(folder, recommender) as first, Ledger(folder) as second:
        pending, twin = second.recommend("ann", 2), recommender()
        for each in first, twin:
            each.add_items(["juice", "water"], frame)
            each.add_items(range(10, 14), np.eye(4, dtype=np.float32))
            each.remove_items([10])
            each.add_friends(zip(["ann"], ["bo"], strict=True))
        assert first.reward(pending.id, [1, 0])
        twin.update(pending, [1, 0])
        for ledger in first, second:
            assert ledger.policy.items == twin.items
            found, expected = (p.predict("bo", among=twin.items) for p in (ledger.policy, twin))
            np.testing.assert_array_equal(found, expected)
        assert second.recommend(where={"since": slice(datetime.date(2019, 1, 1), None)}).arms == [
            "juice"
        ]


def test_a_copy_of_the_policy_is_free_of_the_ledger(folder):
    with Ledger(folder, bandit) as ledger:
        for free in copy.deepcopy(ledger.policy), pickle.loads(pickle.dumps(ledger.policy)):
            free.add_arm("milk")
            free.update(free.select(), 1)
        assert (ledger.policy.arms, ledger.policy.n_updates) == (ARMS, 0)


def test_a_subclass_keeps_its_overrides_after_a_restart(folder):
    class Doubling(dynucb.Bandit):
        def update(self, decision, reward):
            super().update(decision, 2 * reward)

    for count in 1, 2:
        with Ledger(folder, lambda: Doubling(["tea"])) as ledger:
            ledger.reward(ledger.select().id, 5)
            assert (ledger.policy.n_updates, ledger.policy.predict().mean) == (count, 10)
    with pytest.warns(UserWarning, match="Doubling"):
        Ledger(folder).close()


def test_an_interrupt_in_the_middle_of_learning_loses_and_repeats_nothing(folder):
    class Interrupted(dynucb.Bandit):
        def update(self, decision, reward):
            super().update(decision, reward)
            if faults and faults.pop():
                raise KeyboardInterrupt

    faults = [True, False]
    with Ledger(folder, lambda: Interrupted(["tea"])) as ledger, ledger._worker._lock:
        ledger.reward(ledger.select().id, 1)
        with pytest.raises(KeyboardInterrupt):
            ledger.reward(ledger.select().id, 1)
        assert ledger.policy.n_updates == 2


def test_a_worker_that_fell_behind_two_checkpoints_catches_up(folder):
    with Ledger(folder, bandit) as first, Ledger(folder) as slow:
        policy = slow.policy
        with slow._worker._lock:
            for _ in range(3):
                play(first, "bandit", 10)
                first.checkpoint()
        assert slow.policy is policy
        np.testing.assert_array_equal(
            policy.predict({"hour": 3}), first.policy.predict({"hour": 3})
        )


def test_another_policy_can_take_the_checkpoints_place(folder, tmp_path):
    with Ledger(folder, bandit) as ledger:
        play(ledger, "bandit", 10)
        ledger.checkpoint()
        shutil.copy(folder / "policy.npz", tmp_path / "early.npz")
        play(ledger, "bandit", 10)
        waiting = ledger.select()
    bandit().learn(None, [1] * 3, arms=["tea"] * 3).save(folder / "policy.npz")
    with Ledger(folder) as ledger:
        assert ledger.reward(waiting.id, 1)
        assert ledger.policy.n_updates == 4
    shutil.copy(tmp_path / "early.npz", folder / "policy.npz")
    with Ledger(folder) as ledger:
        assert ledger.policy.n_updates == 10


def test_retention_bounds_the_folder_and_spares_what_is_pending(folder, wait):
    with Ledger(folder, bandit, timeout=100, retention=1000, max_decisions=300) as ledger:
        waiting = ledger.select()
        play(ledger, "bandit", 400)
        ledger.checkpoint()
        assert ledger.reward(waiting.id, 1)
    sizes = []
    for _ in range(4):
        with Ledger(folder) as ledger:
            play(ledger, "bandit", 400)
        sizes.append((folder / "ledger.sqlite").stat().st_size)
        assert len(list(ledger.decisions())) == 300
    assert sizes[-1] <= 1.05 * sizes[0]
    wait(1050)
    Ledger(folder).close()
    assert len(list(ledger.decisions())) == 300
    wait(100)
    with Ledger(folder) as ledger:
        eventually(lambda: not list(ledger.decisions()))
        assert ledger.policy.n_updates == 2001


@pytest.mark.parametrize("kind", ["recommender", "bandit", "shared"])
def test_forget_leaves_her_in_no_file_and_no_worker(folder, kind):
    her = "her/id@example.org"
    make, ask = {
        "recommender": (recommender, lambda p, u: p.recommend(u, 1, context={"mail": u})),
        "bandit": (bandit, lambda p, u: p.select({"user_id": u, "age": 31})),
        "shared": (lambda: dynucb.LinUCB(2), lambda p, u: p.select(TABLE, u)),
    }[kind]
    with Ledger(folder, make) as first, Ledger(folder) as second:
        if kind == "recommender":
            first.add_friends([(her, "cy")])
        for i in range(200):
            first.reward(ask(first, her if i % 3 == 0 else f"u{i}").id, 1)
            if i == 100:
                first.checkpoint()
        hers, other = ask(second, her), ask(second, "cy")
        (folder / ".policy.npz.1234abcd.tmp").write_text(her)
        assert "ledger.sqlite-wal" in files_with(folder, her)
        first.forget(her)
        assert not files_with(folder, her)
        assert (second.reward(hers.id, 1), second.reward(other.id, 1)) == (False, True)
        assert len(list(second.decisions())) == 134
        assert second.policy.n_updates == first.policy.n_updates == 201
        second.checkpoint()
        assert not files_with(folder, her)
        if kind == "bandit":
            assert len(np.load(folder / "policy.npz")["arm_rewards"]) == 1


def test_a_bandit_erases_its_rows_if_it_may_have_hers(folder):
    with Ledger(folder, bandit) as ledger:
        play(ledger, "bandit", 20)
        ledger.forget("a stranger")
        assert len(np.load(folder / "policy.npz")["arm_rewards"]) == 20
    with Ledger(folder, max_decisions=1) as ledger:
        ledger.checkpoint()
        ledger.forget("user 0")
        assert len(np.load(folder / "policy.npz")["arm_rewards"]) == 0


def test_an_idle_worker_learns_without_a_call(folder):
    with Ledger(folder, bandit) as first, Ledger(folder) as idle:
        policy = idle.policy
        play(first, "bandit", 5)
        eventually(lambda: policy.n_updates == 5)


def test_no_copy_of_a_row_outlives_its_erasure(folder, wait):
    """Rows of all sizes, rewarded in any order, while retention moves the oldest about."""
    draw, waiting = random.Random(0), []
    with Ledger(folder, bandit, max_decisions=400, timeout=10) as ledger:
        for turn in range(12):
            for _ in range(150):
                name = f"<person {draw.randrange(turn, turn + 4)}>"
                context = {"note": "x" * draw.choice([0, 50, 300, 3000]), "user": name}
                waiting.append(ledger.rank(context, 2))
                ledger.reward(waiting[draw.randrange(len(waiting))][draw.randrange(2)].id, 1)
            wait(6)
            ledger.status()
            ledger.checkpoint()
            ledger.forget(f"<person {turn}>")
            assert not files_with(folder, f"<person {turn}>")


def test_an_erasure_that_failed_is_completed_by_the_next_checkpoint(folder, monkeypatch):
    def fail(*arguments):
        raise OSError("the disk is full")

    with Ledger(folder, recommender) as ledger:
        ledger.reward(ledger.recommend("her name", 1).id, 1)
        ledger.checkpoint()
        with monkeypatch.context() as patch:
            patch.setattr("dynucb.ledger._checkpoints.write", fail)
            with pytest.raises(OSError, match="full"):
                ledger.forget("her name")
            assert not list(ledger.decisions())
        ledger.checkpoint()
        assert not files_with(folder, "her name")


def test_one_ledgers_policy_can_start_another(folder, tmp_path):
    with Ledger(folder, bandit) as old, Ledger(tmp_path / "new", old.policy) as new:
        play(old, "bandit", 2)
        play(new, "bandit", 3)
        assert (old.policy.n_updates, new.policy.n_updates) == (2, 3)
        with pytest.raises(TypeError, match="Pass its folder"):
            pickle.dumps(old)


def test_a_bandits_user_is_found_beside_a_description_of_her(folder):
    with Ledger(folder, bandit) as ledger:
        for about in None, "", {"age": 31}, ["new"]:
            ledger.select({"user": about, "user_id": 7})
        ledger.select({"user": {"id": 7, "age": 31}})
        ledger.select({"user": {"age": 31}})
        assert [row["user"] for row in ledger.decisions()] == ["7"] * 5 + [None]
