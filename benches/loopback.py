"""The one way that tests and benchmarks start Ray: on this machine, and talking to no other.

Import this before Ray, which reads some of its settings as it is imported.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

#: The release whose source was searched for probes. Search another before changing this.
AUDITED = "2.61.0"

os.environ |= {
    # Otherwise Ray learns its own address by connecting a socket to a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise it posts reports, and Ray Data asks for a local Prometheus.
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise a stray call starts Ray with its default settings.
    "RAY_ENABLE_AUTO_CONNECT": "0",
}


@contextlib.contextmanager
def local_ray(n_cpus: int = 2) -> Iterator[None]:
    """Run a new Ray for the length of the block."""
    import ray

    if ray.__version__ != AUDITED:
        raise RuntimeError(f"the probes of Ray {ray.__version__} are unknown. Install {AUDITED}.")
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(f"Ray was imported before {__name__}, so it would leave loopback")
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file, Ray asks the metadata addresses of three clouds where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        try:
            with mock.patch.dict(os.environ, HOME=home):
                ray.init(
                    address="local",  # Never join a cluster that happens to be running.
                    num_cpus=n_cpus,
                    resources={"TPU": 0},  # A node with one asks a metadata address for its kind.
                    include_dashboard=False,
                    object_store_memory=2**30,
                    log_to_driver=False,
                    _node_ip_address="127.0.0.1",
                    _temp_dir=home,
                    # A worker takes seconds to start, so keep those that are idle.
                    _system_config={"idle_worker_killing_time_threshold_ms": 600_000},
                )
                yield
        finally:
            ray.shutdown()
