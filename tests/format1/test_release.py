"""The first release's pickles load, and its seeds make the same choices."""

import json
import pickle

import pytest

import benches.loopback  # noqa: F401, since one pickle imports Ray
from tests.format1.write import FOLDER, describe, picks
from tests.policies.kinds import EXPLORERS

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def test_pickled_results_data_and_classes_load_and_work():
    assert describe(pickle.loads((FOLDER / "objects.pickle").read_bytes())) == EXPECTED["objects"]


# AutoUCB has since learned to scale its columns, to clip rewards and to calibrate its widths.
@pytest.mark.parametrize("case", [c for c in EXPECTED["picks"] if not c.startswith("auto,")])
def test_a_seed_makes_the_choices_that_it_made(case):
    kind, explorer = case.split(", ")
    assert picks(kind, EXPLORERS[explorer]) == EXPECTED["picks"][case]
