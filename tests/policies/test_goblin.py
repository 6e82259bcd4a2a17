"""GOBLin against the paper's dense matrix, and its graph of friends as it changes."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dynucb
from dynucb import GOBLin
from tests import naive
from tests.policies.kinds import DIM, offer, state_of, traffic

USERS = list(range(30))
GRAPHS = {
    "random": np.random.default_rng(0).integers(30, size=(70, 2)).tolist(),
    "star": [(0, fan) for fan in range(1, 30)],
    "path": [(u, u + 1) for u in range(29)],
    "complete": [(u, v) for u in range(30) for v in range(u)],
}
every_graph = pytest.mark.parametrize("friends", GRAPHS.values(), ids=GRAPHS)


def pair(friends, **settings):
    return GOBLin(DIM, friends=friends, seed=0, **settings), naive.GOBLin(
        DIM, friends=friends, **{"alpha": 0.1} | settings
    )


def teach(policy, twin, rows, seed=0, users=USERS):
    log = traffic(rows, seed, users=users)
    policy.learn(**log)
    for x, reward, user in zip(log["features"], log["rewards"], log["users"], strict=True):
        twin.learn(x, reward, user)


def gap(policy, twin):
    """The largest difference from the paper's weights."""
    users = list(twin.rows)
    ours = [policy.predict(np.eye(DIM), user).mean for user in users]
    return np.abs(np.ravel(ours) - np.linalg.solve(*twin.system(users))).max()


def edges_of(policy):
    pairs = policy.get_params()["friends"]
    return set() if pairs is None else set(map(frozenset, pairs.tolist()))


@every_graph
@pytest.mark.parametrize("ridge", [0.3, 1.0])
def test_the_means_converge_to_the_papers(friends, ridge):
    policy, twin = pair(friends, ridge=ridge, steps=2)
    teach(policy, twin, 120, users=USERS[::2])
    assert gap(policy, twin) > 1e-4
    assert not policy.converge(max_sweeps=1)
    assert policy.converge()
    assert gap(policy, twin) < 1e-10


@every_graph
def test_learning_alone_closes_the_gap(friends):
    policy, twin = pair(friends)
    teach(policy, twin, 3000)
    assert gap(policy, twin) < 1e-4


@every_graph
def test_widths_lie_between_the_papers_and_0_707_of_them(friends):
    (policy, twin), x = pair(friends), offer()
    for rows in 0, 20, 200:
        teach(policy, twin, rows, seed=rows)
        for user in 0, 7, 29, "stranger":
            widths = policy.predict(x, user).width
            assert_allclose(widths, twin.predict(x, user).width)
            ratios = widths / np.sqrt((x @ twin.papers_covariance(user) * x).sum(axis=1))
            assert (np.sqrt(0.5) <= ratios).all()
            assert (ratios <= 1 + 1e-12).all()


def test_without_friends_it_is_linucb_for_each_user():
    log = traffic(80)
    policy, alone = GOBLin(DIM).learn(**log), dynucb.LinUCB(DIM, per="user").learn(**log)
    for user in "ann", 3, "stranger":
        assert_allclose(policy.predict(offer(), user)[:2], alone.predict(offer(), user)[:2])


def test_users_and_friends_come_and_go_at_any_time():
    (policy, twin), random = pair(None), np.random.default_rng(1)
    people = [*range(8), "ann", "bo"]
    for step in range(120):
        u, v = (people[i] for i in random.integers(len(people), size=2))
        change = random.choice(["learn", "link", "forget", "decay"], p=[0.5, 0.35, 0.1, 0.05])
        if change == "learn":
            teach(policy, twin, 4, step, [u, v])
        else:
            method, value = {"link": ("add_friends", [(u, v)]), "forget": ("forget", u)}.get(
                change, ("decay", 0.5)
            )
            getattr(policy, method)(value)
            getattr(twin, method)(value)
        settled = pickle.loads(pickle.dumps(policy))
        assert settled.converge()
        assert edges_of(settled) == edges_of(policy) == twin.edges
        assert_allclose(settled.predict(offer(), v), twin.predict(offer(), v), atol=1e-9)


def test_a_restart_goes_on_exactly_before_the_means_have_caught_up(tmp_path):
    policy = GOBLin(DIM, friends=GRAPHS["random"], steps=0, seed=0)
    policy.learn(**traffic(300, users=USERS))
    policy.forget(3)
    policy.add_friends(GRAPHS["star"][::3])
    policy.forget(0)
    policy.save(tmp_path / "policy.npz")
    copies = [dynucb.load(tmp_path / "policy.npz"), copy.deepcopy(policy)]
    for each in policy, *copies:
        each.add_friends([(5, "new"), (0, 9)])
        each.learn(**traffic(50, 1, users=USERS)).converge(2)
    assert {state_of(each) for each in copies} == {state_of(policy)}


def test_the_order_and_form_of_the_pairs_do_not_matter():
    pairs = np.array(GRAPHS["random"])
    late = GOBLin(DIM, seed=0)
    late.add_friends(pairs.tolist() * 2)
    late.add_friends(pairs[:5])
    policies = [GOBLin(DIM, friends=given, seed=0) for given in (pairs, pairs[::-1, ::-1])]
    policies += [late, GOBLin(**late.get_params())]
    assert len({state_of(policy.learn(**traffic(50, users=USERS))) for policy in policies}) == 1


def test_forgetting_removes_her_edges_and_her_pull_on_others(tmp_path):
    friends, others = [("her", 1), ("her", 2), (2, 3)], traffic(30, users=[1, 2, 3])
    others["features"][:, -1] = 0
    policy = GOBLin(DIM, friends=friends).learn(**others).learn(**traffic(9, 1, users=["her"]))
    assert abs(policy.predict(np.eye(DIM), 3).mean[-1]) > 1e-3
    policy.forget("her")
    assert edges_of(policy) == {frozenset((2, 3))}
    assert b"her" not in pickle.dumps(policy)
    never = GOBLin(DIM, friends=[(2, 3)]).learn(**others)
    for user in 1, 2, 3, "her":
        ours, theirs = policy.predict(offer(), user), never.predict(offer(), user)
        assert_allclose(ours[:2], theirs[:2], atol=1e-12)


def test_a_merge_adds_new_friendships_and_revives_no_forgotten_ones():
    base = GOBLin(DIM, friends=[(0, 1), (1, 2)]).learn(**traffic(20, users=[0, 1, 2]))
    east, west = copy.deepcopy(base), copy.deepcopy(base)
    east.forget(0)
    east.add_friends([(2, "east")])
    west.add_friends([("west", 1), (0, 2)])
    west.learn(**traffic(5, 1, users=[1, "west"]))
    assert edges_of(east.merge(west, base=base)) == set(
        map(frozenset, [(1, 2), (2, "east"), (1, "west")])
    )
    assert edges_of(GOBLin(DIM).merge(west)) == edges_of(west)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [([("a", "b"), ("c",)], "must be a pair"), ([("a", None)], "an id must be"), (7, "pairs")],
)
def test_bad_pairs_change_nothing(pairs, message):
    policy = GOBLin(DIM, friends=[(0, 1)])
    before = state_of(policy)
    with pytest.raises((TypeError, ValueError), match=message):
        policy.add_friends(pairs)
    assert state_of(policy) == before


@pytest.mark.parametrize(
    ("edges", "message"),
    [([[0, 0]], "her own friend"), ([[0, 1], [1, 0]], "twice"), ([[0, 3]], "no node")],
)
def test_a_saved_graph_is_checked(edges, message):
    policy = GOBLin(1, friends=[(0, 1), (1, 2)]).learn([[1]], [1], users=[3])
    header, arrays, added = policy.__getstate__()
    with pytest.raises(ValueError, match=message):
        GOBLin.__new__(GOBLin).__setstate__((header, arrays | {"friends": np.array(edges)}, added))


@pytest.mark.parametrize(("n_users", "n_edges"), [(5000, 5000), (500, 50_000)])
def test_memory_is_in_proportion_to_users_plus_edges(n_users, n_edges):
    pairs = np.random.default_rng(0).integers(n_users, size=(n_edges, 2))
    GOBLin(25, friends=pairs[:1])  # It may compile.
    tracemalloc.start()
    policy = GOBLin(25, friends=pairs)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size < 4000 * n_users + 150 * n_edges, policy


def test_a_user_with_100_000_friends_hears_them_all():
    n = 100_000
    pairs = np.column_stack([np.zeros(n, int), np.arange(1, n + 1)])
    policy = GOBLin(1, friends=pairs, steps=2)
    policy.learn(np.ones((n, 1)), np.full(n, 3.0), users=pairs[:, 1])
    assert policy.converge()
    # Each fan has 3 w = 3 + hub, and the hub has (1 + n) hub = n w.
    assert_allclose(policy.predict([[1.0]], 0).mean, 3 * n / (2 * n + 3))
    policy.forget(0)
    assert_array_equal(policy.predict([[1.0]], n).mean.round(12), 1.5)
