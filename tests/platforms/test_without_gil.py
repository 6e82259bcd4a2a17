"""What only a GIL would make safe. These stage each race, so they fail on any interpreter."""

import contextlib
import inspect
import itertools
import sys
import threading
import time
from collections.abc import Iterator

import pytest

import dynucb
from dynucb.engine import _threads


class UnlockedRange:
    """As a range's iterator is without a GIL: another thread gets in between reading and moving."""

    def __init__(self, *bounds):
        self._numbers, self._place = range(*bounds), 0

    def __iter__(self):
        return self

    def __next__(self):
        place = self._place
        time.sleep(0.001)
        if place >= len(self._numbers):
            raise StopIteration
        self._place = place + 1
        return self._numbers[place]


def test_each_part_of_a_job_runs_once(monkeypatch):
    monkeypatch.setattr(_threads, "range", UnlockedRange, raising=False)
    done, in_step = [], threading.Barrier(2, timeout=600)

    def job(parts, first, stop):
        if not parts:
            in_step.wait()
        parts.append(first)
        done.extend(range(first, stop))
        return 0

    _threads.spread(job, [[], []], 1000)
    assert sorted(done) == list(range(1000))


def test_no_module_shares_an_iterator_between_threads():
    """Of Python's own, only `count` takes a lock. A generator that the import used up is gone."""
    shared = {
        f"{name}.{key}"
        for name, module in list(sys.modules.items())
        if name.startswith("dynucb.")
        for key, value in vars(module).items()
        if isinstance(value, Iterator) and not isinstance(value, itertools.count)
        if not (inspect.isgenerator(value) and value.gi_frame is None)
    }
    assert not shared


def with_another_thread_at(step, call, other):
    """Run `other` after so many bytecodes of taking a slot. False if `call` has fewer."""
    steps, thread = itertools.count(), threading.Thread(target=other)

    def trace(frame, event, _):
        if frame.f_code is not dynucb.Slate.__getitem__.__code__:
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == step:
            thread.start()
            thread.join(0.1)  # It may be waiting for a lock.
        return trace

    usual = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 needs to be told ahead.
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(usual)
    if has_run := thread.ident is not None:
        thread.join()
    return has_run


@pytest.mark.parametrize("is_rewarded", [False, True])
def test_a_slot_counts_once_wherever_another_thread_gets_in(is_rewarded):
    for step in itertools.count():
        policy = dynucb.LinUCB(1)
        slate = policy.rank([[1.0]], 1)
        if is_rewarded:
            policy.update(slate, [1.0])

        def reward(policy=policy, slate=slate):
            with contextlib.suppress(ValueError):
                policy.update(slate[0], 1.0)

        if not with_another_thread_at(step, reward, reward):
            break
        assert policy.n_updates == 1, step
    assert step > 10
