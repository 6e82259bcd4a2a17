"""`evaluate`, `fit`, the report and notebooks."""

import datetime
import random
import re
from html.parser import HTMLParser

import numpy as np
import pytest

import dynucb
from dynucb.cli import main
from tests.ledger.kinds import ARMS, TABLE, bandit, play, recommender

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HOSTILE = ['<script>alert("x")</script>', '"><img src=x onerror=alert(1)>', "a&amp;b \ud800"]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), set(), []
        self.feed(markup)
        self.text = "|".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.pieces.append(data)

    def is_inert(self):
        active = {"script", "img", "link", "iframe", "src", "href", "onerror"}
        return not active & (self.tags | self.attributes)


def report(folder):
    out = folder.parent / "page.html"
    assert main(["report", str(folder), "--out", str(out)]) == 0
    return Page(out.read_text("utf-8"))


def test_clicks_that_came_early_do_not_count_before_the_others_time_out(folder, wait):
    with dynucb.Ledger(folder, bandit) as ledger:
        for batch in range(2):
            for i in range(400):
                if (decision := ledger.select()) and i % 4 == 3:
                    ledger.reward(decision.id, 1)
            if not batch:
                assert any("still wait" in w for w in dynucb.evaluate(folder, "uniform").warnings)
                wait(3601)
        found = dynucb.evaluate(folder, "uniform")
    assert (found.rows, found.logged.value) == pytest.approx((400, 0.25), rel=0.01)
    assert "Decisions|800|Rewarded|200|Timed out|300|Pending|300" in report(folder).text


def test_whatever_a_bandit_took_can_be_evaluated_and_fitted(folder):
    odd = [None, 3, "n/a", 2.5, True, ["a", "b"], "31", {"inner": 1}, [1.0, 2.0], float("nan")]
    with dynucb.Ledger(folder, bandit) as ledger:
        for i in range(300):
            context = {"odd": odd[i % 10], "when": datetime.date(2024, 1, 1 + i % 28), "_arm": 1}
            context |= {"vector": [0.5] * (i % 3), "Plan": "x", "plan": ["free", "paid"][i % 2]}
            context |= {
                "amount": "1,234" if i % 2 else "2,5",
                "text": "\ud800",
                "": i,
                "zip": "01234",
            }
            decision = ledger.select(context)
            ledger.reward(decision.id, float((decision.arm == "tea") == (i % 2)))
    assert dynucb.evaluate(folder, ["uniform", "bandit"]).rows == 300
    fitted = dynucb.fit(folder, "bandit")
    assert (
        fitted.predict({"plan": "paid"}, ["tea"]).mean
        > 0.5
        > fitted.predict({"plan": "free"}, ["tea"]).mean
    )


def test_fit_takes_the_catalogue_and_every_slot_and_brings_back_no_removed_item(folder):
    with dynucb.Ledger(folder, recommender) as ledger:
        ledger.add_items(["cocoa"], [{"kind": "sweet"}])
        for i in range(50):
            ledger.reward(ledger.recommend(i % 5, 3).id, [1, 0, 0])
        ledger.remove_items([7])
        fitted = dynucb.fit(folder, "recommender")
        assert dynucb.evaluate(folder, ["uniform", "recommender"]).rows == 50
    assert (fitted.n_updates, set(fitted.items)) == (150, {"tea", "coffee", "cocoa"})
    assert fitted.recommend(where={"kind": "sweet"}).arms == ["cocoa"]


def test_a_catalogue_that_is_too_long_to_list_is_judged_whole(tmp_path):
    covered = []
    for seed in range(12):
        folder = tmp_path / str(seed)
        policy = dynucb.Recommender(explore=dynucb.EpsilonGreedy(0.5), seed=seed)
        with dynucb.Ledger(folder, policy) as ledger:
            ledger.add_items(range(3000), {"is_good": np.arange(3000) % 4 == 0})
            for _ in range(800):
                slate = ledger.recommend(k=1)
                ledger.reward(slate.id, slate.arms[0] % 4 == 0)
        estimates = dynucb.evaluate(folder, "uniform").policies["uniform"].values()
        assert all(0.1 < estimate.low < estimate.high < 0.5 for estimate in estimates)
        covered.append([estimate.low < 0.25 < estimate.high for estimate in estimates])
    assert np.sum(covered, axis=0).min() >= 9  # A 95% interval fails this 2 times in 1,000.
    assert "Recommender with 3,000 items" in report(folder).text


def test_the_commands_need_no_column_and_take_several_folders(folder, tmp_path, capsys):
    for each in (folders := [str(folder), str(tmp_path / "other")]):
        with dynucb.Ledger(each, bandit) as ledger:
            play(ledger, "bandit", 50)
    assert main(["evaluate", *folders]) == 0
    assert "from 100 rows" in capsys.readouterr().out
    assert main(["fit", folders[0], "--policy", "bandit", "--out", str(tmp_path / "p.npz")]) == 0
    assert main(["report", folders[0], "--out", str(folder / "policy.npz")]) == 1
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "page.html")]) == 1
    assert "not the folder of a Ledger" in capsys.readouterr().err


def test_an_empty_folder_says_so(folder):
    dynucb.Ledger(folder, bandit).close()
    assert "There are no decisions yet" in report(folder).text
    with pytest.raises(ValueError, match="no decision"):
        dynucb.evaluate(folder, "uniform")


def test_the_report_names_the_drivers_and_the_changes(folder):
    draw = random.Random(0)
    with dynucb.Ledger(folder, bandit) as ledger:
        for i in range(3000):
            visit = {
                "city": draw.choice(["Oslo", "Rome"]),
                "age": draw.random(),
                "noise": draw.random(),
            }
            decision = ledger.select(visit)
            means = {"tea": visit["city"] == "Oslo", "coffee": visit["age"], 7: 2 * (i > 2000)}
            ledger.reward(decision.id, means[decision.arm] + draw.gauss(0, 0.2))
        ledger.add_arm("milk")
    text = report(folder).text
    assert re.search(r"\|tea\|city = Oslo \(\+0\.\d+\)\|", text)
    assert re.search(r"\|coffee\|age is high \(±0\.\d+\)\|", text)
    assert "The rewards of 7 changed" in text
    assert "Added the arm milk" in text


def test_the_report_tells_of_a_change_in_the_size_of_rewards(folder):
    draw = np.random.default_rng(0)
    with dynucb.Ledger(folder, lambda: dynucb.AutoUCB(2, seed=0)) as ledger:
        for i in range(2000):
            decision = ledger.select(TABLE, i % 10, ARMS)
            ledger.reward(decision.id, (100 if i > 1000 else 1) * draw.normal(1, 0.3))
    assert re.search(r"Rewards are now [\d,.]+ times", report(folder).text)


@pytest.mark.parametrize(
    ("explore", "rewards", "warning"),
    [
        (dynucb.EpsilonGreedy(0), True, "gave other arms no chance"),
        (dynucb.Thompson(), True, "no propensities"),
        (dynucb.EpsilonGreedy(0.01), True, "take its interval as rough"),
        (None, False, "No reward has arrived"),
    ],
)
def test_the_report_says_why_it_cannot_tell(folder, wait, explore, rewards, warning):
    with dynucb.Ledger(folder, bandit(explore=explore)) as ledger:
        play(ledger, "bandit", 200) if rewards else ledger.select()
    wait(3601)
    assert warning in report(folder).text


def test_users_text_stays_text(tmp_path):
    folder = tmp_path / "<img src=x>"
    with dynucb.Ledger(folder, lambda: dynucb.Bandit(HOSTILE[1:], seed=0)) as ledger:
        ledger.add_arm(HOSTILE[0])
        for i in range(300):
            ledger.reward(ledger.select({HOSTILE[1]: HOSTILE[i % 2]}).id, i % 2)
        policy = ledger.policy
    log = {"arm": ["a", "b"] * 50, "paid": [0, 1] * 50}
    evaluation = dynucb.evaluate(log, {HOSTILE[0]: "uniform"}, arm="arm", reward="paid")
    comparison = dynucb.compare({HOSTILE[0]: dynucb.Uniform()}, dynucb.Rounds([TABLE], [[0, 1, 0]]))
    for page in report(folder), *(Page(x._repr_html_()) for x in (policy, evaluation, comparison)):
        assert page.is_inert()
        assert "table" in page.tags
        assert '<script>alert("x")' in page.text
