"""The service of the docs, run by uvicorn and driven over loopback."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dynucb
from tests.serving.processes import PATIENCE, ROOT

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="stops the server by a signal")

CANDIDATES = {"news": [1, 0, 0.5], "sport": [0, 1, 0.5], "music": [0.5, 0.5, 0]}
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "the service never got there"
        time.sleep(0.02)
    return result


class Client:
    def __init__(self, process, port, folder):
        self.process, self.port, self.folder = process, port, folder

    def send(self, method, path, body=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        url, headers = f"http://127.0.0.1:{self.port}{path}", {"Content-Type": "application/json"}
        try:
            response = OPENER.open(
                urllib.request.Request(url, data, headers, method=method), None, PATIENCE
            )
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read()

    def select(self, user):
        code, answer = self.send("POST", "/decisions", {"user": user, "candidates": CANDIDATES})
        assert code == 200
        return json.loads(answer)

    def reward(self, decision, reward=1):
        return self.send("POST", "/rewards", {"id": decision["id"], "reward": reward})[0]

    def status(self):
        return json.loads(self.send("GET", "/status")[1])

    def log(self):
        return [json.loads(line) for line in (self.folder / "log.jsonl").read_text().splitlines()]

    def checkpoint(self):
        return dynucb.load(self.folder / "policy.npz")

    def crash(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def serving(parent, timeout=3600, checkpoint_every=3600):
    folder, output = parent / "data", parent / "output.txt"
    settings = {"FOLDER": folder, "TIMEOUT": timeout, "CHECKPOINT_EVERY": checkpoint_every}
    environment = os.environ | {f"SERVICE_{name}": str(value) for name, value in settings.items()}
    command = "-m uvicorn --app-dir docs --factory service:create_app --host 127.0.0.1 --port 0"
    with output.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, *command.split()], cwd=ROOT, env=environment, stdout=file, stderr=file
        )

    def address():
        assert process.poll() is None, output.read_text()
        return re.search(r"running on http://127\.0\.0\.1:(\d+) ", output.read_text())

    try:
        yield Client(process, eventually(address, PATIENCE)[1], folder)
        process.terminate()
        process.wait(60)
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in output.read_text(), output.read_text()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service")) as client:
        yield client


def test_each_reward_is_learned_once_through_a_restart_and_a_crash(tmp_path):
    (tmp_path / "data").mkdir()
    twin = dynucb.DynUCB(3, n_clusters=2, explore=dynucb.EpsilonGreedy(0.5), seed=0)
    twin.save(tmp_path / "data" / "policy.npz")
    users = ["ann", "bo", "cy"] * 3

    def reward(service, *numbers):
        for i in numbers:
            assert service.reward(decisions[i], i / 10) == 204
            twin.learn([CANDIDATES[decisions[i]["arm"]]], [i / 10], users=[users[i]])

    with serving(tmp_path) as service:
        decisions = [service.select(user) for user in users]
        reward(service, 4, 1)
    assert service.checkpoint().n_updates == 2

    with serving(tmp_path) as service:
        assert service.reward(decisions[4]) == 404
        reward(service, 8, 2, 7)
        service.crash()
    assert service.checkpoint().n_updates == 2

    with serving(tmp_path) as service:
        assert service.status() == {"learned": 5, "pending": 4}
        assert service.reward(decisions[7]) == 404
        reward(service, 3)

    policy = service.checkpoint()
    for user in users:
        np.testing.assert_array_equal(
            policy.predict(np.eye(3), user), twin.predict(np.eye(3), user)
        )
    rewarded = [line["id"] for line in service.log() if line["event"] == "reward"]
    assert rewarded == [decisions[i]["id"] for i in (4, 1, 8, 2, 7, 3)]


def test_no_click_in_time_is_learned_as_zero_and_checkpointed(tmp_path):
    with serving(tmp_path, timeout=0.05, checkpoint_every=0.05) as service:
        decision = service.select("ann")
        eventually(lambda: service.checkpoint().n_updates == 1, PATIENCE)
        assert service.reward(decision) == 404
        assert service.status() == {"learned": 1, "pending": 0}
    last = service.log()[-1]
    assert (last["event"], last["id"], last["reward"]) == ("timeout", decision["id"], 0)
    assert not service.checkpoint().predict(np.eye(3), "ann").mean.any()


def test_the_log_has_the_offer_the_choice_and_its_propensity(service):
    decision = service.select("Zoë")
    line = service.log()[-1]
    assert line.pop("time") > 0
    assert line == {"event": "decision", "user": "Zoë", "candidates": CANDIDATES} | decision
    assert 0 < decision["propensity"] < 1


def test_a_reward_sent_many_times_at_once_counts_once(service):
    decision, before = service.select("bo"), service.status()["learned"]
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(service.reward, [decision] * 6)) == [204] + [404] * 5
    assert service.status()["learned"] == before + 1


def test_an_erased_user_remains_only_in_the_log(service):
    def files_that_name_her():
        return {path.name for path in service.folder.iterdir() if b"her/id@" in path.read_bytes()}

    user = "her/id@example.org"
    first, second, waiting, others = map(service.select, [user, user, user, "cy"])
    service.reward(first)
    assert service.send("DELETE", "/users/stranger")[0] == 204  # This writes a checkpoint.
    service.reward(second)
    assert files_that_name_her() == {"log.jsonl", "policy.npz", "decisions.sqlite"}
    assert service.send("DELETE", f"/users/{urllib.parse.quote(user, safe='')}")[0] == 204
    assert files_that_name_her() == {"log.jsonl"}
    assert (service.reward(waiting), service.reward(others)) == (404, 204)


def test_bad_requests_are_refused_and_change_nothing(service):
    def everything():
        service.send("DELETE", "/users/stranger")
        return service.status(), service.log(), (service.folder / "policy.npz").read_bytes()

    decision = service.select("di")
    before = everything()
    rows = [[1, 2], [], [1, np.nan, 0], [1, np.inf, 0], [1e200, 0, 0], ["x", 0, 0], None]
    offers = [{"user": "di", "candidates": {"a": row}} for row in rows]
    tables = [{}, [], {"a": [1, 2, 3], "b": [1]}, {"\ud800": [1, 2, 3]}]
    offers += [{"user": "di", "candidates": table} for table in tables]
    offers += [{"user": user, "candidates": CANDIDATES} for user in (None, "", [1], "\ud800")]
    outcomes = [{"id": decision["id"], "reward": r} for r in (np.nan, -1, 1e200, "x", None)]
    outcomes += [{"id": name, "reward": 1} for name in ("unknown", "\ud800", 7)]
    for path, bodies in ("/decisions", offers), ("/rewards", outcomes):
        for body in *bodies, {}, b"{", b"\xff", None:
            code, answer = service.send("POST", path, body)
            assert 400 <= code < 500, body
            assert json.loads(answer)["detail"]
    assert 400 <= service.send("DELETE", "/users/")[0] < 500
    assert everything() == before
    assert service.reward(decision) == 204
