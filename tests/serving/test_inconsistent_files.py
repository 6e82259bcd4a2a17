"""Files with sound checksums and wrong contents are refused, or else are safe to use.

Kernels have no bounds checks, so the files are loaded in another process, which may crash.
"""

import ast
import contextlib
import copy
import functools
import io
import re
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy_format

import dynucb
from tests.serving.files import npy, pack, unpack
from tests.serving.policies import ARMS, KINDS, PROBE, log, seasoned, state
from tests.serving.processes import call

ROWS = log(24, users=["ann", "bo", "di", 7, "new"])
CLICKS = ROWS | {"rewards": ROWS["rewards"] > 0}
DROPPED = object()
WRONG_VALUES = [DROPPED, None, -1, 0, 4000, 10**30, 1e300, np.nan, "text", [], [[1]], {"a": 1}]
#: These have the fields and the loading code of another kind, so a sample of faults will do.
KIN = ["per-arm", "dynucb-pooled", "club-random", "club-complete"]
KIN += ["goblin", "hierarchical", "auto", "logistic", "logistic-per-user", "logistic-per-arm"]
KIN += ["auto-effects"]
#: But no other kind has these fields.
UNIQUE = re.compile(
    r"(shared_|centres|sizes|messages|scatters|friend)"
    r"|\('(energy|peak|noise|pooling|cursor|end|swept|fit|friend|refreshed)"
    r"|scales|units|entries|column_squares|detectors|\('(excess|usual_rows|tally|jumps|watch|trial)"
    r"|item_|\('item_"
)
MOST_BYTES = 20_000_000  # A sound load of these files allocates a small part of that.


def claiming(shape, array):
    """A member whose .npy header claims `shape`."""
    stream = io.BytesIO()
    fields = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(stream, fields)
    return stream.getvalue() + array.tobytes()


def wrong_arrays(array):
    yield "dropped", DROPPED
    yield "shorter", array[:-1]
    yield "doubled", np.concatenate([array, array])
    yield "one more axis", array[..., None]
    yield "a scalar", np.zeros((), array.dtype)
    yield "text", array.astype("S3")
    yield "another type", array.astype(np.int8 if array.dtype.kind == "b" else bool)
    yield "reversed", array[::-1]
    yield "zeros", np.zeros_like(array)
    yield "claims terabytes", claiming((10**12,), array)
    yield "huge and empty", claiming((10**12, *[0] * max(array.ndim - 1, 1)), array[:0])
    yield "an unclosed header", npy(array).replace(b"}", b" ", 1)
    if array.ndim == 2:
        yield "narrower", array[:, :-1]
    values = {"f": [np.nan, np.inf, -1e199, 1e199], "i": [-1, 1, 5, 2**31, 2**62], "b": [0, 1]}
    for value in values[array.dtype.kind] * bool(array.size):
        changed = array.astype(np.int64 if array.dtype.kind == "i" else array.dtype)
        changed.flat[-1] = value
        yield f"ends in {value}", changed


def places(node, path=()):
    """The path to every field of the header, and to the first entry of every list."""
    keys = list(node) if isinstance(node, dict) else [0] if node and isinstance(node, list) else []
    for key in keys:
        yield (*path, key)
        yield from places(node[key], (*path, key))


def with_value(node, path, value):
    node = copy.copy(node)
    if len(path) > 1:
        node[path[0]] = with_value(node[path[0]], path[1:], value)
    elif value is DROPPED:
        del node[path[0]]
    else:
        node[path[0]] = value
    return node


def wrong_files(header, arrays):
    members = {name: npy(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        for fault, value in wrong_arrays(array):
            yield f"{name}: {fault}", header, with_value(members, [name], value)
    for path in places(header):
        for value in WRONG_VALUES:
            fault = "dropped" if value is DROPPED else repr(value)
            yield f"{path}: {fault}", with_value(header, path, value), members


def use(policy):
    """Reach every kind of kernel. Errors that have words are fine."""
    for step in (
        lambda: policy.update(policy.select(PROBE, "cy", ARMS), 1.0),
        lambda: policy.learn(**CLICKS if isinstance(policy, dynucb.LogisticUCB) else ROWS),
        lambda: policy.forget("ann"),
        lambda: policy.remove_arm("p"),
        lambda: policy.decay(0.5),
        lambda: hasattr(policy, "recluster") and policy.recluster(max_sweeps=2),
        lambda: hasattr(policy, "membership") and policy.membership("bo"),
        lambda: policy.rank(PROBE, 2, "bo", ARMS),
        lambda: state(policy),
    ):
        with contextlib.suppress(ValueError):
            step()


def try_wrong_files(folder):
    """For each kind of policy: how many files were refused, and what went wrong with others."""
    warnings.simplefilter("ignore", UserWarning)
    # NumPy parses the same few array headers in every file. This process does nothing else.
    ast.literal_eval = functools.cache(ast.literal_eval)
    path, report = Path(folder) / "policy.npz", {}
    for kind in KINDS:
        seasoned(kind).save(path)
        use(dynucb.load(path))  # Any compiling happens here.
        refused, faults = 0, []
        for i, (name, header, arrays) in enumerate(wrong_files(*unpack(path))):
            if kind in KIN and i % 5 and not UNIQUE.match(name):
                continue
            print(kind, name, file=sys.stderr, flush=True)  # The last line names a crash.
            pack(path, header, arrays)
            if name.endswith(("4000", "terabytes", "empty", str(2**31))):  # Tracing is slow.
                tracemalloc.start()
            try:
                try:
                    policy = dynucb.load(path)
                except ValueError as error:
                    policy, refused = None, refused + 1
                    assert str(path) in str(error)  # noqa: PT017
                assert tracemalloc.get_traced_memory()[1] < MOST_BYTES, "a large allocation"
                tracemalloc.stop()
                if policy:
                    use(policy)
            except Exception as error:
                faults.append(f"{name} gave {error!r:.200}")
            tracemalloc.stop()
        report[kind] = refused, faults
    return report


def test_each_field_made_wrong_in_turn_is_refused_or_harmless(tmp_path):
    """One test for all kinds: as several, each worker would do the whole of it."""
    report = call(try_wrong_files, tmp_path)
    assert report.keys() == set(KINDS)
    assert {kind: faults for kind, (_, faults) in report.items() if faults} == {}
    assert min(refused for refused, _ in report.values()) > 50


def test_a_file_rewritten_by_another_program_loads(kind, tmp_path):
    """So the refusals above are for the contents, and byte order and layout are free."""
    policy, path = seasoned(kind), tmp_path / "policy.npz"
    policy.save(path)
    header, arrays = unpack(path)
    arrays = {name: a.astype(a.dtype.newbyteorder(">"), order="F") for name, a in arrays.items()}
    assert state(dynucb.load(pack(path, header, arrays))) == state(policy)


@pytest.mark.parametrize(
    ("kind", "name", "value", "fault"),
    [
        ("shared", "owner_weights", np.nan, "owner_weights.*out of range"),
        ("shared", "owner_diagonal", -1.0, "variance is negative"),
        ("per-user", "slots", 0, "slots are missing or repeated"),
        ("per-user", "owner_n_rows", 5, "a model is missing"),
        ("dynucb-mean", "owner_home", 3, "owner_home.*out of range"),
        ("club-pairs", "edges", 99, "edges.*out of range"),
        ("club-pairs", "edges", 0, "do not match the graph"),
        ("hierarchical", "shared_diagonal", -1.0, "variance is negative"),
        ("auto", "centres", np.inf, "centres.*out of range"),
        ("auto", "sizes", 0.0, "a cluster is empty"),
    ],
)
def test_the_error_names_the_fault(kind, name, value, fault, tmp_path):
    seasoned(kind).save(path := tmp_path / "policy.npz")
    header, arrays = unpack(path)
    arrays[name][...] = value
    with pytest.raises(ValueError, match=f"is inconsistent: .*{fault}"):
        dynucb.load(pack(path, header, arrays))
