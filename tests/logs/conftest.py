import pytest

from tests.logs.samples import as_columns, outcome, sample


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def clean():
    return outcome(as_columns(sample()))
