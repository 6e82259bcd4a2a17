"""With the kernels compiled ahead, first decisions on a read-only file system compile nothing."""

import shutil
import subprocess
import sys

import pytest

import dynucb
from tests.deployment.installs import COMPILED, PROGRAM, answer, install, python, run

# As in a container: nothing is writable, and the user has no name and no home.
SANDBOX = "bwrap --ro-bind / / --unshare-all --uid 54321 --gid 54321 --unsetenv HOME"


@pytest.fixture(scope="module")
def image(cache, tmp_path_factory):
    site = install(tmp_path_factory.mktemp("image"))
    shutil.copytree(cache / "dynucb", site / "dynucb" / "kernels" / "__pycache__")
    return site


def expected(image):
    return {"learned": [1, 2], "kernels": str(image / "dynucb" / "kernels" / "__init__.py")}


def test_when_every_write_is_refused(image, tmp_path):
    assert answer(python(PROGRAM, "read-only", cwd=tmp_path, PYTHONPATH=image)) == expected(image)


@pytest.fixture
def sandbox():
    if not shutil.which("bwrap") or subprocess.call([*SANDBOX.split(), "true"]):
        pytest.skip("needs bubblewrap, and the right to make namespaces")
    return SANDBOX.split()


def test_on_a_read_only_mount(sandbox, image, tmp_path):
    assert "Read-only" in run(*sandbox, "touch", "file", cwd=tmp_path, LC_ALL="C").stderr
    process = run(*sandbox, sys.executable, PROGRAM, cwd=tmp_path, PYTHONPATH=image)
    assert answer(process) == expected(image)


def test_a_ledger_there_can_be_read_and_says_why_it_cannot_serve(sandbox, image, tmp_path):
    with dynucb.Ledger(tmp_path / "ledger", lambda: dynucb.Bandit(["a", "b"])) as ledger:
        ledger.reward(ledger.select().id, 1.0)
    code = "import dynucb; print(dynucb.fit('ledger', 'bandit').n_updates); dynucb.Ledger('ledger')"
    process = run(*sandbox, sys.executable, "-c", code, cwd=tmp_path, PYTHONPATH=image)
    assert process.stdout == "1\n"
    assert "its folder is read-only" in process.stderr


def test_the_program_does_notice_one_missing_kernel(image, tmp_path):
    shutil.copytree(image, tmp_path / "site")
    (file,) = tmp_path.rglob("slate_call.recommend_*.nbc")
    file.unlink()
    process = python(PROGRAM, "read-only", cwd=tmp_path, PYTHONPATH=tmp_path / "site")
    assert process.returncode == COMPILED
