"""What a ledger promises, around each kind of policy."""

import numpy as np
import pytest

import dynucb
from dynucb.cli import main
from tests.ledger.kinds import KINDS, paid, play

pytestmark = pytest.mark.parametrize("name", KINDS)


def test_it_chooses_and_learns_as_the_policy_alone_would(name, folder):
    kind = KINDS[name]
    twin = kind.make()
    with dynucb.Ledger(folder, kind.make) as ledger:
        for i in range(60):
            ask = kind.two if i % 3 else kind.one
            made, same = ask(ledger, i), ask(twin, i)
            assert repr(made) == repr(same)
            assert ledger.reward(made.id, paid(made))
            twin.update(same, paid(same))
        np.testing.assert_array_equal(kind.means(ledger.policy), kind.means(twin))
    np.testing.assert_array_equal(kind.means(dynucb.load(folder / "policy.npz")), kind.means(twin))


def test_another_worker_takes_a_reward_once_and_all_learn_it(name, folder):
    kind = KINDS[name]
    with dynucb.Ledger(folder, kind.make) as first, dynucb.Ledger(folder) as second:
        start = first.status()["learned"]
        for i in range(30):
            made = kind.one(first, i)
            assert second.reward(made.id, paid(made))
            assert not first.reward(made.id, paid(made))
        assert first.status() == second.status() == {"learned": start + 30, "pending": 0}
        with dynucb.Ledger(folder) as third:  # It finds no checkpoint of these, as after a crash.
            for other in second, third:
                np.testing.assert_array_equal(kind.means(other.policy), kind.means(first.policy))


def test_a_decision_waits_through_a_restart_and_then_times_out_as_zero(name, folder, wait):
    kind = KINDS[name]
    twin = kind.make()
    with dynucb.Ledger(folder, kind.make, timeout=100) as ledger:
        (clicked, ignored), same = ([kind.one(p, i) for i in (0, 5)] for p in (ledger, twin))
    wait(90)
    with dynucb.Ledger(folder) as ledger:
        assert ledger.reward(clicked.id, 1)
        wait(11)
        assert not ledger.reward(ignored.id, 1)
        for decision, reward in zip(same, (1, 0), strict=True):
            twin.update(decision, [reward] if name == "recommender" else reward)
        np.testing.assert_array_equal(kind.means(ledger.policy), kind.means(twin))
        log = [(row["id"], row["status"], row["reward"]) for row in ledger.decisions()]
    assert log == [(clicked.id, "rewarded", 1), (ignored.id, "timed out", 0)]


def test_a_slate_is_rewarded_slot_by_slot_and_the_rest_time_out(name, folder, wait):
    kind = KINDS[name]
    twin = kind.make()
    with dynucb.Ledger(folder, kind.make) as ledger:
        slate, same, start = kind.two(ledger, 0), kind.two(twin, 0), ledger.status()["learned"]
        assert ledger.reward(slate.id, 1, arm=slate.arms[1])
        assert not ledger.reward(slate[1].id, 1)
        assert ledger.status() == {"learned": start + 1, "pending": 1}
        wait(3601)
        assert ledger.status() == {"learned": start + 2, "pending": 0}
        twin.update(same[1], 1)
        twin.update(same[0], 0)
        np.testing.assert_array_equal(kind.means(ledger.policy), kind.means(twin))


def test_held_rewards_are_learned_at_the_deadline_in_the_order_of_the_decisions(name, folder, wait):
    kind = KINDS[name]
    twin = kind.make()
    with dynucb.Ledger(folder, kind.make, hold=True) as ledger:
        start = ledger.status()["learned"]
        made, same = ([kind.two(p, i) for i in range(8)] for p in (ledger, twin))
        for slate in made[::-2]:
            assert ledger.reward(slate.id, 0.5, arm=slate.arms[0])
            assert not ledger.reward(slate.id, 1, arm=slate.arms[0])
        assert ledger.status() == {"learned": start, "pending": 8}
        wait(3601)
        for i, slate in enumerate(same):
            twin.update(slate, [i % 2 / 2, 0])
        np.testing.assert_array_equal(kind.means(ledger.policy), kind.means(twin))


def test_each_worker_and_each_restart_has_draws_of_its_own(name, folder):
    def picks(ledger):
        return tuple(repr(KINDS[name].one(ledger, 0)) for _ in range(60))

    with dynucb.Ledger(folder, KINDS[name].make) as first, dynucb.Ledger(folder) as second:
        runs = {picks(first), picks(second)}
    with dynucb.Ledger(folder) as third:
        assert len(runs | {picks(third)}) == 3


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_evaluate_fit_and_report_read_the_folder(name, folder, tmp_path):
    with dynucb.Ledger(folder, KINDS[name].make) as ledger:
        play(ledger, name, 400)
        mean = np.mean([row["reward"] for row in ledger.decisions()])
        found = dynucb.evaluate(folder, {"uniform": "uniform", "tea": {"tea": 1}})
        assert (found.rows, found.logged.value) == (400, pytest.approx(mean))
        assert found.policies["tea"]["snips"].value == 1
        assert found.policies["uniform"]["dr"].value == pytest.approx(1 / 3, abs=0.05)
        assert dynucb.fit(ledger, "bandit").n_updates == 400
        assert dynucb.fit(folder, "linucb").policy.n_updates == 400
        assert main(["report", str(folder), "--out", str(tmp_path / "page.html")]) == 0
        assert "<table" in ledger.policy._repr_html_()
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "earns more than a uniform choice" in page
    assert "Not in the present policy" not in page
