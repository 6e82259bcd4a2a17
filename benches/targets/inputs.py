"""What a round costs with other kinds of input, beside the quickest: float64 and a list of ids."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from benches.targets.measure import Figure, interleaved
from benches.workloads import DIM, planted
from dynucb import AutoUCB, DynUCB, LinUCB, Policy

ROUNDS = 5000


def serve(policy: Policy, blocks, rewards, users, arms) -> None:
    for t, user in enumerate(users):
        decision = policy.select(blocks[t], user, arms)
        policy.update(decision, rewards[t, decision.index])


def measure(data: Path | None) -> Iterator[Figure]:
    stream = planted(ROUNDS)
    blocks, rewards, users = stream.blocks, stream.rewards, stream.users
    numbers = np.arange(1000, 1000 + blocks.shape[1])
    names = np.char.add("item ", numbers.astype(str))
    kinds = {
        "LinUCB": partial(LinUCB, DIM, seed=0),
        "LinUCB per arm": partial(LinUCB, DIM, per="arm", seed=0),
        "DynUCB": partial(DynUCB, DIM, seed=0),
        "AutoUCB": partial(AutoUCB, DIM, seed=0),
    }
    for kind, make in kinds.items():
        inputs = {
            "numbers": (blocks, numbers.tolist()),
            "names": (blocks, names.tolist()),
            "float32": (blocks.astype(np.float32), numbers.tolist()),
            "an array of ints": (blocks, numbers),
            "an array of strings": (blocks, names),
        }
        jobs = {
            name: partial(serve, make(), table, rewards, users, arms)
            for name, (table, arms) in inputs.items()
        }
        seconds = interleaved(jobs, 21)
        quickest = min(seconds.pop("numbers"), seconds.pop("names"))
        for name, cost in seconds.items():
            yield Figure(f"A round of {kind} with {name}", cost / quickest, "times", most=1.2)

    for kind in "DynUCB", "AutoUCB":
        yield Figure(
            f"A round of {kind} with a new user", newcomers(kinds[kind], stream), "times", most=1.2
        )


def newcomers(make, stream) -> float:
    """Users who have never been seen, against as many rounds of regulars."""
    ids, growing, settled = count(10**6), make(), make()
    batches = iter([[next(ids) for _ in stream.users] for _ in range(22)])
    both = stream.blocks, stream.rewards
    serve(growing, *both, stream.users, None)
    seconds = interleaved(
        {
            "new": lambda: serve(growing, *both, next(batches), None),
            "known": lambda: serve(settled, *both, stream.users, None),
        },
        21,
    )
    return seconds["new"] / seconds["known"]
