"""How the folder beside this file was written, with the package and the docs of release 415b7d1:

    PYTHONPATH=docs python write.py

It stands for a folder that users have. Never write it again.
"""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "folder"
CANDIDATES = {"news": [1, 0, 0.5], "sport": [0, 1, 0.5], "music": [0.5, 0.5, 0]}
USERS = ["ann", "bo", "Zoë"]


def write():
    """A crash after a checkpoint, an erasure, time-outs, and a line that was cut short."""
    from service import Recommender

    service = Recommender(FOLDER, timeout=1e10)
    made = [service.select(USERS[i % 3], CANDIDATES) for i in range(60)]
    service.select("erased@example.org", CANDIDATES)
    for i, decision in enumerate(made[:40]):
        service.reward(decision.id, float(decision.arm == "news" or i % 7 == 0))
    service.erase("erased@example.org")
    with service.log.open("a") as file:
        file.write('{"time": 1.5, "event": "decis')
    for decision in made[40:50]:
        service.reward(decision.id, 0.25)
    service.timeout = 0
    service.select("ann", CANDIDATES)
    service.expire()
    table = list(CANDIDATES.values())
    expected = {
        "rewarded": [decision.id for decision in made[:50]],
        "pending": [decision.id for decision in made[50:]],
        "scores": [service.policy.predict(table, user).score.tolist() for user in USERS],
    }
    (FOLDER.parent / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write()
