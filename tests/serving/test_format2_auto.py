"""A file of AutoUCB in format 2. Every later release must pass on it."""

import json

import numpy as np

import dynucb
from tests.serving.files import unpack
from tests.serving.format2.write_auto import FOLDER, predictions


def test_it_predicts_as_recorded():
    recorded = json.loads((FOLDER / "auto.json").read_text())
    np.testing.assert_allclose(predictions(dynucb.load(FOLDER / "auto.npz")), recorded, 1e-9, 1e-12)


def test_it_loads_whole(tmp_path):
    dynucb.load(FOLDER / "auto.npz").save(tmp_path / "again.npz")
    header, arrays = unpack(FOLDER / "auto.npz")
    again, arrays_again = unpack(tmp_path / "again.npz")
    assert header.pop("version") == 2
    assert header.pop("settings").items() <= again["settings"].items()
    assert header.items() <= again.items()
    for field, array in arrays.items():
        np.testing.assert_array_equal(arrays_again[field], array, err_msg=field)


def test_the_file_has_scales_clusters_and_a_change_on_its_way():
    header, arrays = unpack(FOLDER / "auto.npz")
    assert arrays["scales"][2] < 0.01
    assert header["fit"]["trust"] > 0
    assert header["watch"]["kept"] < 1
    assert 0 < header["cursor"] < header["end"]
