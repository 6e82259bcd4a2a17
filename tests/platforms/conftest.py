"""What each platform must pass. `make test-platforms` runs it on all, and `make test` on this one.

DYNUCB_TEST_PLATFORM names the platform, and DYNUCB_TEST_FILES the folders that `write` filled.
"""

import sys
import sysconfig

import pytest


@pytest.fixture(autouse=True)
def _the_gil_stays_off():
    """An extension module that does not declare itself safe would switch it on when imported."""
    yield
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()
