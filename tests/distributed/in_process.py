"""Stand-ins for Ray's actors and tasks, in this process. All that they are sent is pickled."""

import contextlib
import pickle
from unittest import mock

from dynucb.distributed._host import Host
from dynucb.distributed._link import GoneError


def copied(value):
    return pickle.loads(pickle.dumps(value))


class Cluster:
    """It has room for so many actors."""

    def __init__(self):
        self.room, self.placed = 10**6, []

    def link(self, options):
        return Link(self)


class Link:
    def __init__(self, cluster):
        self.actor, self._cluster, self._number = Host(), cluster, 0

    def is_placed(self, timeout):
        if self not in self._cluster.placed and len(self._cluster.placed) < self._cluster.room:
            self._cluster.placed.append(self)
        return self in self._cluster.placed

    def post(self, *message):
        self._number += 1
        message = copied(message)
        if self.actor:
            self._reply = copied(self.actor.serve(self._number, *message))

    def reply(self, timeout):
        if not self.actor:
            raise GoneError("it was killed")
        return self._reply

    def forget_message(self):
        self._reply = None

    def close(self):
        self.actor = None
        with contextlib.suppress(ValueError):
            self._cluster.placed.remove(self)


def kill(policy, shard):
    policy._fleet._links[shard].close()


def run_here(timeout, reserves, task, files):
    for file in files:
        yield from map(copied, copied(task)(copied(file)))


@contextlib.contextmanager
def in_process():
    cluster, stand_ins = Cluster(), {"ray.put": copied, "ray.get": lambda value, **_: value}
    stand_ins |= {
        "ray.is_initialized": lambda: True,
        "dynucb.distributed._fleet.Link": cluster.link,
    }
    for module in "_fit", "_prepared":
        stand_ins[f"dynucb.distributed.{module}.run_on_files"] = run_here
    with contextlib.ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(name, stand_in))
        yield cluster
