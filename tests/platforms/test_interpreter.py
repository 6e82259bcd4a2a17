"""Each platform is what its name says, and the metadata claims no more than they show."""

import os
import platform
import sys
import sysconfig
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import dynucb
from dynucb.engine import has_fast_call

NAME = os.environ.get("DYNUCB_TEST_PLATFORM")
PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
IS_FREE = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
PYTHONS = {"oldest": PROJECT["requires-python"].removeprefix(">="), "arm": "3.11"}


def test_the_fast_call_is_on_wherever_there_is_a_gil(monkeypatch):
    """It takes no lock, so without one it must be off."""
    monkeypatch.delenv("DYNUCB_FAST_CALL", raising=False)
    assert has_fast_call(dynucb.Decision) != IS_FREE


@pytest.mark.skipif(not NAME, reason="runs in make test-platforms")
def test_it_is_the_platform_that_was_asked_for():
    python = "{}.{}".format(*sys.version_info)
    assert python + "t" * IS_FREE == PYTHONS.get(NAME, NAME)
    assert f"Programming Language :: Python :: {python}" in PROJECT["classifiers"]
    assert NAME != "arm" or platform.machine() == "aarch64"
    for needed in map(Requirement, PROJECT["dependencies"] if NAME == "oldest" else []):
        (floor,) = (bound.version for bound in needed.specifier if bound.operator == ">=")
        assert Version(version(needed.name)) == Version(floor), needed
