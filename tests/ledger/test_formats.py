"""Folders that users have. Every later release must pass on these."""

import json

import numpy as np
import pytest

import dynucb
from tests.ledger.format1 import write as first
from tests.ledger.format2 import write as second
from tests.ledger.kinds import copy_of, files_with


def expected_of(module):
    return json.loads((module.FOLDER.parent / "expected.json").read_text())


def test_the_old_services_folder_is_migrated_whole(tmp_path):
    folder, expected = copy_of(first, tmp_path), expected_of(first)
    table = list(first.CANDIDATES.values())
    for _ in range(2):
        with dynucb.Ledger(folder) as ledger:
            assert ledger.status() == {"learned": 51, "pending": 10}
            scores = [ledger.policy.predict(table, user).score for user in first.USERS]
            np.testing.assert_allclose(scores, expected["scores"], 1e-9)
    log = list(ledger.decisions())
    assert [row["id"] for row in log[:60]] == expected["rewarded"] + expected["pending"]
    assert [row["status"] for row in log] == ["rewarded"] * 50 + ["pending"] * 10 + ["timed out"]
    assert [row["reward"] for row in log[40:50]] == [0.25] * 10
    assert all(dict(zip(r["offer"], r["features"], strict=True)) == first.CANDIDATES for r in log)
    assert not files_with(folder, "erased@example.org")
    with dynucb.Ledger(folder) as ledger:
        assert not ledger.reward(expected["rewarded"][45], 1)
        assert [ledger.reward(expected["pending"][0], 1) for _ in range(2)] == [True, False]
        ledger.forget("Zoë")
        assert {row["user"] for row in ledger.decisions()} == {"ann", "bo"}


def test_decisions_outlive_a_rotated_log(tmp_path):
    folder = copy_of(first, tmp_path)
    (folder / "log.jsonl").unlink()
    with dynucb.Ledger(folder) as ledger:
        assert ledger.reward(expected_of(first)["pending"][3], 1)
        assert ledger.status() == {"learned": 52, "pending": 9}


def test_a_migration_that_fails_leaves_the_old_files(tmp_path):
    folder = copy_of(first, tmp_path)
    good = (folder / "decisions.sqlite").read_bytes()
    (folder / "decisions.sqlite").write_text("damaged" * 100)
    with pytest.raises(ValueError, match=r"decisions\.sqlite"):
        dynucb.Ledger(folder)
    (folder / "decisions.sqlite").write_bytes(good)
    with dynucb.Ledger(folder) as ledger:
        assert len(list(ledger.decisions())) == 61


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_old_folder_is_evaluated_and_left_as_it_is(tmp_path):
    folder = copy_of(first, tmp_path)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert dynucb.evaluate(folder, ["uniform", "dynucb"]).rows == 50
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_version_2_opens_as_recorded(tmp_path):
    expected = expected_of(second)
    with dynucb.Ledger(copy_of(second, tmp_path)) as ledger:
        assert (list(ledger.decisions()), ledger.status()) == (expected["log"], expected["status"])
        np.testing.assert_allclose(
            ledger.policy.predict(second.PROBE).mean, expected["means"], 1e-4
        )
        assert ledger.reward(expected["log"][-2]["id"], [1, 0])
