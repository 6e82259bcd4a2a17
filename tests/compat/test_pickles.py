"""Pickles go on exactly, and keep opening."""

import pickle
import pickletools

import pytest

from tests.compat.pickled import FORMAT_1, adapters, go_on

every_adapter = pytest.mark.parametrize(
    "name", ["mab", "unfitted mab", "contextualbandits", "river", "coba", "obp"]
)


@every_adapter
def test_a_pickle_goes_on_exactly(name):
    original = adapters()[name]
    assert go_on(pickle.loads(pickle.dumps(original))) == go_on(original)


@every_adapter
def test_the_first_format_still_opens(name):
    adapter, answers = pickle.loads(FORMAT_1.read_bytes())[name]
    assert go_on(adapter) == pytest.approx(answers, rel=1e-12)


def test_pickles_name_no_host_and_no_private_part_of_an_adapter():
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(adapters()))}
    modules = {word for word in words if isinstance(word, str) and "." in word}
    assert "dynucb.compat.river" in modules
    assert not [word for word in modules if word.startswith(("river.", "dynucb.compat._"))]


@every_adapter
def test_a_newer_format_is_refused(name):
    adapter = adapters()[name]
    with pytest.raises(ValueError, match=r"version 2.*Upgrade dynucb"):
        adapter.__setstate__(adapter.__getstate__() | {"version": 2})
