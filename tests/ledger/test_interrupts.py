"""Ctrl-C, and a signal's handler that closes the ledger, at the start of any of its functions."""

import contextlib
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dynucb import Ledger
from tests.ledger.kinds import bandit, play


@contextlib.contextmanager
def signalled(count, handler):
    """Python runs handlers when a function starts. It yields a list, filled if this one ran."""
    calls, ran = itertools.count(), []

    def trace(frame, event, argument):
        is_ours = Path(frame.f_code.co_filename).parent.name in ("ledger", "journal")
        if is_ours and "dynucb." in frame.f_globals["__name__"] and next(calls) == count:
            ran.append(count)
            handler()

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield ran
    finally:
        sys.settrace(previous)


def interrupt():
    raise KeyboardInterrupt


def test_an_interrupt_leaves_no_lock_and_no_transaction(folder):
    with Ledger(folder, bandit) as ledger, ThreadPoolExecutor(1) as other:
        for count in itertools.count():
            with contextlib.suppress(KeyboardInterrupt), signalled(count, interrupt) as ran:
                play(ledger, "bandit", 1)
            made = other.submit(ledger.select).result(30)
            log = list(ledger.decisions())
            assert log[-1]["id"] == made.id
            assert ledger.policy.n_updates == sum(row["status"] == "rewarded" for row in log)
            if not ran:
                break
    assert count > 20


@pytest.mark.parametrize("method", ["checkpoint", "close"])
def test_a_handler_may_close_the_ledger_while_it_saves(folder, method):
    for done, count in enumerate(range(0, 100, 9)):
        ledger = Ledger(folder, bandit)
        assert ledger.policy.n_updates == done
        play(ledger, "bandit", 1)
        refusal = [ValueError] * (method == "checkpoint")
        with contextlib.suppress(*refusal), signalled(count, ledger.close):
            getattr(ledger, method)()
        ledger.close()
