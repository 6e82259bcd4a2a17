"""A policy behind HTTP, on a `Ledger`. how-to/serve.md describes it. Start any number of workers:

uvicorn --app-dir docs --factory service:create_app --workers 4
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

import dynucb


def new_policy() -> Any:
    """The policy to start with, if the folder holds none. Make it your own."""
    if arms := os.environ.get("SERVICE_ARMS"):
        return dynucb.Bandit(arms.split(","), explore=dynucb.EpsilonGreedy(0.05))
    return dynucb.DynUCB(n_features=3, n_clusters=4, explore=dynucb.EpsilonGreedy(0.05))


Name = Annotated[str, Field(min_length=1, max_length=200)]
Feature = Annotated[float, Field(ge=-1e6, le=1e6)]


class Visit(BaseModel):
    user: Name | None = None
    context: dict[Name, Any] | None = None
    arms: list[Name | int] | None = None
    candidates: Annotated[dict[Name, list[Feature]], Field(min_length=1)] | None = None
    k: Annotated[int, Field(ge=1, le=1000)] | None = None


class Outcome(BaseModel):
    id: Name
    reward: Annotated[float, Field(ge=0, le=1)]
    arm: Name | int | None = None


def choose(ledger: dynucb.Ledger, policy: Any, visit: Visit) -> dynucb.Decision | dynucb.Slate:
    user, context, arms, candidates, k = dict(visit).values()
    if isinstance(policy, dynucb.Policy) != bool(candidates) or (candidates and context):
        needed = "candidates" if isinstance(policy, dynucb.Policy) else "a context"
        raise ValueError(f"this service has a {type(policy).__name__}, which takes only {needed}")
    if isinstance(policy, dynucb.Recommender):
        slate = ledger.recommend(user, k or 1, context=context, among=arms)
        return slate if k or not len(slate) else slate[0]
    given, arms = (list(candidates.values()), list(candidates)) if candidates else (context, arms)
    if k:
        return ledger.rank(given, k, user=user, arms=arms)
    return ledger.select(given, user=user, arms=arms)


def create_app() -> FastAPI:
    """The service, with its settings from the environment, or else from its folder."""
    settings: dict[str, Any] = {
        name: float(text)
        for name in ("timeout", "checkpoint_every")
        if (text := os.environ.get(f"SERVICE_{name.upper()}"))
    }
    ledger = dynucb.Ledger(os.environ.get("SERVICE_FOLDER", "service-data"), new_policy, **settings)
    policy = ledger.policy  # Only its class is needed, and each look costs two queries.

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with ledger:
            yield

    app = FastAPI(title="Recommender", lifespan=lifespan)

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer quotes the input, and fails if that holds a NaN.
        faults = [f"{list(fault['loc'])}: {fault['msg']}" for fault in error.errors()]
        return JSONResponse({"detail": "; ".join(faults)}, 422)

    @app.exception_handler(OSError)
    @app.exception_handler(TypeError)
    @app.exception_handler(ValueError)
    def explain(request: Request, error: Exception) -> JSONResponse:
        if isinstance(error, OSError):
            return JSONResponse({"detail": "nothing was recorded. Is the disk full?"}, 503)
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, 422)

    @app.post("/decisions")
    def select(visit: Visit) -> dict[str, Any]:
        made = choose(ledger, policy, visit)
        if isinstance(made, dynucb.Slate):
            return {"id": made.id, "arms": made.arms, "propensities": [d.propensity for d in made]}
        return {"id": made.id, "arm": made.arm, "propensity": made.propensity}

    @app.post("/rewards", status_code=204)
    def reward(outcome: Outcome) -> None:
        if not ledger.reward(outcome.id, outcome.reward, arm=outcome.arm):
            raise HTTPException(404, "this decision is unknown, rewarded, timed out or erased")

    @app.delete("/users/{user:path}", status_code=204)
    def erase(user: Name) -> None:
        ledger.forget(user)

    @app.get("/status")
    def status() -> dict[str, int]:
        return ledger.status()

    return app
