"""A file that is not what `save` wrote gives an error that says what it is."""

import pickle
import zipfile

import numpy as np
import pytest

import dynucb
from tests.serving.files import pack, unpack
from tests.serving.policies import make, seasoned, state


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.npz"


def test_a_file_cut_anywhere_is_called_cut_short(kind, path):
    seasoned(kind).save(path)
    whole = path.read_bytes()
    for size in 1, 3, 30, 41, *range(100, len(whole), 397), len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"policy\.npz is damaged.*cut short"):
            dynucb.load(path)


def check_flips(policy, path, choose):
    policy.save(path)
    whole, expected, refused = path.read_bytes(), state(policy), 0
    for bit in choose(whole):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            outcome = state(dynucb.load(path))
        except ValueError as error:
            outcome = str(error).removeprefix(str(path))
        if outcome != expected:
            refused += 1
            assert isinstance(outcome, str), f"bit {bit} changed the policy"
            assert outcome.startswith((" is damaged", " is inconsistent")) or bit < 32, bit
    assert refused


def test_a_flipped_bit_is_refused_or_changes_nothing(kind, path):
    random = np.random.default_rng(0)
    check_flips(seasoned(kind), path, lambda whole: random.integers(8 * len(whole), size=120))


def test_no_bit_of_the_zips_own_records_is_trusted(path):
    """Checksums cover the members, but not the records that describe them."""

    def records(whole):
        directory = whole.index(b"PK\x01\x02")
        places = [*range(60), *range(directory, directory + 56), *range(len(whole))[-22:]]
        return [8 * place + bit for place in places for bit in range(8)]

    check_flips(seasoned("shared"), path, records)


def test_a_newer_format_asks_for_an_upgrade(path):
    make("shared").save(path)
    header, _ = unpack(path)
    with pytest.raises(ValueError, match=r"version 3, newer.*Upgrade"):
        dynucb.load(pack(path, header | {"version": 3}, {"unheard_of": np.ones(1)}))


def test_a_policy_from_a_later_release_asks_for_an_upgrade(path):
    make("shared").save(path)
    header, arrays = unpack(path)
    with pytest.raises(ValueError, match=r"'FutureUCB'.*Upgrade"):
        dynucb.load(pack(path, header | {"policy": "FutureUCB"}, arrays))


def write_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", "hello")


FOREIGN = {
    "text": lambda path: path.write_text("user,reward\n"),
    "pickle": lambda path: path.write_bytes(pickle.dumps(make("shared"))),
    "zip": write_zip,
    "empty zip": lambda path: zipfile.ZipFile(path, "w").close(),
    "npz": lambda path: np.savez(path, weights=np.ones(3)),
    "compressed npz": lambda path: np.savez_compressed(path, weights=np.ones(3)),
    "npz with a header": lambda path: np.savez(path, header=np.ones(3)),
    "another format": lambda path: pack(path, {"format": "other", "version": 1}, {}),
    "a list for a header": lambda path: pack(path, ["dynucb"], {}),
}


@pytest.mark.parametrize("write", FOREIGN.values(), ids=FOREIGN)
def test_another_programs_file_is_called_that(write, path):
    write(path)
    with pytest.raises(ValueError, match=r"policy\.npz is not a policy that dynucb saved"):
        dynucb.load(path)


def test_an_empty_file_is_called_empty(path):
    path.touch()
    with pytest.raises(ValueError, match=r"policy\.npz is empty"):
        dynucb.load(path)


def test_a_missing_file_is_the_usual_error(path):
    with pytest.raises(FileNotFoundError):
        dynucb.load(path)


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("load ran a pickle",)


def test_a_pickle_inside_is_never_run(path):
    make("shared").save(path)
    header, arrays = unpack(path)
    with pytest.raises(ValueError, match="damaged"):
        dynucb.load(pack(path, header, arrays | {"slots": np.array([Tripwire()])}))
