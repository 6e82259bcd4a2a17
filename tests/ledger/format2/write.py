"""How the folder beside this file was written: python -m tests.ledger.format2.write

It stands for a folder that users have. Never write it again: a new format gets a new folder.
"""

import json
from pathlib import Path

import dynucb

FOLDER = Path(__file__).parent / "folder"
PROBE = {"country": "DE", "age": 30}


def write():
    """It ends as after a crash: rewards and a change follow the checkpoint."""
    ledger = dynucb.Ledger(FOLDER, dynucb.Bandit(["sale", 7], seed=0), timeout=1e10, retention=1e10)
    made = [ledger.rank({"country": "DE", "age": 20 + i}, 2, user=f"u{i % 4}") for i in range(12)]
    for i, slate in enumerate(made[:6]):
        ledger.reward(slate.id, [i % 2, 0.5])
    ledger.forget("u1")
    ledger.add_arm("new", like=7, cap=0.5)
    ledger.reward(made[6].id, 2.0, arm=7)
    ledger.reward(ledger.select(PROBE).id, 1.0)
    expected = {"log": list(ledger.decisions()), "status": ledger.status()}
    expected["means"] = ledger.policy.predict(PROBE).mean.tolist()
    (FOLDER.parent / "expected.json").write_text(json.dumps(expected) + "\n")
    ledger._worker._stop.set()
    ledger._worker.database.close()
    (FOLDER / "ledger.lock").unlink()  # It is empty, and opening makes it again.


if __name__ == "__main__":
    write()
