"""A recommender behind HTTP, with late rewards, a log and restarts. serving.md describes it.

Run one process of it for each folder:

    uvicorn --app-dir docs --factory service:create_app
"""

import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

import dynucb

SCHEMA = """
PRAGMA secure_delete = ON;  -- Deleted rows are overwritten.
CREATE TABLE IF NOT EXISTS pending (id TEXT PRIMARY KEY, user TEXT, deadline REAL, decision TEXT);
CREATE INDEX IF NOT EXISTS pending_by_deadline ON pending (deadline);
-- Rewards since the last checkpoint. Each is numbered by the policy's n_updates once it is learned.
CREATE TABLE IF NOT EXISTS settled (number INTEGER PRIMARY KEY, decision TEXT, reward REAL);
"""


def new_policy() -> dynucb.Policy:
    """The policy to start with, if the folder holds none."""
    return dynucb.DynUCB(n_features=3, n_clusters=4, explore=dynucb.EpsilonGreedy(0.05))


class Recommender:
    """A policy, the decisions that wait for a reward, and a log, all kept in one folder."""

    def __init__(self, folder: Path, timeout: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.timeout, self.saved, self.log = timeout, folder / "policy.npz", folder / "log.jsonl"
        self.policy = dynucb.load(self.saved) if self.saved.exists() else new_policy()
        self.lock = threading.RLock()  # The policy has its own. This keeps the database in step.
        self.db = sqlite3.connect(folder / "decisions.sqlite", check_same_thread=False)
        self.db.executescript(SCHEMA)

        # After a crash, the checkpoint lacks the latest rewards.
        query = "SELECT decision, reward FROM settled WHERE number > ? ORDER BY number"
        for text, reward in self.db.execute(query, [self.policy.n_updates]):
            self.policy.update(dynucb.Decision.from_json(text), reward)
        self.checkpoint()

    def select(self, user: str, candidates: dict[str, list[float]]) -> dynucb.Decision:
        """Choose for a user, and keep the decision until its reward or its deadline."""
        with self.lock:
            decision = self.policy.select(list(candidates.values()), user, arms=list(candidates))
            row = decision.id, user, time.time() + self.timeout, decision.to_json()
            with self.db:
                self.db.execute("INSERT INTO pending VALUES (?, ?, ?, ?)", row)
            self._record(
                event="decision",
                id=decision.id,
                user=user,
                candidates=candidates,
                arm=decision.arm,
                propensity=decision.propensity,
            )
        return decision

    def reward(self, decision_id: str, reward: float) -> bool:
        """Learn a reward. False if no such decision is waiting."""
        with self.lock:
            query = "SELECT decision FROM pending WHERE id = ? AND deadline > ?"
            if row := self.db.execute(query, [decision_id, time.time()]).fetchone():
                self._settle(row[0], reward, event="reward")
        return row is not None

    def expire(self) -> None:
        """No click in time is a reward of 0. Requests can get in between two decisions."""
        query, now = "SELECT decision FROM pending WHERE deadline <= ? LIMIT 1", time.time()
        while True:
            with self.lock:
                if not (row := self.db.execute(query, [now]).fetchone()):
                    return
                self._settle(row[0], 0.0, event="timeout")

    def erase(self, user: str) -> None:
        """Erase a user from all but the log. A pending decision would bring her back."""
        with self.lock, self.db:
            self.db.execute("DELETE FROM pending WHERE user = ?", [user])
            self.policy.forget(user)
        self.checkpoint()

    def checkpoint(self) -> None:
        """Save the policy while traffic goes on, then drop the rewards that the file has."""
        learned = self.policy.n_updates
        self.policy.save(self.saved)
        with self.lock, self.db:
            self.db.execute("DELETE FROM settled WHERE number <= ?", [learned])

    def status(self) -> dict[str, int]:
        """How many rewards have been learned, and how many decisions are waiting."""
        with self.lock:
            (pending,) = self.db.execute("SELECT count(*) FROM pending").fetchone()
            return {"learned": self.policy.n_updates, "pending": pending}

    def _settle(self, text: str, reward: float, event: str) -> None:
        """Commit, then learn: a crash in between neither loses the reward nor repeats it."""
        decision, number = dynucb.Decision.from_json(text), self.policy.n_updates + 1
        with self.db:
            self.db.execute("DELETE FROM pending WHERE id = ?", [decision.id])
            self.db.execute("INSERT INTO settled VALUES (?, ?, ?)", [number, text, reward])
        self.policy.update(decision, reward)
        self._record(event=event, id=decision.id, reward=reward)

    def _record(self, **fields: Any) -> None:
        with self.log.open("a") as file:  # Opened each time, so that it can be rotated.
            file.write(json.dumps({"time": time.time()} | fields) + "\n")


Name = Annotated[str, Field(min_length=1, max_length=200)]
Feature = Annotated[float, Field(ge=-1e6, le=1e6)]


class Offer(BaseModel):
    user: Name
    candidates: Annotated[dict[Name, list[Feature]], Field(min_length=1)]


class Outcome(BaseModel):
    id: Name
    reward: Annotated[float, Field(ge=0, le=1)]


def repeat(chore: Callable[[], None], seconds: float, stop: threading.Event) -> None:
    """Do a chore every so often. A failure, such as a full disk, is tried again next time."""
    while not stop.wait(seconds):
        try:
            chore()
        except Exception:
            logging.getLogger(__name__).exception("%s failed", chore.__name__)


def create_app() -> FastAPI:
    """The service, with its settings from the environment."""
    timeout = float(os.environ.get("SERVICE_TIMEOUT", "3600"))
    period = float(os.environ.get("SERVICE_CHECKPOINT_EVERY", "300"))
    recommender = Recommender(Path(os.environ.get("SERVICE_FOLDER", "service-data")), timeout)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        with ThreadPoolExecutor() as chores:
            chores.submit(repeat, recommender.expire, min(timeout, 1.0), stop)
            chores.submit(repeat, recommender.checkpoint, period, stop)
            try:
                yield
            finally:
                stop.set()
        recommender.checkpoint()
        recommender.db.close()

    app = FastAPI(title="Recommender", lifespan=lifespan)

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer quotes the input, and fails if that holds a NaN.
        faults = [f"{list(fault['loc'])}: {fault['msg']}" for fault in error.errors()]
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    @app.post("/decisions")
    def select(offer: Offer) -> dict[str, Any]:
        try:
            decision = recommender.select(offer.user, offer.candidates)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        return {"id": decision.id, "arm": decision.arm, "propensity": decision.propensity}

    @app.post("/rewards", status_code=204)
    def reward(outcome: Outcome) -> None:
        if not recommender.reward(outcome.id, outcome.reward):
            raise HTTPException(404, "this decision is unknown, rewarded, timed out or erased")

    @app.delete("/users/{user:path}", status_code=204)
    def erase(user: Name) -> None:
        recommender.erase(user)

    @app.get("/status")
    def status() -> dict[str, int]:
        return recommender.status()

    return app
