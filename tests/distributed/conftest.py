import pytest

from benches.loopback import local_ray


@pytest.fixture(scope="session")
def cluster():
    with local_ray():
        yield


@pytest.fixture(autouse=True)
def _on_ray(request):
    if request.node.get_closest_marker("ray"):
        request.getfixturevalue("cluster")
