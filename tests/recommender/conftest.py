import pytest


@pytest.fixture(params=["fast call", "locked"])
def either_call(request, monkeypatch):
    monkeypatch.setenv("DYNUCB_FAST_CALL", "0" if request.param == "locked" else "1")
