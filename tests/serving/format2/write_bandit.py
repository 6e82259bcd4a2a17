"""How bandit.npz and bandit.json were written: python -m tests.serving.format2.write_bandit

They stand for what users have saved. Never write them again.
"""

import json
from pathlib import Path

from tests.bandit.traffic import PROBES, beliefs, trained

FOLDER = Path(__file__).parent


def seasoned(rows):
    """With shares, a decay, a freed slot, a borrowed fit, and an arm that has learned nothing."""
    bandit = trained(rows, floors={7: 0.1})
    bandit.decay(0.9)
    bandit.add_arm("gone")
    bandit.add_arm("new", like="q", cap=0.5)
    bandit.add_arm("untried")
    bandit.remove_arm("gone")
    return bandit


if __name__ == "__main__":
    saved = seasoned(90)
    decision = saved.select(PROBES[2], ["p", "q"]).to_json()
    with (FOLDER / "bandit.json").open("x") as file:
        print(
            json.dumps({"beliefs": beliefs(saved)[:, :2].tolist(), "decision": decision}), file=file
        )
    saved.save(FOLDER / "bandit.npz")
