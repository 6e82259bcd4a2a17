"""A pre-forking server on loopback, which imports the application before its forks or after."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

import dynucb
from tests.ledger.kinds import eventually, files_with
from tests.serving.processes import ROOT

pytest.importorskip("gunicorn")

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
WORKERS = 2


class Server:
    def __init__(self, process, port, folder, output):
        self.process, self.port, self.folder, self.output = process, port, folder, output

    def ask(self, path):
        """The worker's process id, and its answer."""
        with OPENER.open(f"http://127.0.0.1:{self.port}/{path}", timeout=60) as response:
            return json.load(response)

    def ask_often(self, paths):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(self.ask, paths))

    def ask_all(self, path, besides=()):
        """The answer of each worker that is not one of `besides`."""
        answers = {}

        def is_complete():
            answers.update(pair for pair in self.ask_often([path] * 8) if pair[0] not in besides)
            return len(answers) == WORKERS

        eventually(is_complete)
        return answers


@pytest.fixture(params=["", "--preload", "--preload --threads 2"], ids=lambda p: p or "plain")
def server(request, cache, tmp_path):
    folder, output = tmp_path / "ledger", tmp_path / "output.txt"
    with socket.create_server(("127.0.0.1", 0)) as listener, output.open("w") as file:
        command = f"-m gunicorn --workers {WORKERS} --bind fd://{listener.fileno()} {request.param}"
        process = subprocess.Popen(
            [sys.executable, *command.split(), "--no-control-socket", "tests.deployment.app"],
            cwd=ROOT,
            env=os.environ | {"APP_FOLDER": str(folder), "NUMBA_CACHE_DIR": str(cache)},
            stdout=file,
            stderr=file,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        port = listener.getsockname()[1]
    try:
        yield Server(process, port, folder, output)
        process.terminate()
        assert process.wait(60) == 0
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert "Traceback" not in output.read_text(), output.read_text()


def test_a_ledger_learns_each_reward_once_through_a_kill_and_a_reload(server):
    workers = server.ask_all("status")
    ids = [id for _, id in server.ask_often(f"select/visitor-{i % 10}" for i in range(120))]
    rewards = [f"reward/{id}" for id in ids]
    assert sum(counted for _, counted in server.ask_often(rewards[:40] * 2)) == 40

    os.kill(victim := min(workers), signal.SIGKILL)
    eventually(lambda: f"Worker (pid:{victim})" in server.output.read_text())
    workers = server.ask_all("status")
    assert sum(counted for _, counted in server.ask_often(rewards[:80])) == 40

    server.process.send_signal(signal.SIGHUP)
    server.ask_all("status", besides=workers)
    assert sum(counted for _, counted in server.ask_often(rewards)) == 40
    statuses = server.ask_all("status", besides=workers).values()
    assert list(statuses) == [{"learned": 120, "pending": 0}] * WORKERS

    assert files_with(server.folder, "visitor-3")
    server.ask("forget/visitor-3")
    assert not files_with(server.folder, "visitor-3")
    assert dynucb.load(server.folder / "policy.npz").n_updates == 120


def test_workers_share_no_learning_and_no_draws_but_those_of_a_seed(server):
    first, second = server.ask_all("picks").values()
    assert {name for name in first if first[name] == second[name]} == {"seeded"}
    answers = server.ask_often(["teach"] * 100)
    assert sum(dict(sorted(answers)).values()) == 100  # Each counts only its own.
