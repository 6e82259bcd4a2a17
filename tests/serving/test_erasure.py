"""After `forget` or `remove_arm`, a saved file has no trace, and the space is used again."""

import pickle

import numpy as np
import pytest

import dynucb
from tests.serving.files import unpack
from tests.serving.policies import (
    BY_ARM,
    BY_USER,
    CROWD,
    DIM,
    LINEAR,
    USERS,
    beliefs,
    crowd_log,
    log,
    make,
    restarted,
    seasoned,
)


def saved_forms(policy, folder):
    policy.save(folder / "policy.npz")
    return [(folder / "policy.npz").read_bytes(), pickle.dumps(policy)]


@pytest.mark.parametrize("kind", BY_USER)
@pytest.mark.parametrize("rows", [1, 9], ids=["compact", "full"])
@pytest.mark.parametrize("user", ["ann", "late@example.org", 918273645546372819])
def test_a_forgotten_id_is_in_no_saved_form(kind, rows, user, tmp_path):
    """Ann is also in the settings: among initial clusters, first users and first edges."""
    policy = make(kind).learn(**log(30, users=USERS[1:], kind=kind))
    policy.learn(**log(rows, users=[user], kind=kind))
    trace = b'"ann"' if user == "ann" else str(user).encode()
    assert trace in saved_forms(policy, tmp_path)[0]
    policy.forget(user)
    for form in saved_forms(policy, tmp_path):
        assert trace not in form
        assert pickle.dumps(user, 4)[11:-2] not in form
    assert repr(user) not in repr(restarted(policy, tmp_path).get_params())


@pytest.mark.parametrize("kind", BY_USER)
def test_a_user_who_is_only_in_the_settings_can_be_forgotten(kind, tmp_path):
    policy = make(kind)
    policy.forget("ann")
    assert b'"ann"' not in saved_forms(policy, tmp_path)[0]


@pytest.mark.parametrize("kind", BY_USER)
@pytest.mark.parametrize("rows", [1, 9], ids=["compact", "full"])
def test_a_forgotten_users_rows_are_in_no_array(kind, rows, tmp_path):
    """She alone has the last feature, so all that is known of it came from her."""
    others, hers = log(60, kind=kind), log(rows, seed=1, users=["her"], kind=kind)
    others["features"][:, -1] = 0
    policy = make(kind).learn(**others).learn(**hers)
    policy.forget("her")
    policy.save(tmp_path / "policy.npz")
    _, arrays = unpack(tmp_path / "policy.npz")
    square = np.cumsum(range(1, DIM + 1))[-1] - 1
    places = {"rows": DIM - 1, "weights": DIM - 1, "weight_sums": DIM - 1, "sums": square}
    for name, array in arrays.items():
        if array.ndim == 2 and (place := places.get(name.partition("_")[2])):
            np.testing.assert_allclose(array[:, place], 0, atol=1e-12, err_msg=name)


def numbers(policy):
    """All the floats of a saved file, by name."""
    header, arrays, _ = policy.__getstate__()
    fields = header | header.get("fit", {}) | arrays
    return {name: value for name, value in fields.items() if np.asarray(value).dtype == float}


@pytest.mark.parametrize("kind", ["hierarchical", "logistic-per-user"])
@pytest.mark.parametrize("rows", [1, 9], ids=["compact", "full"])
def test_what_a_forgotten_user_did_makes_no_difference_to_the_file(kind, rows):
    files = []
    for seed in 1, 2:
        policy = make(kind).learn(**log(40, kind=kind))
        policy.learn(**log(rows, seed, ["her"], kind=kind)).forget("her")
        files.append(numbers(policy))
    assert "owner_sums" in files[0]
    for name, value in files[0].items():
        np.testing.assert_allclose(files[1][name], value, atol=1e-12, err_msg=name)


def test_a_forgotten_users_rows_are_in_none_of_autoucbs_clusters_or_tallies():
    """She alone has the last feature, and a sweep has got past her."""
    others, policy = crowd_log(8), make("auto", 8)
    others["features"][:, -1] = 0
    policy.learn(**log(9, 1, ["her"], 8)).learn(**others)
    places = {"centres": 7, "shared_weights": 7, "shared_sums": 35, "messages": 35, "scatters": 35}
    assert all(numbers(policy)[name][:, place].any() for name, place in places.items())
    policy.forget("her")
    assert policy.n_clusters > 1
    for name, place in places.items():
        np.testing.assert_allclose(numbers(policy)[name][:, place], 0, atol=1e-12, err_msg=name)


def test_autoucb_keeps_nothing_of_the_scales_of_its_only_user():
    files = []
    for scale in 0.1, 7.0:
        rows = log(9, users=["her"])
        policy = make("auto").learn(scale * rows["features"], rows["rewards"], users=rows["users"])
        policy.forget("her")
        files.append(numbers(policy))
    np.testing.assert_equal(*files)


def test_among_many_users_autoucb_forgets_within_two_sweeps():
    """She alone has the last feature."""
    others, policy = log(6000, users=range(1100)), make("auto")
    others["features"][:, -1] = 0
    policy.learn(**log(9, users=["her"])).learn(**others).forget("her")
    assert policy.predict([[0, 0, 1]], "stranger").mean != 0
    policy.learn(**{name: column[:2000] for name, column in others.items()})
    assert policy.predict([[0, 0, 1]], "stranger").mean == 0
    assert not numbers(policy)["centres"][:, -1].any()


@pytest.mark.parametrize("kind", BY_USER)
def test_new_users_take_the_slots_of_the_forgotten(kind, tmp_path):
    policy, counts = seasoned(kind), set()
    for day in range(6):
        visitors = [f"visitor {day}.{i}" for i in range(10)]
        policy.learn(**log(200, day, visitors, kind=kind))
        for visitor in visitors:
            policy.forget(visitor)
        policy = restarted(policy, tmp_path)
        _, arrays = unpack(tmp_path / "restart.npz")
        counts.add((len(arrays["slots"]), len(arrays["free"])))
    assert len(counts) == 1


def test_a_reused_slot_starts_from_the_prior():
    policy = make("per-user").learn(**log(20, users=["ann"]))
    policy.forget("ann")
    for rows in log(2, 1, ["bo"]), log(8, 2, ["cy"]):
        policy.learn(**rows)
        np.testing.assert_array_equal(
            beliefs(policy, rows["users"]), beliefs(make("per-user").learn(**rows), rows["users"])
        )


@pytest.mark.parametrize("kind", [kind for kind in BY_USER if kind != "auto-effects"])
def test_a_policy_that_has_forgotten_everyone_restarts_at_the_prior(kind, tmp_path):
    """What is known of items stays."""
    policy = seasoned(kind)
    for user in USERS + CROWD:
        policy.forget(user)
    policy = restarted(policy, tmp_path)
    new = make(kind, friends=None) if kind == "goblin" else make(kind)  # Their edges are gone too.
    np.testing.assert_allclose(beliefs(policy)[:, :2], beliefs(new)[:, :2], atol=1e-12)
    assert policy.learn(**log(20, kind=kind)).n_updates > 20


@pytest.mark.parametrize("kind", BY_ARM)
def test_a_new_arm_takes_the_slot_of_a_removed_one_and_starts_afresh(kind, tmp_path):
    policy = make(kind).learn(**log(40, kind=kind))
    policy.remove_arm("q")
    policy.add_arm("t")
    policy.save(tmp_path / "policy.npz")
    assert sorted(unpack(tmp_path / "policy.npz")[1]["slots"]) == [0, 1, 2, 3]
    loaded = dynucb.load(tmp_path / "policy.npz")
    assert loaded.arms == ["p", "s", 7, "t"]
    prior = [0, 1, 1] if kind in LINEAR else pytest.approx([0.5, 1, 1 / (1 + np.exp(-1))])
    assert np.ravel(loaded.predict([1, 0, 0], arms=["t"])).tolist() == prior
