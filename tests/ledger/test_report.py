"""What the report must not say."""

import pytest

import dynucb
from dynucb.report import report_page
from tests.ledger.kinds import bandit


@pytest.mark.parametrize("ids", [["ann@x", "bo@x", "cy@x", "di@x"], [711, 733, 755, 777]])
def test_it_names_no_user(folder, ids):
    with dynucb.Ledger(folder, bandit) as ledger:
        for i in range(600):
            user = ids[i % 4]
            decision = ledger.select({"user_id": user, "mail": f"<{user}>"})
            ledger.reward(decision.id, (decision.arm == "tea") == (user == ids[1]))
    drivers = report_page(folder)[0].partition("What drives")[2]
    assert "user_id" in drivers or "mail" in drivers
    assert not any(text in drivers for text in ("@x", "&lt;7", "is near"))


def test_rounding_is_no_gain(folder):
    with dynucb.Ledger(folder, bandit) as ledger:
        for _ in range(300):
            ledger.reward(ledger.select().id, 0.1)
    page, verdict = report_page(folder)
    assert "cannot yet tell" in verdict
    assert "0.100000" not in page


def test_it_gives_no_gain_before_the_policy_has_explored(folder):
    with dynucb.Ledger(folder, lambda: bandit(explore=dynucb.EpsilonGreedy(1e-9))) as ledger:
        for _ in range(300):
            decision = ledger.select()
            ledger.reward(decision.id, 100 * (decision.arm == "tea"))
    page, verdict = report_page(folder)
    assert "not known yet" in verdict
    assert "too seldom" in page


def test_it_gives_no_gain_while_only_successes_have_come(folder):
    with dynucb.Ledger(folder, lambda: bandit(explore=dynucb.EpsilonGreedy(0.5))) as ledger:
        for decision in [ledger.select() for _ in range(200)][::4]:
            ledger.reward(decision.id, 1)
    page, verdict = report_page(folder)
    assert "not known yet" in verdict
    assert "If you send only successes" in page
