"""A program to deploy. It makes first decisions, and exits with 3 as soon as Numba compiles.

With "read-only" it is refused every write. With "logs" it also fits a policy from a file.
"""

import errno
import json
import os
import sys
from pathlib import Path

from numba.core import event


class Stop(event.Listener):
    def on_start(self, happened):
        print(f"compiling: {happened.kind}", flush=True)
        os._exit(3)

    def on_end(self, happened):
        pass


def refuse_writes(name, arguments):
    is_write = name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if is_write or name in ("os.mkdir", "os.rename", "os.remove"):
        raise OSError(errno.EROFS, "Read-only file system", arguments[0])


def main():
    for kind in "numba:compile", "numba:run_pass":  # A `cfunc` gives only the second.
        event.register(kind, Stop())
    if "read-only" in sys.argv:
        sys.addaudithook(refuse_writes)

    import dynucb

    bandit = dynucb.Bandit(["sale", "survey", "nothing"], seed=0)
    bandit.update(bandit.select({"country": "DE", "age": 31, "tags": ["new"]}), 1.0)
    recommender = dynucb.Recommender(seed=0)
    recommender.add_items(
        list("abcd"), [{"year": 1990 + i, "genre": "ab"[i % 2]} for i in range(4)]
    )
    recommender.update(recommender.recommend("ann", k=2), [1.0, 0.0])
    learned = [bandit.n_updates, recommender.n_updates]
    if "logs" in sys.argv:
        Path("log.csv").write_text("age,arm,reward\n" + "31,sale,1\n52,survey,0\n" * 10)
        fitted = dynucb.fit("log.csv", "bandit", arm="arm", reward="reward")
        with dynucb.Ledger("ledger", lambda: fitted) as ledger:
            ledger.reward(ledger.select({"age": 31}).id, 1.0)
        learned.append(dynucb.load("ledger/policy.npz").n_updates)
    print(json.dumps({"learned": learned, "kernels": dynucb.kernels.__file__}))


if __name__ == "__main__":
    main()
