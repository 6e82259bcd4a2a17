"""Save one of everything, with the picks that follow: python -m tests.platforms.write FOLDER"""

import json
import pickle
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import dynucb
from tests.platforms.kinds import KINDS, for_a_visit, future_of, future_of_ledger, go_on


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    expected = {name: write_policy(folder, name) for name in KINDS}
    expected["ledger"] = write_ledger(folder / "ledger")
    (folder / "expected.json").write_text(json.dumps(expected))


def write_policy(folder, name):
    """The future is that of the policy which was saved, and not of a copy."""
    make, choose, has_file = KINDS[name]
    policy = make()
    go_on(partial(choose, policy), policy.update, first=1000, rounds=10)
    waiting = choose(policy, 0)
    if has_file:
        policy.save(folder / f"{name}.npz")
    (folder / f"{name}.pickle").write_bytes(pickle.dumps((policy, waiting)))
    choice = {"class": type(waiting).__name__, "json": waiting.to_json()}
    return {"waiting": choice, "future": future_of(name, policy, waiting)}


def write_ledger(folder):
    """It is copied while it is open, so whoever opens it has events to replay."""
    never = dict.fromkeys(["timeout", "retention", "checkpoint_every"], 1e10)
    with (
        tempfile.TemporaryDirectory() as live,
        dynucb.Ledger(live, KINDS["bandit"].make, **never) as ledger,
    ):
        future_of_ledger(ledger, for_a_visit(ledger, 1).id)
        waiting = for_a_visit(ledger, 2).id
        shutil.copytree(live, folder)
        found = {"waiting": waiting, "status": ledger.status(), "log": list(ledger.decisions())}
    # Each opening has draws of its own, so the future is that of a second one.
    with (
        tempfile.TemporaryDirectory() as copy,
        dynucb.Ledger(shutil.copytree(folder, copy, dirs_exist_ok=True)) as ledger,
    ):
        return found | {"future": future_of_ledger(ledger, waiting)}


if __name__ == "__main__":
    write(Path(sys.argv[1]))
