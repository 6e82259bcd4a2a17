"""A wait for the compiler says what it is, to a person and to nobody else."""

import io
import sys

import pytest

from dynucb.kernels.jit import notice
from dynucb.kernels.jit.compiling import entry


class Terminal(io.StringIO):
    def isatty(self):
        return True


def compile_one():
    source = {}
    exec("def twice(x: int) -> int:\n    return 2 * x", source)  # It has no file, and so no cache.
    assert entry(source["twice"])(2) == 4


@pytest.fixture(autouse=True)
def first_wait(monkeypatch):
    monkeypatch.setattr(notice.NOTICE, "last", -1e9)
    monkeypatch.setattr(notice.NOTICE, "is_wanted", True)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)


@pytest.mark.parametrize(
    ("stream", "in_notebook", "lines"), [(Terminal, 0, 1), (io.StringIO, 1, 1), (io.StringIO, 0, 0)]
)
def test_one_wait_is_announced_once(stream, in_notebook, lines, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    compile_one()
    compile_one()
    assert sys.stderr.getvalue() == f"{notice.COMPILING}\n" * lines


def test_a_program_without_standard_error_compiles(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    compile_one()
