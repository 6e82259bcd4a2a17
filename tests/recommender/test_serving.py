"""Files, threads and signals."""

import ast
import contextlib
import functools
import itertools
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import dynucb
from tests.policies import test_interrupts
from tests.policies.test_interrupts import at_each_line, contents, ctrl_c
from tests.recommender.worlds import (
    KINDS,
    beliefs,
    descriptions,
    log,
    make,
    play,
    seasoned,
    trained,
)
from tests.serving.files import pack, unpack
from tests.serving.format2.write_recommender import FOLDER, answers
from tests.serving.policies import restarted, state, through_pickle
from tests.serving.policies import seasoned as seasoned_policy
from tests.serving.processes import call
from tests.serving.test_format_reference import undocumented
from tests.serving.test_inconsistent_files import wrong_files
from tests.serving.test_threads import frequent_switches, together  # noqa: F401


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "rows"), [(0, 0), (1, 0), (70, 0), (70, 100)])
def test_a_file_holds_the_catalogue_too(kind, count, rows, tmp_path):
    rec = trained(kind, count, rows) if rows else make(kind, count)
    loaded = restarted(rec, tmp_path)
    assert (type(loaded), state(loaded)) == (dynucb.Recommender, state(rec))
    for each in rec, loaded:
        each.add_items(range(100, 400), descriptions(kind, 300, seed=1))
    assert play(loaded) == play(rec)
    assert state(loaded) == state(rec)


def test_a_file_and_a_slate_of_the_first_release_still_serve(tmp_path):
    rec, recorded = (
        dynucb.load(FOLDER / "recommender.npz"),
        json.loads((FOLDER / "recommender.json").read_text()),
    )
    rec.save(tmp_path / "again.npz")
    (header, arrays), (again, arrays_again) = map(
        unpack, [FOLDER / "recommender.npz", tmp_path / "again.npz"]
    )
    assert header.pop("settings").items() <= again["settings"].items()
    assert header.items() <= again.items()
    for field, array in arrays.items():
        np.testing.assert_array_equal(arrays_again[field], array, err_msg=field)
    np.testing.assert_allclose(answers(rec), recorded["before"], 1e-9, 1e-12)
    assert sorted(rec.recommend(k=99, where={"genres": "drama"}).arms) == recorded["dramas"]
    rec.update(dynucb.Slate.from_json(recorded["slate"]), [1.0, 0.0, 1.0])
    np.testing.assert_allclose(answers(rec), recorded["after"], 1e-7, 1e-9)


def test_every_field_and_array_is_in_the_reference():
    header, arrays, _ = seasoned().__getstate__()
    assert not undocumented([*header, *arrays])


def use(rec):
    for step in (
        lambda: play(rec, 3),
        lambda: rec.recommend(where={"genres": "drama", "year": slice(0, 1995)}),
        lambda: rec.explain("ann", 1),
        lambda: rec.add_items(["x"], [{"colour": "red"}]),
        lambda: rec.remove_items([2]),
        lambda: state(rec),
    ):
        with contextlib.suppress(ValueError):
            step()


def try_wrong_files(folder):
    """As `serving/test_inconsistent_files.py` does, for the fields that `AutoUCB` lacks."""
    warnings.simplefilter("ignore")
    ast.literal_eval = functools.cache(ast.literal_eval)
    path, refused, faults = Path(folder) / "rec.npz", 0, []
    known = set().union(*seasoned_policy("auto-effects").__getstate__()[:2])
    seasoned().save(path)
    for name, header, arrays in wrong_files(*unpack(path)):
        if name.split(":")[0].strip("('").split("'")[0] not in known - {"settings", "item_slots"}:
            print(name, file=sys.stderr, flush=True)  # The last line names a crash.
            try:
                rec = dynucb.load(pack(path, header, arrays))
            except ValueError as error:
                refused, faults = refused + 1, faults + [name] * (str(path) not in str(error))
                continue
            use(rec)
    return refused, faults


def test_each_field_made_wrong_in_turn_is_refused_or_harmless(tmp_path):
    refused, faults = call(try_wrong_files, tmp_path)
    assert faults == []
    assert refused > 400


def test_every_method_runs_during_traffic(tmp_path):
    rec, other, times = trained("rows", 40), trained("rows", 40, rows=5), 8
    numbers = itertools.count(100, 10)

    def grow():
        first = next(numbers)
        rec.add_items(range(first, first + 10), [{f"column {first}": i} for i in range(10)])
        rec.remove_items([first])

    def serve(user):
        for _ in range(10):
            rec.update(rec.recommend(user, 2, exclude=[3], context={"country": "NO"}), [1.0, 0.0])

    rows_of = {
        lambda: serve("ann"): 20,
        lambda: serve(None): 20,
        lambda: rec.update(rec.recommend_many([5, 6], 2, where={"genres": "news"})[1][0], 1): 1,
        lambda: rec.learn(**log(range(40), 20, users=["passing", "bo"])): 20,
        grow: 0,
        lambda: (rec.forget("passing"), rec.decay(0.99)): 0,
        lambda: (rec.save(tmp_path / "a.npz"), dynucb.load(tmp_path / "a.npz")): 0,
        lambda: (beliefs(rec, range(40)), rec.explain("ann", 3)): 0,
        lambda: rec.merge(other): 5,
    }
    together(*[lambda job=job: [job() for _ in range(times)] for job in rows_of])
    assert rec.n_updates == 200 + times * sum(rows_of.values())
    assert len(rec.items) == 40 + 9 * times
    assert play(through_pickle(rec)) == play(rec)


def test_each_thread_gets_its_own_slate():
    rec = trained("vectors", 5000)

    def ask(user):
        return [rec.recommend(user, k, exclude=[k], context={"age": k}).arms for k in range(1, 160)]

    users = ["ann", "bo", 5, None]
    assert together(*[functools.partial(ask, user) for user in users]) == list(map(ask, users))


def test_a_slot_and_its_slate_rewarded_from_two_threads_count_once():
    rec = make()
    slates = [rec.recommend("ann", 3) for _ in range(300)]

    def slots():
        for slate in slates:
            with contextlib.suppress(ValueError):
                rec.update(slate[1], 1.0)

    together(slots, lambda: [rec.update(slate, [0.0, 0.0, 0.0]) for slate in slates])
    assert rec.n_updates == 900


CALLS = {
    "recommend": lambda r: r.recommend("new", 3, where={"genres": "drama"}, exclude={1}),
    "recommend_many": lambda r: r.recommend_many(["ann", "new"], 2),
    "update": lambda r: r.update(r.pending, [1, 0], weight=[1, 2]),
    "learn": lambda r: r.learn(["new"], [1], [1], contexts=[{"age": 3}], positions=[1]),
    "add_items": lambda r: r.add_items(["x", 1], [{"colour": "red"}, {"colour": "blue"}]),
    "remove_items": lambda r: r.remove_items([1, 2]),
}


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_at_any_line(name, monkeypatch):
    if name in ("add_items", "update"):  # These have hundreds of lines, below a guard.
        monkeypatch.setattr(test_interrupts, "PACKAGE", str(Path(dynucb.policies.__file__).parent))
    rec, act = trained("rows", 6, 9, explore=dynucb.EpsilonGreedy(0.5)), CALLS[name]
    rec.pending = rec.recommend("new", 2)
    prepare = functools.partial(pickle.loads, pickle.dumps(rec))
    act(done := prepare())
    states = [contents(prepare()), contents(done)]
    for line, subject in at_each_line(prepare, act, ctrl_c):
        assert contents(subject) in states, line
