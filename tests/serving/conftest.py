import pytest

from tests.serving.policies import EXPLORERS, KINDS


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(params=EXPLORERS.values(), ids=EXPLORERS)
def explore(request):
    return request.param
