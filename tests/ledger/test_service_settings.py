"""The service changes only those settings of its folder that the environment names."""

import asyncio
import runpy
from pathlib import Path

from dynucb import Ledger
from tests.ledger.kinds import bandit


def test_the_folders_time_out_outlives_a_start(folder, wait, monkeypatch):
    async def start_and_stop(app):
        async with app.router.lifespan_context(app):
            pass

    Ledger(folder, bandit, timeout=50).close()
    monkeypatch.setenv("SERVICE_FOLDER", str(folder))
    service = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "service.py"))
    asyncio.run(start_and_stop(service["create_app"]()))
    with Ledger(folder) as ledger:
        decision = ledger.select()
        wait(51)
        assert not ledger.reward(decision.id, 1)
