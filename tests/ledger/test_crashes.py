"""Real processes, killed and forked."""

import sys

import pytest

from tests.serving.processes import call

if sys.platform == "win32":
    pytest.skip("needs fork", allow_module_level=True)

from tests.ledger.crowd import Outcome, kill_at_random, serve_after_forks


def test_no_reward_is_lost_or_repeated_over_200_kills_and_a_full_disk(tmp_path):
    outcome = Outcome(*call(kill_at_random, tmp_path, 200, 3))
    assert outcome.faults == 0
    assert outcome.acknowledged > 200
    assert outcome.refusals > 0


def test_forked_workers_outlive_their_parent_and_draw_for_themselves(folder):
    picks, status = call(serve_after_forks, folder)
    assert len({tuple(each) for each in picks}) == 3
    assert status == {"learned": 91, "pending": 0}
