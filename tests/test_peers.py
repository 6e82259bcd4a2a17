"""The comparison with other libraries, as far as it runs without them."""

import numpy as np
import pytest

from benches.peers import report
from benches.peers.contender import MODES
from benches.peers.contenders.dynucb import Dynucb, WithoutShortCut
from benches.peers.contenders.numpy import NumPy
from benches.peers.learning import NotLearning
from benches.peers.timing import Effort, Race, race
from benches.peers.workloads import WORKLOADS, World

BRIEF = Effort(turns=1, trained_rows=1000, fitted_rows=1000)


class IgnoresRounds(NumPy):
    def play(self, rounds, rewards):
        return self.choose(np.array(rounds))


class IgnoresBatches(NumPy):
    def choose(self, batch):
        return [0] * len(batch)


class IgnoresLogs(NumPy):
    def fit(self, log):
        super().fit(log._replace(rewards=0 * log.rewards))


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_numpy_chooses_as_dynucb_does(workload):
    world = World(workload)
    log, rounds, batch = world.log(12_500), world.offers(200), world.offers(90).features

    def picks(contender):
        contender.fit(log)
        before = contender.choose(batch)
        played = contender.play(list(rounds.features), rounds.rewards.tolist())
        return [*before, *played, *contender.choose(batch)]

    assert picks(NumPy(workload)) == picks(Dynucb(workload))


@pytest.mark.parametrize("workload", WORKLOADS[:2], ids=lambda workload: workload.name)
@pytest.mark.parametrize(
    ("mode", "faulty"), [("round", IgnoresRounds), ("batch", IgnoresBatches), ("fit", IgnoresLogs)]
)
def test_a_contender_that_does_not_learn_fails_the_race(mode, faulty, workload):
    assert list(race([NumPy], mode, workload, BRIEF).seconds) == [NumPy]
    with pytest.raises(NotLearning, match=f"NumPy did not learn in the mode '{mode}'"):
        race([NumPy, faulty], mode, workload, BRIEF)


def test_a_loss_is_reported_against_the_fastest_rival():
    class Peer(NumPy):
        name, is_peer = "Peer", True

    seconds = {Dynucb: 2.0, WithoutShortCut: 6.0, NumPy: 1.0, Peer: 30.0}
    races = [Race(mode, WORKLOADS[0], seconds) for mode in MODES]
    assert [(figure.value, figure.is_met) for figure in report.figures(races)] == [
        (5, False),
        (5, True),
        (15, True),
        (15, False),
        (0.5, True),
        (0.5, False),
        (0.5, True),
        (0.5, False),
    ]
    assert "0.500 (NumPy), **slower**" in report.section(races, list(seconds))


def test_rewriting_replaces_only_the_marked_part():
    before, after = f"# Title\n\nAbove\n{report.START}", f"{report.END}\n\n## Below\n"
    page = report.rewritten(f"{before}\nold\n{after}", "new \\*")
    assert page == f"{before}\n\nnew \\*\n\n{after}"
    assert report.rewritten(page, "new \\*") == page


@pytest.mark.parametrize("page", ["", report.START, report.END + report.START])
def test_a_page_without_its_markers_is_refused(page):
    with pytest.raises(ValueError, match="the page needs one"):
        report.rewritten(page, "new")
