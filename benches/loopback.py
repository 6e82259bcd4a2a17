"""The one way that tests and benchmarks start Ray: on this machine, and talking to no other.

Import this before Ray, which reads some of its settings as it is imported.
"""

import atexit
import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

#: The release whose source was searched for probes. Search another before changing this.
AUDITED = "2.61.0"

os.environ |= {
    # Otherwise Ray learns its own address by connecting a socket to a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise it posts reports, and Ray Data asks for a local Prometheus.
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head that `ray.init` did not start posts one even so. This leaves it nowhere to post to.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Otherwise a stray call starts Ray with its default settings.
    "RAY_ENABLE_AUTO_CONNECT": "0",
}

_NO_TPU = {"TPU": 0}  # A node with one asks a metadata address for its kind.
_SETTINGS = {
    # A worker takes seconds to start, so keep those that are idle.
    "idle_worker_killing_time_threshold_ms": 600_000,
    # A node that has been killed is then given up within seconds.
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
}


class Nodes:
    """More nodes beside the head. Each has processes and an object store of its own."""

    def __init__(self, head: Any) -> None:
        from ray.cluster_utils import Cluster

        self._cluster = Cluster()
        self._cluster.head_node = head

    def add(self, n_cpus: int = 0, **resources: float) -> Any:
        return self._cluster.add_node(
            num_cpus=n_cpus, resources=resources | _NO_TPU, node_ip_address="127.0.0.1"
        )

    def kill(self, node: Any) -> None:
        """Without warning, as when a machine fails."""
        self._cluster.remove_node(node, allow_graceful=False)

    def kill_all(self) -> None:
        for node in list(self._cluster.worker_nodes):
            self.kill(node)

    def wait_until_missed(self, seconds: float = 60) -> None:
        """Until Ray counts no node as alive that has been killed."""
        import ray

        deadline = time.monotonic() + seconds
        while sum(node["Alive"] for node in ray.nodes()) > 1 + len(self._cluster.worker_nodes):
            if time.monotonic() > deadline:
                raise TimeoutError("Ray has not noticed that its nodes are gone")
            time.sleep(0.1)


@cache
def _home() -> tempfile.TemporaryDirectory[str]:
    """One for the process, since Ray writes its token there only when it first starts."""
    home = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
    # Without this file, Ray asks the metadata addresses of three clouds where it is.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    atexit.register(home.cleanup)
    return home


@contextlib.contextmanager
def local_ray(n_cpus: int = 2) -> Iterator[Nodes]:
    """Run a new Ray for the length of the block. It starts with one node."""
    import ray

    if ray.__version__ != AUDITED:
        raise RuntimeError(f"the probes of Ray {ray.__version__} are unknown. Install {AUDITED}.")
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(f"Ray was imported before {__name__}, so it would leave loopback")
    home = _home().name
    try:
        with mock.patch.dict(os.environ, HOME=home):
            ray.init(
                address="local",  # Never join a cluster that happens to be running.
                num_cpus=n_cpus,
                resources=dict(_NO_TPU),
                include_dashboard=False,
                object_store_memory=2**30,
                log_to_driver=False,
                _node_ip_address="127.0.0.1",
                _temp_dir=home,
                _system_config=dict(_SETTINGS),
            )
            nodes = Nodes(ray._private.worker._global_node)
            try:
                yield nodes
            finally:
                nodes.kill_all()
    finally:
        ray.shutdown()
