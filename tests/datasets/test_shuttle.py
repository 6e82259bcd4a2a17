import numpy as np
import pytest

from dynucb.datasets import classification, shuttle
from tests.datasets.samples import as_text

ROWS = np.c_[np.random.default_rng(0).integers(-99, 99, (12, 9)), np.arange(12) % 7 + 1]


def saved(folder, resave):
    (folder / "shuttle.trn").write_bytes(resave(ROWS[:8]).encode())
    (folder / "shuttle.tst").write_bytes(resave(ROWS[8:]).encode())
    return folder


@pytest.mark.parametrize(
    "resave",
    [
        lambda rows: as_text(rows, " "),
        lambda rows: "\ufeff" + as_text(rows, ",").replace("\n", "\r\n,,,\r\n"),
        lambda rows: as_text([["Shuttle data, 1994"], [], list("abcdefghij"), *rows], ";"),
    ],
)
def test_both_files_are_read_with_the_class_last(tmp_path, resave):
    data, expected = shuttle(saved(tmp_path, resave)), classification(ROWS[:, :9], ROWS[:, 9])
    assert (data.name, data.arms.tolist()) == ("Shuttle", [1, 2, 3, 4, 5, 6, 7])
    np.testing.assert_array_equal(data.features, expected.features)
    np.testing.assert_array_equal(data.rounds(seed=0).rewards, expected.rounds(seed=0).rewards)


@pytest.mark.parametrize("row", ["1 2 3", "x 2 3 4 5 6 7 8 9 1", "0 1 2 3 4 5 6 7 8 9"])
def test_a_bad_row_is_refused_with_its_line(tmp_path, row):
    with pytest.raises(ValueError, match=rf"shuttle\.trn, line 2: found '{row}'"):
        shuttle(saved(tmp_path, lambda rows: f"\n{row}\n{as_text(rows)}"))


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no examples"):
        shuttle(saved(tmp_path, lambda rows: ""))


def test_a_training_file_that_is_still_compressed_is_pointed_out(tmp_path):
    (saved(tmp_path, as_text) / "shuttle.trn").rename(tmp_path / "shuttle.trn.Z")
    with pytest.raises(FileNotFoundError, match="still compressed"):
        shuttle(tmp_path)
