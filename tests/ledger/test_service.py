"""The service of the docs, run by uvicorn and driven over loopback."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import dynucb
from dynucb.cli import main
from dynucb.journal import entries, reading, slots
from tests.ledger.format1 import write as old_service
from tests.ledger.kinds import eventually, files_with, recommender
from tests.serving.processes import PATIENCE, ROOT

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="stops the server by a signal")

CANDIDATES = {"news": [1, 0, 0.5], "sport": [0, 1, 0.5], "music": [0.5, 0.5, 0]}
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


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

    def select(self, user, **visit):
        body = {"user": user} | (visit or {"candidates": CANDIDATES})
        code, answer = self.send("POST", "/decisions", body)
        assert code == 200
        return json.loads(answer)

    def reward(self, decision, reward=1, **more):
        return self.send("POST", "/rewards", {"id": decision["id"], "reward": reward} | more)[0]

    def status(self):
        return json.loads(self.send("GET", "/status")[1])

    def log(self):
        with reading(self.folder) as database:
            return [row for _, entry in entries(database, time.time()) for row in slots(entry)]

    def checkpoint(self):
        return dynucb.load(self.folder / "policy.npz")

    def crash(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def serving(parent, timeout=3600, checkpoint_every=3600, workers=1, arms=""):
    folder, output = parent / "data", parent / "output.txt"
    settings = {
        "FOLDER": folder,
        "TIMEOUT": timeout,
        "CHECKPOINT_EVERY": checkpoint_every,
        "ARMS": arms,
    }
    environment = os.environ | {f"SERVICE_{name}": str(value) for name, value in settings.items()}
    command = "-m uvicorn --app-dir docs --factory service:create_app --host 127.0.0.1 --port 0"
    command += f" --workers {workers}"
    with output.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, *command.split()],
            cwd=ROOT,
            env=environment,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )

    def address():
        assert process.poll() is None, output.read_text()
        is_up = (text := output.read_text()).count("startup complete") >= workers
        return is_up and re.search(r"running on http://127\.0\.0\.1:(\d+) ", text)

    try:
        yield Client(process, eventually(address, PATIENCE)[1], folder)
        process.terminate()
        process.wait(60)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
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
    rewarded = [row["id"] for row in service.log() if row["status"] == "rewarded"]
    assert rewarded == [decisions[i]["id"] for i in (1, 2, 3, 4, 7, 8)]


def test_no_click_in_time_is_learned_as_zero_and_checkpointed(tmp_path):
    with serving(tmp_path, timeout=0.05, checkpoint_every=0.05) as service:
        decision = service.select("ann")
        eventually(lambda: service.checkpoint().n_updates == 1, PATIENCE)
        assert service.reward(decision) == 404
        assert service.status() == {"learned": 1, "pending": 0}
    last = service.log()[-1]
    assert (last["status"], last["id"], last["reward"]) == ("timed out", decision["id"], 0)
    assert not service.checkpoint().predict(np.eye(3), "ann").mean.any()


def test_the_log_has_the_offer_the_choice_and_its_propensity(service):
    decision = service.select("Zoë")
    row = service.log()[-1]
    assert row.items() >= (decision | {"user": "Zoë"}).items()
    assert dict(zip(row["offer"], row["features"], strict=True)) == CANDIDATES
    assert 0 < decision["propensity"] < 1


def test_a_reward_sent_many_times_at_once_counts_once(service):
    decision, before = service.select("bo"), service.status()["learned"]
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(service.reward, [decision] * 6)) == [204] + [404] * 5
    assert service.status()["learned"] == before + 1


def test_an_erased_user_is_in_no_file(service):
    user = "her/id@example.org"
    first, second, waiting, others = map(service.select, [user, user, user, "cy"])
    service.reward(first)
    assert service.send("DELETE", "/users/stranger")[0] == 204  # This writes a checkpoint.
    service.reward(second)
    assert files_with(service.folder, user) >= {"policy.npz", "ledger.sqlite"}
    assert service.send("DELETE", f"/users/{urllib.parse.quote(user, safe='')}")[0] == 204
    assert not files_with(service.folder, user)
    assert (service.reward(waiting), service.reward(others)) == (404, 204)


def test_bad_requests_are_refused_and_change_nothing(service):
    def everything():
        service.send("DELETE", "/users/stranger")
        saved = np.load(service.folder / "policy.npz")
        arrays = {name: saved[name].tobytes() for name in saved if name != "header"}
        return service.status(), service.log(), arrays

    decision = service.select("di")
    before = everything()
    rows = [[1, 2], [], [1, np.nan, 0], [1, np.inf, 0], [1e200, 0, 0], ["x", 0, 0], None]
    offers = [{"user": "di", "candidates": {"a": row}} for row in rows]
    tables = [{}, [], {"a": [1, 2, 3], "b": [1]}, {"\ud800": [1, 2, 3]}]
    offers += [{"user": "di", "candidates": table} for table in tables]
    offers += [{"user": user, "candidates": CANDIDATES} for user in (None, "", [1], "\ud800")]
    offers += [
        {"user": "di", "context": {"age": 3}},
        {"user": "di", "candidates": CANDIDATES, "k": 0},
    ]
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


def test_it_goes_on_from_the_folder_of_the_old_service(tmp_path):
    shutil.copytree(old_service.FOLDER, tmp_path / "data")
    expected = json.loads((old_service.FOLDER.parent / "expected.json").read_text())
    with serving(tmp_path) as service:
        assert service.reward({"id": expected["pending"][0]}) == 204
        assert len(service.select("ann", candidates=CANDIDATES, k=2)["arms"]) == 2
        assert service.status() == {"learned": 52, "pending": 10}


def test_it_fills_slates_from_a_catalogue(tmp_path):
    dynucb.Ledger(tmp_path / "data", recommender).close()
    with serving(tmp_path) as service:
        slate, one = service.select("ann", context={"hour": 9}, k=3), service.select(None, arms=[7])
        assert (len(slate["arms"]), len(slate["propensities"]), one["arm"]) == (3, 3, 7)
        assert [service.reward(slate, **more) for more in ({}, {"arm": 7}, {"arm": 7})] == [
            422,
            204,
            404,
        ]
        assert service.reward(one) == 204


def test_the_whole_way_from_two_workers_to_the_report(tmp_path):
    """The true gain is over what a uniform choice would earn of these very visits."""
    chances = {
        "DE": {"sale": 1, "survey": 0},
        "NO": {"sale": 0, "survey": 1},
        "FR": {"sale": 0, "survey": 0},
    }

    def visit(number):
        draw = random.Random(number)
        country = draw.choice(list(chances))
        decision = service.select(f"u{number}", context={"country": country, "age": draw.random()})
        if draw.random() < (chance := chances[country][decision["arm"]]):
            assert service.reward(decision) == 204
        elif number % 50:
            assert service.reward(decision, 0) == 204
        return chance - np.mean(list(chances[country].values()))

    gains, bandit = [], dynucb.Bandit([0])
    bandit.update(bandit.select(), 1)  # Compiling in a worker would make rewards late.
    for first in 0, 750:
        with serving(tmp_path, timeout=5, workers=2, arms="sale,survey") as service:
            with ThreadPoolExecutor(4) as pool:
                gains += pool.map(visit, range(first, first + 750))
            if first:
                eventually(lambda: not service.status()["pending"])
                assert [service.status()["learned"] for _ in range(8)] == [1500] * 8
    with warnings.catch_warnings(action="ignore"):
        tree = DecisionTreeRegressor(random_state=0)  # It fits exactly, so no draw can mislead it.
        found = dynucb.evaluate(service.folder, "uniform", features="country", reward_model=tree)
    evaluated = found.difference("logged", "uniform")
    assert main(["report", str(service.folder), "--out", str(tmp_path / "page.html")]) == 0
    cells = re.findall(
        r">([+-][\d.]+(?: to [+-][\d.]+)?)</td>", (tmp_path / "page.html").read_text()
    )
    assert np.mean(gains) > 0.25
    assert 0 < evaluated.low < np.mean(gains) < evaluated.high < evaluated.low + 0.2
    # Workers race, so no seed fixes which rows explore. The report has no model of the rewards, and
    # its interval would miss in one run of 20. Twice that interval almost never does.
    value, low, high = map(float, " to ".join(cells).split(" to "))
    assert value - 2 * (value - low) < np.mean(gains) < value + 2 * (high - value)
    assert 0 < low < high < low + 0.25
