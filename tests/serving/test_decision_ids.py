"""No two decisions have one id."""

import os

import pytest

from tests.serving.policies import ARMS, PROBE, make, restarted, through_pickle
from tests.serving.processes import call


def some_ids(policy):
    batch = policy.select_many([PROBE] * 3, ["ann"] * 3, ARMS)
    choices = [policy.select(PROBE, "ann", ARMS), policy.rank(PROBE, 2, "ann", ARMS), batch, *batch]
    return [choice.id for choice in choices]


def test_ids_differ_between_calls_replicas_and_restarts(kind, tmp_path):
    policy = make(kind)
    policies = [policy, policy, make(kind), through_pickle(policy), restarted(policy, tmp_path)]
    ids = [name for each in policies for name in some_ids(each)]
    assert len(set(ids)) == len(ids)


def test_the_decisions_of_a_batch_keep_their_ids():
    batch = make("shared").select_many([PROBE] * 3)
    assert [d.id for d in batch] == [d.id for d in through_pickle(batch)]
    assert batch[-1].id == batch[2].id


def ids_of_a_family():
    policy = make("shared")
    ids = some_ids(policy)
    for _ in range(2):
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(writing, " ".join(some_ids(policy)).encode())
            finally:
                os._exit(0)
        os.close(writing)
        os.waitpid(child, 0)
        ids += os.read(reading, 4096).decode().split()
    return ids + some_ids(policy)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_ids_differ_between_forked_workers():
    ids = call(ids_of_a_family)
    assert len(set(ids)) == len(ids) == 4 * 6
