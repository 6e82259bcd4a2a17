"""A call happens wholly or not at all, at whichever of its lines a signal comes."""

import contextlib
import copy
import faulthandler
import os
import pickle
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb.compat import contextualbandits, mabwiser
from dynucb.engine import uninterrupted
from tests.policies.kinds import (
    BY_ARM,
    BY_USER,
    CLICK_POLICIES,
    DIM,
    EXPLORERS,
    KINDS,
    make,
    offer,
    traffic,
    trained,
)

PACKAGE = str(Path(dynucb.__file__).parent)
NEWCOMERS, FIVE = [f"new {i}" for i in range(3)], [0, 1, 2, "new", "newer"]
WORLD = dynucb.datasets.planted(n_users=9, n_features=DIM, seed=0).rounds(16, seed=0)
ROUNDS = dynucb.Rounds(
    WORLD.features, WORLD.rewards.clip(0, 1), candidates=WORLD.candidates, users=WORLD.users
)


@pytest.fixture(autouse=True)
def _handlers_are_put_back():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def trace(call, on_line):
    def tracer(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line":
            on_line((frame.f_code.co_filename, frame.f_lineno))
        return tracer

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        call()
    finally:
        sys.settrace(before)


def at_each_line(prepare, act, disturb):
    """Yield a new subject for each line that `act` runs, disturbed when it first got there."""
    lines, subject = {}, prepare()
    trace(lambda: act(subject), lines.setdefault)
    assert len(lines) > 5
    for line in lines:
        subject, waiting = prepare(), [line]

        def on_line(place, waiting=waiting, subject=subject):
            if waiting and place == waiting[0]:
                waiting.clear()
                disturb(subject)

        with contextlib.suppress(KeyboardInterrupt):
            trace(lambda subject=subject: act(subject), on_line)
        yield line, subject


def ctrl_c(_):
    signal.raise_signal(signal.SIGINT)


def quit_debugger(_):
    raise KeyboardInterrupt


def contents(subject):
    """All that a policy is, and whether its pending decision has been rewarded."""
    header, arrays, _ = subject.__getstate__()
    is_rewarded = getattr(getattr(subject, "pending", None), "_rewarded", None)
    return repr(header), [array.tobytes() for array in arrays.values()], is_rewarded


def with_pending(choose):
    def prepare(policy):
        policy.pending = choose(policy)

    return prepare


def frame(rows):
    return pd.DataFrame(rows, columns=[*"xyz"])


def reward_all(policy):
    policy.update(policy.pending, np.ones(len(policy.pending)))


#: For each call: the kinds that have it, what comes before, and the call.
CALLS = {
    "select": (KINDS, None, lambda p: p.select(offer(count=70).tolist(), "new", range(70))),
    "rank": (KINDS, None, lambda p: p.rank(offer(count=70), 3, "ann", [*range(69), 0])),
    "interval": (["shared", "mean"], None, lambda p: p.interval(offer(), "ann")),
    "select_many": (KINDS, None, lambda p: p.select_many([offer()] * 2, ["ann", "new"], FIVE)),
    "update": (
        KINDS,
        with_pending(lambda p: p.select(frame(offer(count=1)), "new", ["new"])),
        lambda p: p.update(p.pending, 1.0),
    ),
    "update a slate": (KINDS, with_pending(lambda p: p.rank(offer(), 5, "new", FIVE)), reward_all),
    "learn": (KINDS, None, lambda p: p.learn(**traffic(9, 1, DIM, NEWCOMERS, FIVE, "logistic"))),
    "learn in bulk": (
        ["per-user", "per-arm", "logistic"],
        None,
        lambda p: p.learn(**traffic(300, 1, DIM, NEWCOMERS, FIVE, "logistic")),
    ),
    "simulate": (KINDS, None, lambda p: dynucb.simulate(p, ROUNDS)),
    "merge": (
        KINDS.keys() - CLICK_POLICIES.keys(),
        lambda p: setattr(p, "other", copy.deepcopy(p).learn(**traffic(9, 1, DIM, NEWCOMERS))),
        lambda p: p.merge(p.other),
    ),
    "decay": (KINDS, None, lambda p: p.decay(0.5)),
    "forget": (BY_USER, None, lambda p: p.forget("ann")),
    "add_arm": (BY_ARM, None, lambda p: p.add_arm("new")),
    "remove_arm": (BY_ARM, None, lambda p: p.remove_arm(1)),
    "add_friends": (["goblin", "auto"], None, lambda p: p.add_friends([("new", "ann"), (3, 5)])),
    "converge": (["goblin"], None, lambda p: p.converge()),
    "recluster": (["mean"], None, lambda p: p.recluster()),
    "set_params": (["mean"], None, lambda p: p.set_params(alpha=2, explore=dynucb.Thompson())),
}
#: Calls that run the same lines for every model need only one for each way of owning rows.
FEW = {"shared", "per-arm", "mean"}
CASES = [
    pytest.param(kind, name, id=f"{name}-{kind}")
    for name, (kinds, *_) in CALLS.items()
    for kind in KINDS
    if kind in kinds
    and kind not in ("gradient", "pooled", "logistic-per-user", "logistic-per-arm")
    and (kind in FEW or name not in ("select", "rank", "select_many", "update a slate"))
]


def subjects(kind, name):
    """How to make a policy on which to make the call, the call, and its states around that."""
    _, before, act = CALLS[name]
    policy = trained(kind, EXPLORERS["exponentiated"])
    if kind in BY_USER:
        policy.forget("bo")  # Her slot is free.
    if before:
        before(policy)
    added, saved = vars(policy).pop("other", None), pickle.dumps(policy)

    def prepare():
        subject = pickle.loads(saved)
        subject.other = added
        return subject

    act(done := prepare())
    return prepare, act, [contents(prepare()), contents(done)]


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_ctrl_c_at_any_line(kind, name):
    prepare, act, states = subjects(kind, name)
    expected, seen = [], set()
    for is_done in False, True:
        twin = prepare()
        if is_done:
            act(twin)
        expected.append(twin.predict(offer(count=70), "ann", range(70)).score)
    for line, policy in at_each_line(prepare, act, ctrl_c):
        state = contents(policy)
        assert state in states, line
        seen.add(is_done := states.index(state))
        scores = policy.predict(offer(count=70), "ann", range(70)).score
        assert np.array_equal(scores, expected[is_done]), line
    assert len(seen) == len({repr(state) for state in states})


@pytest.mark.parametrize(
    ("kind", "name"), [("club", "update"), ("per-arm", "simulate"), ("mean", "forget")]
)
def test_an_error_from_a_debugger_at_any_line(kind, name):
    prepare, act, states = subjects(kind, name)
    for line, policy in at_each_line(prepare, act, quit_debugger):
        assert contents(policy) in states, line


@pytest.mark.parametrize("name", ["rank", "update", "forget", "simulate"])
def test_a_handler_may_save_and_use_the_policy_at_any_line(name, tmp_path):
    prepare, act, states = subjects("mean", name)
    current, path = [], tmp_path / "policy.npz"

    def handler(*_):
        current[0].predict(offer(count=500), "stranger")
        current[0].save(path)

    def signal_to(policy):
        current[:] = [policy]
        signal.raise_signal(signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, handler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        try:
            for line, policy in at_each_line(prepare, act, signal_to):
                assert contents(policy) == states[1], line
                assert contents(dynucb.load(path))[:2] in [state[:2] for state in states], line
        finally:
            assert signal.signal(signal.SIGUSR1, previous) is handler


def test_new_settings_at_any_line():
    def settings_and_arms(policy):
        return (
            policy.n_features,
            policy.arms,
            len(policy.select(np.ones(policy.n_features)).features),
        )

    def prepare():
        return make("per-arm", arms=["a", "b"])

    for line, policy in at_each_line(prepare, lambda p: p.set_params(n_features=5), ctrl_c):
        assert settings_and_arms(policy) in [(n, ["a", "b"], n) for n in (DIM, 5)], line


def test_save_at_any_line_leaves_the_old_file_or_the_new(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    old, new, path = make("mean"), trained("mean"), tmp_path / "policy.npz"
    for line, _ in at_each_line(lambda: old.save(path), lambda _: new.save(path), ctrl_c):
        assert contents(dynucb.load(path)) in [contents(old), contents(new)], line


def test_save_leaves_the_file_alone_if_load_would_refuse_the_state(tmp_path):
    policy, path = trained("mean"), tmp_path / "policy.npz"
    policy.save(path)
    before = path.read_bytes()
    policy._engine.index.n_slots += 1
    policy._engine.index.free += [0]
    with pytest.raises(ValueError, match=r"slots are missing or repeated\. Nothing was saved"):
        policy.save(path)
    assert path.read_bytes() == before


LOG = offer(count=6), np.array([0, 1, 0, 1, 0, 1]), np.ones(6)
ADAPTERS = {
    "mabwiser": lambda: mabwiser.MAB([0, 1, 2], mabwiser.LearningPolicy.LinUCB(scale=True)),
    "mabwiser, context-free": lambda: mabwiser.MAB([0, 1, 2], mabwiser.LearningPolicy.UCB1()),
    "contextualbandits": lambda: contextualbandits.LinUCB(3, random_state=0),
}


@pytest.mark.parametrize("name", ADAPTERS)
@pytest.mark.parametrize("method", ["fit", "partial_fit", "add_arm", "remove_arm"])
def test_ctrl_c_at_any_line_of_an_adapter(name, method):
    features, arms, rewards = LOG
    is_mab = name.startswith("mabwiser")
    log = {"mabwiser": (arms, rewards, features), "contextualbandits": LOG}.get(name, LOG[1:])

    def prepare():
        adapter = ADAPTERS[name]()
        adapter.fit(*(column[:3] for column in log))
        return adapter

    def act(adapter):
        arguments = {"add_arm": [3] * is_mab, "remove_arm": [0]}.get(method, log)
        getattr(adapter, method if is_mab else method.replace("remove", "drop"))(*arguments)

    act(done := prepare())
    states = [repr(adapter.__getstate__()) for adapter in (prepare(), done)]
    for line, adapter in at_each_line(prepare, act, ctrl_c):
        assert repr(adapter.__getstate__()) in states, line


def test_every_held_signal_is_delivered_after_the_block_also_if_one_raises():
    events = []
    previous = signal.signal(signal.SIGUSR1, lambda *_: events.append("handled"))

    def block():
        with uninterrupted():
            with uninterrupted():
                signal.raise_signal(signal.SIGINT)
                signal.raise_signal(signal.SIGUSR1)
            events.append("finished")

    with pytest.raises(KeyboardInterrupt):
        block()
    signal.signal(signal.SIGUSR1, previous)
    assert events == ["finished", "handled"]


@pytest.mark.parametrize("method", ["select", "update"])
def test_ctrl_c_ends_a_wait_for_the_lock(method):
    policy, held, done = trained("shared"), threading.Event(), threading.Event()
    arguments = (offer(),) if method == "select" else (policy.select(offer()), 1.0)
    before, main = contents(policy), threading.get_ident()

    def hold():
        with policy._lock:
            held.set()
            if not done.wait(0.5):  # Only once: a second signal could stop the whole run.
                signal.pthread_kill(main, signal.SIGINT)
                done.wait(60)

    def wait_and_call():
        held.wait()
        getattr(policy, method)(*arguments)

    (holder := threading.Thread(target=hold)).start()
    with pytest.raises(KeyboardInterrupt):
        wait_and_call()
    done.set()
    holder.join()
    assert contents(policy) == before


def test_a_handler_saves_while_another_thread_waits_to(tmp_path):
    policy, path = trained("shared"), tmp_path / "policy.npz"
    other = threading.Thread(target=policy.save, args=[path], daemon=True)
    with policy._lock:  # as in a handler that has interrupted a call
        other.start()
        other.join(0.2)
        assert policy._saves._lock.acquire(timeout=10)
        policy._saves._lock.release()
        policy.save(path)
    other.join()
    assert contents(dynucb.load(path)) == contents(policy)


def test_a_save_that_was_overtaken_leaves_the_later_file(tmp_path):
    policy, path = trained("shared"), tmp_path / "policy.npz"

    def overtake(snapshot):
        policy.learn(**traffic(1)).save(path)
        return snapshot

    policy._save(path, overtake)
    assert dynucb.load(path).n_updates == 31


def test_a_handler_that_c_code_has_installed_stays(tmp_path):
    previous = signal.signal(signal.SIGUSR1, lambda *_: None)
    with (tmp_path / "dump").open("w") as file:
        faulthandler.register(signal.SIGUSR1, file)
        try:
            trained("shared")
            signal.raise_signal(signal.SIGUSR1)
        finally:
            faulthandler.unregister(signal.SIGUSR1)
            signal.signal(signal.SIGUSR1, previous)
    assert "most recent call first" in (tmp_path / "dump").read_text()
