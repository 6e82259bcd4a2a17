import os

import pytest

from dynucb.datasets import _files, delicious, lastfm
from tests.datasets.samples import assert_same, delicious_tables, lastfm_tables, write, zipped


def test_a_parent_folder_may_hold_both_data_sets(folder, small):
    write(folder.parent / "bookmarks", delicious_tables())
    assert_same(lastfm(str(folder.parent)), small)
    assert delicious(folder.parent).name == "Delicious"


@pytest.mark.parametrize("prefixes", [[""], ["data/"], ["data\\"], ["data/", "__MACOSX/data/"]])
def test_a_zip_gives_the_same_data_as_a_folder(tmp_path, small, prefixes):
    (tmp_path / "data.zip").write_bytes(zipped(lastfm_tables(), *prefixes))
    assert_same(lastfm(tmp_path / "data.zip"), small)


def test_two_copies_are_refused(folder):
    write(folder.parent / "again", lastfm_tables())
    with pytest.raises(ValueError, match="more than one copy"):
        lastfm(folder.parent)


def test_a_wrong_path_says_what_is_wrong(folder):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        lastfm(folder / "nowhere")
    with pytest.raises(FileNotFoundError, match=r"holds no user_taggedbookmarks\.dat"):
        delicious(folder)
    with pytest.raises(ValueError, match="cannot be read as a zip"):
        lastfm(folder / "tags.dat")
    with pytest.raises(TypeError, match="path must name a folder or a zip"):
        lastfm(3)


def test_a_damaged_zip_is_refused(tmp_path):
    (tmp_path / "data.zip").write_bytes(zipped(lastfm_tables()).replace(b"hard rock", b"soft rock"))
    with pytest.raises(ValueError, match="Bad CRC"):
        lastfm(tmp_path / "data.zip")


def test_a_file_past_the_size_limit_is_refused(folder):
    os.truncate(folder / "tags.dat", _files.SIZE_LIMIT + 1)
    with pytest.raises(ValueError, match=r"tags\.dat is larger than the limit of 256,000,000"):
        lastfm(folder)


def test_a_zip_member_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "SIZE_LIMIT", 1000)
    (tmp_path / "data.zip").write_bytes(zipped(lastfm_tables()))
    with pytest.raises(ValueError, match=r"\.dat in .*data\.zip is larger than the limit"):
        lastfm(tmp_path / "data.zip")
