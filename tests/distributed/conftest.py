import pytest

from benches.loopback import local_ray
from tests.distributed.in_process import in_process


@pytest.fixture(scope="session")
def cluster():
    with local_ray() as nodes:
        yield nodes


@pytest.fixture
def nodes(cluster):
    yield cluster
    cluster.kill_all()
    cluster.wait_until_missed()  # Or the next test's actors could be sent to a dead node.


@pytest.fixture
def stand_in():
    """Shards and tasks without Ray."""
    with in_process() as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def _on_ray(request):
    if request.node.get_closest_marker("ray"):
        request.getfixturevalue("cluster")
