"""One policy, many threads."""

import ast
import copy
import itertools
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import dynucb
from tests.serving.files import unpack
from tests.serving.policies import (
    ARMS,
    BY_ARM,
    BY_USER,
    DIM,
    LINEAR,
    PROBE,
    USERS,
    beliefs,
    log,
    make,
    play,
    seasoned,
    state,
    through_pickle,
)
from tests.serving.processes import PATIENCE


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(*jobs, meanwhile=()):
    """Run each job once, and each of `meanwhile` until they are done. Returns the jobs' results."""
    barrier, done, results, errors = threading.Barrier(len(jobs) + len(meanwhile)), [], {}, []

    def run(i, job):
        barrier.wait()
        try:
            results[i] = job()
            while i >= len(jobs) and not done:
                job()
        except BaseException as error:
            errors.append(error)

    everything = enumerate([*jobs, *meanwhile])
    threads = [threading.Thread(target=run, args=pair, daemon=True) for pair in everything]
    for thread in threads:
        thread.start()
    for i, thread in enumerate(threads):
        if i == len(jobs):
            done.append(True)
        thread.join(PATIENCE)
        assert not thread.is_alive(), "a deadlock"
    if errors:
        raise errors[0]
    return [results[i] for i in range(len(jobs))]


def test_four_threads_of_500_updates_all_count(kind):
    policy = make(kind, 1)

    def reward():
        for _ in range(500):
            policy.update(policy.select([[1.0]], "ann", ["p"]), 1.0)

    together(*[reward] * 4, meanwhile=[lambda: policy.select([[1.0], [-2.0]], "bo", ["p", "q"])])
    assert policy.n_updates == 2000
    mean = [2000 / 2001]
    if kind in ("goblin", "hierarchical", "auto", "auto-effects") or kind not in LINEAR:
        alone = make(kind, 1).learn(
            [[1]] * 2000, [1] * 2000, users=["ann"] * 2000, arms=["p"] * 2000
        )
        mean = alone.predict([[1.0]], "ann", ["p"]).mean
    assert policy.predict([[1.0]], "ann", ["p"]).mean == pytest.approx(mean, rel=1e-12)


def test_a_decision_rewarded_from_two_threads_counts_once(kind):
    policy = make(kind)
    waiting = [(policy.select(PROBE, user, ARMS), 1.0) for user in range(100, 200)]
    waiting += [(policy.rank(PROBE, 2, "ann", ARMS), [1, 0]) for _ in range(10)]
    waiting += [(policy.select_many([PROBE] * 2, [5, 6], ARMS), [1, 0]) for _ in range(10)]
    in_step = threading.Barrier(2, timeout=PATIENCE)

    def reward_all():
        refusals = []
        for choice, reward in waiting:
            in_step.wait()
            try:
                policy.update(choice, reward)
            except ValueError as error:
                refusals.append(str(error))
        return refusals

    refusals = list(itertools.chain(*together(reward_all, reward_all)))
    assert len(refusals) == len(waiting)
    assert all("already been rewarded" in refusal for refusal in refusals)
    assert policy.n_updates == 140


def test_each_thread_gets_the_answer_to_its_own_question(kind):
    """Calls share the policy's working memory, which grows with the largest offer."""
    policy, twin = seasoned(kind), seasoned(kind)

    def ask(policy, user, seed):
        answers, random = [], np.random.default_rng(seed)
        for count in range(2, 200, 7):
            offer, arms = random.normal(size=(count, DIM)), [*ARMS, *range(10, 210)][:count]
            answers += [
                policy.select(offer, user, arms).to_json().partition('"user"')[2].split('"prop')[0],
                policy.predict(offer, user, arms).score.tolist(),
                policy.probabilities(offer, user, arms).tolist(),
                policy.rank(offer, 2, user, arms).arms,
                policy.select_many([offer, -offer], [user, user], arms).indices.tolist(),
            ]
        return answers

    for each in policy, twin:
        each.set_params(explore=None)
    questions = [(user, seed) for seed, user in enumerate(["ann", "bo", 5, "new"])]
    answers = together(*[partial(ask, policy, *question) for question in questions])
    assert answers == [ask(twin, *question) for question in questions]


def test_every_method_runs_during_traffic(kind, tmp_path):
    policy, other, times = seasoned(kind), make(kind).learn(**log(5, kind=kind)), 8
    rounds = dynucb.Rounds(np.stack([PROBE] * 5), np.ones((5, 4)), users=USERS[:5])
    before, explorers = policy.n_updates, itertools.cycle([dynucb.Thompson(), policy.explore])
    rows_of = {
        lambda: play(policy, 10, seed=0): 10,
        lambda: policy.update(policy.rank(PROBE, 2, "bo", ARMS), [1, 0]): 2,
        lambda: policy.update(policy.select_many([PROBE] * 3, [5, 6, 7], ARMS), [1, 0, 1]): 3,
        lambda: policy.learn(**log(20, users=[*USERS, "passing"], kind=kind)): 20,
        lambda: policy.decay(0.99): 0,
        lambda: policy.set_params(alpha=0.5, explore=next(explorers)): 0,
        lambda: (policy.save(tmp_path / "a.npz"), dynucb.load(tmp_path / "a.npz")): 0,
        lambda: copy.deepcopy(policy): 0,
        lambda: (beliefs(policy), policy.probabilities(PROBE, 5, ARMS)): 0,
        lambda: (repr(policy), policy.get_params(), policy.arms, policy.epsilon_probabilities): 0,
    }
    if kind in LINEAR:
        rows_of |= {lambda: policy.merge(other): 5, lambda: make(kind).merge(policy): 0}
    if kind == "auto":
        rows_of[lambda: (policy.membership("ann"), policy.n_clusters, policy.ridge)] = 0
    if kind == "auto-effects":
        rows_of[lambda: policy.add_friends([("passing", "ann"), ("ann", "bo")])] = 0
    if kind in (*BY_ARM, "auto-effects"):
        rows_of[lambda: (policy.add_arm("passing"), policy.remove_arm("passing"))] = 0
    else:
        rows_of[lambda: dynucb.simulate(policy, rounds)] = 5
    if kind in BY_USER:
        rows_of[lambda: (policy.forget("passing"), policy.forget("ann"))] = 0
    if hasattr(policy, "cluster_of"):
        rows_of[lambda: (policy.cluster_of("ann"), policy.cluster_sizes)] = 0
    if hasattr(policy, "recluster"):
        rows_of[lambda: policy.recluster()] = 0

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "users were still moving")
        together(*[lambda job=job: [job() for _ in range(times)] for job in rows_of])
    assert policy.n_updates == before + times * sum(rows_of.values())
    assert np.isfinite(beliefs(policy)).all()
    assert play(through_pickle(policy), 30, seed=1) == play(policy, 30, seed=1)


def test_a_save_during_traffic_holds_whole_calls_only(kind, tmp_path):
    policy, path, counts = make(kind), tmp_path / "policy.npz", []
    ones = {"features": np.ones((7, DIM)), "rewards": np.ones(7), "arms": ["p"] * 7}
    users = itertools.cycle(range(100, 150))

    def save():
        for _ in range(4):
            policy.save(path)
            counts.append(dynucb.load(path).n_updates)
            header, arrays = unpack(path)
            evidence = arrays["owner_sums"][:, 0].sum() + arrays["owner_rows"][:, 0].sum()
            assert arrays["owner_n_rows"].sum() == header["n_updates"]
            assert evidence == header["n_updates"] or kind not in LINEAR  # Curvature weighs those.

    def learn():
        policy.learn(**ones, users=[next(users) for _ in range(7)])

    learn()
    together(save, save, meanwhile=[learn])
    assert all(count % 7 == 0 for count in counts)
    assert list(tmp_path.iterdir()) == [path]


def test_storage_grows_under_a_batch_without_losing_a_row(kind, tmp_path):
    steady = {"adapt": False} if kind == "auto" else {}  # These logs are of different worlds.
    policy, crowds = make(kind, **steady), [range(1000 * i, 1000 * i + 400) for i in (1, 2)]
    logs = [log(2500, seed, crowd, kind=kind) for seed, crowd in enumerate(crowds)]
    for rows in logs:
        rows["arms"] = rows["users"]

    def in_batches():
        batch = policy.select_many([PROBE] * 400, range(3000, 3400), ARMS)
        policy.update(batch, np.ones(400))

    together(
        *[partial(policy.learn, **rows) for rows in logs],
        in_batches,
        meanwhile=[lambda: policy.select_many([PROBE] * 400, crowds[0], ARMS)],
    )
    policy.save(tmp_path / "policy.npz")
    _, arrays = unpack(tmp_path / "policy.npz")
    assert policy.n_updates == arrays["owner_n_rows"].sum() == 5400
    if kind in LINEAR and kind != "auto-effects":  # The others keep stand-ins for the rewards.
        squares = arrays["owner_sums"][:, -1].sum() + (arrays["owner_rows"][:, -1] ** 2).sum()
        assert squares == pytest.approx(400 + sum((rows["rewards"] ** 2).sum() for rows in logs))


@pytest.mark.parametrize("kind", LINEAR)
def test_two_policies_can_merge_each_other_at_once(kind):
    east, west = seasoned(kind), seasoned(kind)
    together(
        lambda: [east.merge(west) for _ in range(5)], lambda: [west.merge(east) for _ in range(5)]
    )
    assert state(through_pickle(east)) == state(east)


def test_ids_are_unique_across_threads():
    policy = make("shared")
    ids = together(*[lambda: [policy.select(PROBE).id for _ in range(500)]] * 4)
    assert len(set(itertools.chain(*ids))) == 2000


@pytest.mark.parametrize("kind", LINEAR)
def test_python_runs_while_a_kernel_learns(kind):
    """One kernel call learns all rows, so only a thread that runs during it sees a part of them."""
    policy, rows = make(kind).learn(**log(1, kind=kind)), log(50_000, kind=kind)
    rows["features"] = np.full_like(rows["features"], 1e3)  # Too alike to be summed in one step.
    struct, size = policy._engine.state.fields, 50_000  # The property would wait for the lock.
    make_room, pauses = policy._engine_model.make_room, {0, size}

    def pause(rows):  # The kernel has returned, for more memory.
        pauses.add(struct.n_updates - before)
        make_room(rows)

    policy._engine_model.make_room = pause
    with ThreadPoolExecutor(1) as pool:
        for _ in range(200):
            before, seen = struct.n_updates, set()
            learning = pool.submit(policy.learn, **rows)
            while not learning.done():
                seen.add(struct.n_updates - before)
            learning.result()
            if seen - pauses:
                return
    pytest.fail("no Python code ran during the kernel")


FIRST_USE = """
import sys, threading, dynucb
sys.setswitchinterval(1e-5)
rounds = dynucb.Rounds([[[1.0], [2.0]]], [[0.0, 1.0]], users=["ann"])
barrier, rewards = threading.Barrier(8), []

def run(make):
    barrier.wait()
    rewards.append(dynucb.simulate(make(), rounds).rewards.sum())

makers = [lambda per=per: dynucb.LinUCB(1, per=per) for per in (None, "user", "arm")]
makers += [lambda: dynucb.DynUCB(1), lambda: dynucb.CLUB(1, ["ann"])]
makers += [lambda: dynucb.HierarchicalUCB(1), lambda: dynucb.AutoUCB(1)]
makers += [lambda: dynucb.LogisticUCB(1)]
threads = [threading.Thread(target=run, args=[make]) for make in makers]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(sum(rewards))
"""


def test_threads_that_load_different_kernels_at_once_do_not_deadlock():
    assert subprocess.check_output([sys.executable, "-c", FIRST_USE], timeout=300).strip() == b"8.0"


def test_a_load_outlasts_a_parse_that_another_thread_upset(tmp_path, monkeypatch):
    faults, parse = [SystemError("AST constructor recursion depth mismatch")], ast.literal_eval

    def upset(text):
        if faults:
            raise faults.pop()
        return parse(text)

    make("club-random").save(tmp_path / "policy.npz")
    monkeypatch.setattr(ast, "literal_eval", upset)
    assert dynucb.load(tmp_path / "policy.npz").n_updates == 0
    assert not faults
