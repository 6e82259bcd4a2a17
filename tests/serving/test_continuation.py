"""A policy that is saved, pickled or copied goes on as the original does."""

import copy
import pickle
import platform
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import dynucb
from tests.policies.kinds import payable, with_ridge
from tests.serving.policies import (
    ARMS,
    BY_ARM,
    BY_USER,
    EXPLORERS,
    KINDS,
    LINEAR,
    PROBE,
    beliefs,
    clusters,
    crowd_log,
    log,
    make,
    play,
    restarted,
    seasoned,
    state,
    through_pickle,
)
from tests.serving.processes import call

ODD_IDS = [2**63, 2**64 + 1, -(2**63) - 1, 1, "b", "", "Zoë", "名前", "🙂", "a\0", "a", "\ud800"]


def test_every_kind_of_copy_goes_on_bit_for_bit(kind, explore, tmp_path):
    policy = seasoned(kind, explore=explore)
    twins = [restarted(policy, tmp_path), through_pickle(policy), copy.deepcopy(policy)]
    expected = play(policy, 60, seed=2)
    for twin in twins:
        assert type(twin) is type(policy)
        assert repr(twin) == repr(policy)
        assert play(twin, 60, seed=2) == expected
        assert state(twin) == state(policy)


@pytest.mark.parametrize("n_features", [1, 7, 8, 9, 25])
def test_any_width_goes_on_bit_for_bit(kind, n_features, tmp_path):
    policy = seasoned(kind, n_features)
    twin = restarted(policy, tmp_path)
    assert play(twin, 40, seed=2) == play(policy, 40, seed=2)
    assert state(twin) == state(policy)


def test_the_seasoned_autoucb_has_clusters_in_use_and_is_in_the_middle_of_a_sweep():
    """So that every test of it covers those."""
    policy = seasoned("auto")
    header, arrays, _ = policy.__getstate__()
    assert policy.n_clusters > 1
    assert 0 < header["cursor"] < header["end"]
    assert arrays["scatters"][1:].any()


def test_autoucb_goes_on_bit_for_bit_from_every_row_of_its_life():
    steady, restless, counts = make("auto"), make("auto"), set()
    for x, reward, user, _ in zip(*crowd_log().values(), strict=True):
        for policy in steady, restless:
            policy.learn([x], [reward], users=[user])
        np.testing.assert_array_equal(beliefs(restless, [user]), beliefs(steady, [user]))
        restless = through_pickle(restless)
        counts.add(restless.n_clusters)
    assert state(restless) == state(steady)
    assert {1, 2} <= counts


def test_an_untrained_policy_without_a_seed_goes_on_too(kind, tmp_path):
    policy = make(kind, seed=None)
    twin = restarted(policy, tmp_path)
    assert play(twin, 60, seed=2) == play(policy, 60, seed=2)


def test_restarts_between_all_kinds_of_upkeep_change_nothing(kind):
    other = make(kind).learn(**log(20, seed=4, users=["ann", "far", "away"], kind=kind))
    steps = [lambda p: p.decay(0.5), lambda p: p.merge(other), lambda p: p.set_params(alpha=0.2)]
    if kind not in LINEAR:
        del steps[1]
    if kind in BY_USER:
        steps += [lambda p, user=user: p.forget(user) for user in ("ann", 99, "far", 5)]
    if kind in BY_ARM:
        steps += [lambda p: p.remove_arm("p"), lambda p: p.add_arm("t")]
    if kind == "dynucb-mean":
        steps += [lambda p: p.recluster()]
    steady, restless = seasoned(kind), seasoned(kind)
    for seed, step in enumerate(steps * 2):
        step(steady)
        step(restless)
        restless = through_pickle(restless)
        assert play(restless, 30, seed) == play(steady, 30, seed)
        restless = through_pickle(restless)
    assert state(restless) == state(steady)


@pytest.mark.filterwarnings("ignore:a feature is as large as")
@pytest.mark.parametrize("ridge", [1e-30, 1.0])
@pytest.mark.parametrize("scales", [[1e29] * 3, [1e29, 1, 1e-150], [1e-150] * 3], ids=str)
def test_the_most_extreme_values_that_can_be_learned_can_be_loaded(kind, ridge, scales, tmp_path):
    policy, rows = make(kind, **with_ridge(kind, ridge)), log(60)
    rows["features"][:, 1] = rows["features"][:, 0]
    rows["features"] *= scales
    rows["rewards"] = payable(kind, 1e29 * rows["rewards"])
    policy.learn(**rows, weights=np.full(60, 1e30))
    assert state(restarted(policy, tmp_path)) == state(policy)
    policy.decay(0.5)
    assert state(restarted(policy, tmp_path)) == state(policy)


def test_saving_does_not_disturb_the_policy(kind, tmp_path):
    policy = seasoned(kind)
    policy.save(tmp_path / "policy.npz")
    assert play(policy, 40, seed=2) == play(seasoned(kind), 40, seed=2)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_shares_nothing_with_its_original(kind, duplicate):
    policy = seasoned(kind)
    before = state(policy)
    play(duplicate(policy), 20, seed=2)
    assert state(policy) == before


def test_a_clone_has_the_settings_and_none_of_the_evidence(kind, explore):
    settings = {"explore": explore, "alpha": 0.4} | with_ridge(kind, 2.0)
    assert state(clone(through_pickle(seasoned(kind, **settings)))) == state(make(kind, **settings))


def test_a_seed_gives_a_replica_its_own_draws_and_nothing_else(kind, tmp_path):
    policy, path = seasoned(kind, explore=dynucb.EpsilonGreedy(0.9)), tmp_path / "policy.npz"
    policy.save(path)
    replicas = [dynucb.load(path, seed=seed) for seed in (None, 0, 1, 1)]
    strangers = [f"stranger {i}" for i in range(20)]
    for replica in replicas:
        np.testing.assert_array_equal(beliefs(replica), beliefs(policy))
        assert clusters(replica, strangers) == clusters(policy, strangers)
    draws = [tuple(r.select_many([PROBE] * 40, [5] * 40, ARMS).indices) for r in replicas]
    assert draws[2] == draws[3]
    assert len(set(draws)) == 3


@pytest.mark.parametrize("kind", BY_USER)
def test_odd_users_keep_their_models(kind, tmp_path):
    policy = make(kind).learn(**log(80, users=ODD_IDS, kind=kind))
    twin = restarted(policy, tmp_path)
    np.testing.assert_array_equal(beliefs(twin, ODD_IDS), beliefs(policy, ODD_IDS))
    assert play(twin, 40, 2, ODD_IDS) == play(policy, 40, 2, ODD_IDS)


@pytest.mark.parametrize("kind", BY_ARM)
def test_odd_arms_come_back_equal_and_in_order(kind, tmp_path):
    policy = make(kind, arms=[*ODD_IDS, np.uint64(2**63 + 5), np.str_("n")])
    assert restarted(policy, tmp_path).arms == [*ODD_IDS, 2**63 + 5, "n"]


def test_odd_ids_in_settings_come_back_equal(tmp_path):
    first = {user: i % 3 for i, user in enumerate(ODD_IDS)}
    policy = restarted(make("dynucb-mean", initial_clusters=first), tmp_path)
    assert policy.get_params()["initial_clusters"] == first
    pairs = [[2**63, "名前"], [1, "a\0"]]
    settings = restarted(dynucb.CLUB(1, ODD_IDS, graph=pairs), tmp_path).get_params()
    assert (settings["users"], settings["graph"].tolist()) == (ODD_IDS, pairs)


def carry_on(folder):
    """What each policy in the folder believes, does next, and then believes."""
    outcomes = {}
    for path in sorted(Path(folder).iterdir()):
        policy = dynucb.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())
        before, history = beliefs(policy), play(policy, 200, seed=2)
        outcomes[path.name] = {
            "beliefs": [before.tolist(), beliefs(policy).tolist()],
            "history": history,
            "clusters": clusters(policy),
        }
    return outcomes


def test_200_rounds_a_new_process_and_200_more_equal_400(tmp_path):
    expected = {}
    for kind in KINDS:
        for name, explore in EXPLORERS.items():
            policy = make(kind, explore=explore)
            play(policy, 200, seed=1)
            policy.save(tmp_path / f"{kind} {name}.npz")
            (tmp_path / f"{kind} {name}.pickle").write_bytes(pickle.dumps(policy))
            expected[f"{kind} {name}"] = play(policy, 200, seed=2), beliefs(policy).tolist()
    outcomes = call(carry_on, tmp_path, PYTHONHASHSEED="12345")
    assert len(outcomes) == 2 * len(expected)
    for name, outcome in outcomes.items():
        assert (outcome["history"], outcome["beliefs"][1]) == expected[Path(name).stem], name


def has_avx2():
    cpu = Path("/proc/cpuinfo")
    return platform.machine() == "x86_64" and cpu.exists() and "avx2" in cpu.read_text()


@pytest.mark.skipif(not has_avx2(), reason="needs a processor that runs AVX2")
def test_a_file_goes_on_under_kernels_compiled_for_avx2(tmp_path):
    for kind in KINDS:
        for n_features in 3, 25:
            seasoned(kind, n_features).save(tmp_path / f"{kind} {n_features}.npz")
    here = carry_on(tmp_path)
    there = call(carry_on, tmp_path, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="")
    for name, outcome in here.items():
        assert there[name]["history"] == outcome["history"], name
        assert there[name]["clusters"] == outcome["clusters"], name
        np.testing.assert_allclose(there[name]["beliefs"], outcome["beliefs"], 1e-9, 1e-12)
