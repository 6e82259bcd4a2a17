"""Workers under load, which are killed at random and find the disk full at random."""

import contextlib
import logging
import multiprocessing
import os
import random
import resource
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import dynucb


class Outcome(NamedTuple):
    acknowledged: int
    refusals: int  # for lack of space
    faults: int


def _open(folder):
    """The policy's one weight is the sum of all rewards, over their number plus 1."""
    return dynucb.Ledger(folder / "ledger", dynucb.LinUCB(1, alpha=1e7), checkpoint_every=0.02)


def _work(folder, seed, stop, finished, results):
    """It offers each decision's id to all, so that several workers send its reward."""
    draw, flags = random.Random(seed), os.O_RDWR | os.O_APPEND | os.O_CREAT
    ids, answers = (os.open(folder / name, flags) for name in ("ids", "answers"))
    logging.disable()
    with _open(folder) as ledger:
        while not stop.value:
            answer, room = b"", draw.randrange(2**22) if draw.random() < 0.05 else -1
            latest = os.pread(ids, 32, max(os.fstat(ids).st_size - 32 * draw.randint(1, 8), 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
            name, reward = "", draw.randrange(1, 2**20)
            try:
                name = ledger.select([[1.0]]).id
                if ledger.reward(latest.decode(), reward):
                    answer = b"%s %7d\n" % (latest, reward)
                if draw.random() < 0.002:
                    ledger.forget("stranger")
                if draw.random() < 0.002:
                    ledger.policy.set_params(alpha=1e7 + reward)
            except OSError:
                answer = answer or b"full".ljust(40) + b"\n"
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
            os.write(ids, name.encode())
            os.write(answers, answer.rjust(64) if answer else b"")
        finished.wait()
        results.put(_belief(ledger.policy))


def _belief(policy):
    return policy.n_updates, round(policy.weights()[0] * (policy.n_updates + 1)), policy.alpha


def kill_at_random(folder, kills, workers):
    folder, kills, workers = Path(folder), int(kills), int(workers)
    with _open(folder / "warm") as ledger:  # The workers inherit its kernels.
        ledger.reward(ledger.select([[1.0]]).id, 1)
    context, draw = multiprocessing.get_context("fork"), random.Random(0)
    shared = context.RawValue("b"), context.Barrier(workers), context.SimpleQueue()

    def start():
        (process := context.Process(target=_work, args=(folder, draw.random(), *shared))).start()
        return process

    crowd = [start() for _ in range(workers)]
    for _ in range(kills):
        time.sleep(draw.uniform(0, 0.06))
        victim = crowd.pop(draw.randrange(workers))
        assert victim.is_alive()
        victim.kill()
        victim.join()
        crowd.append(start())
    shared[0].value = True
    for process in crowd:
        process.join(120)
        assert process.exitcode == 0
    beliefs = {shared[2].get() for _ in crowd}

    with contextlib.closing(_open(folder)) as ledger:
        logged = {row["id"]: row["reward"] for row in ledger.decisions() if row["reward"]}
        beliefs.add(_belief(ledger.policy))
    lines = [line.split() for line in (folder / "answers").read_text().splitlines()]
    answers = [line for line in lines if line != ["full"]]
    faults = sum(logged.get(name) != int(reward) for name, reward in answers)
    faults += sum(count - 1 for count in Counter(name for name, _ in answers).values())
    faults += sum(belief[:2] != (len(logged), sum(logged.values())) for belief in beliefs)
    return Outcome(len(answers), len(lines) - len(answers), faults + len(beliefs) - 1)


def serve_after_forks(folder):
    """As a server does that opens the ledger and then forks. Each child gives its picks."""
    policy = dynucb.LinUCB(1, explore=dynucb.EpsilonGreedy(1), seed=0)
    ledger, context = dynucb.Ledger(folder, policy), multiprocessing.get_context("fork")
    ledger.reward(ledger.select([[1.0]]).id, 1)
    results, parent_is_gone = context.SimpleQueue(), context.Event()

    def serve():
        made = [ledger.select([[1.0]] * 4) for _ in range(30)]
        parent_is_gone.wait()
        results.put([decision.arm for decision in made if ledger.reward(decision.id, 1)])

    for child in (children := [context.Process(target=serve) for _ in range(3)]):
        child.start()
    ledger.close()
    parent_is_gone.set()
    for child in children:
        child.join()
    with dynucb.Ledger(folder) as again:
        return [results.get() for child in children if not child.exitcode], again.status()
