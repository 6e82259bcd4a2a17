"""Load the LastFM and Delicious data sets of HetRec 2011."""

from collections.abc import Sequence

import numpy as np

from dynucb.datasets._download import fetch
from dynucb.datasets._features import read_only, tag_features
from dynucb.datasets._files import Files, PathLike, locate
from dynucb.datasets._tables import Table
from dynucb.datasets._tagged import TaggedItems
from dynucb.validation import FloatArray, IntArray

# The first file of each tells its folder from the other's.
_LASTFM_FILES = ("user_taggedartists.dat", "tags.dat", "user_friends.dat", "user_artists.dat")
_DELICIOUS_FILES = (
    "user_taggedbookmarks.dat",
    "bookmark_tags.dat",
    "tags.dat",
    "user_contacts.dat",
)


def lastfm(path: PathLike | None = None) -> TaggedItems:
    r"""Load LastFM: 1,892 users, and the 12,523 artists that they tagged.

    The data is by Cantador, Brusilovsky and Kuflik (HetRec 2011), from Last.fm, and is for
    non-commercial use only.

    Parameters
    ----------
    path : path, optional
        The folder of hetrec2011-lastfm-2k, its parent, or its zip. By default the zip is
        downloaded once, into ``$DYNUCB_DATA``, or else ``dynucb`` in the user's cache folder.

    Returns
    -------
    TaggedItems

    Raises
    ------
    DownloadError
        If there is no `path` and no cached copy, and the download fails.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, text in {
    ...         "tags.dat": "tagID,tagValue\n1,rock\n2,jazz",
    ...         "user_taggedartists.dat": "userID,artistID,tagID\n7,50,1\n8,60,2\n8,70,2",
    ...     }.items():
    ...         _ = pathlib.Path(folder, name).write_text(text)
    ...     lastfm(folder)
    TaggedItems('LastFM', 2 users, 3 items, 3 pairs)
    """
    files = _find(path, "hetrec2011-lastfm-2k.zip", _LASTFM_FILES, "Last.fm")
    tagged = Table(files, "user_taggedartists.dat", ["userID", "artistID", "tagID"]).numbers()
    tags = Table(files, "tags.dat", ["tagID", "tagValue"]).texts()
    counted = np.column_stack([tagged[:, 1:], np.ones(len(tagged), np.int64)])
    items, features = _item_table(files, tags, counted, fewest_items=1)
    friends = ("user_friends.dat", "friendID")
    return _assemble("LastFM", files, items, features, tagged[:, :2], friends)


def delicious(path: PathLike | None = None) -> TaggedItems:
    r"""Load Delicious: about 1,850 users, and the 68,000 web pages that they bookmarked.

    The data is by Cantador, Brusilovsky and Kuflik (HetRec 2011), from Delicious, and is for
    non-commercial use only. A copy in which every tagWeight is 1 gives other features than the
    original, so it is named "Delicious (rebuilt, without tag weights)".

    Parameters
    ----------
    path : path, optional
        The folder of hetrec2011-delicious-2k, its parent, or its zip. By default the zip is
        downloaded once, into ``$DYNUCB_DATA``, or else ``dynucb`` in the user's cache folder.

    Returns
    -------
    TaggedItems

    Raises
    ------
    DownloadError
        If there is no `path` and no cached copy, and the download fails.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, text in {
    ...         "tags.dat": "id,value\n1,python",
    ...         "bookmark_tags.dat": "bookmarkID,tagID,tagWeight\n4,1,9\n5,1,2\n6,1,1",
    ...         "user_taggedbookmarks.dat": "userID,bookmarkID\n7,4\n8,6",
    ...     }.items():
    ...         _ = pathlib.Path(folder, name).write_text(text)
    ...     delicious(folder)
    TaggedItems('Delicious', 2 users, 3 items, 2 pairs)
    """
    files = _find(path, "hetrec2011-delicious-2k.zip", _DELICIOUS_FILES, "Delicious")
    tagged = Table(files, "user_taggedbookmarks.dat", ["userID", "bookmarkID"]).numbers()
    counted = Table(files, "bookmark_tags.dat", ["bookmarkID", "tagID", "tagWeight"]).numbers()
    tags = Table(files, "tags.dat", ["id", "value"]).texts()
    items, features = _item_table(files, tags, counted, fewest_items=3)
    rebuilt = (counted[:, 2] == 1).all()
    name = "Delicious (rebuilt, without tag weights)" if rebuilt else "Delicious"
    return _assemble(name, files, items, features, tagged, ("user_contacts.dat", "contactID"))


def _find(path: PathLike | None, archive: str, needed: Sequence[str], site: str) -> Files:
    if path is None:
        terms = (
            f"This data is for non-commercial use only. Credit {site}, and Cantador, Brusilovsky "
            "and Kuflik (HetRec 2011). The terms are in the zip's readme.txt."
        )
        path = fetch(archive, needed, terms)
    return locate(path, needed[0])


def _item_table(
    files: Files, tags: dict[int, str], counted: IntArray, fewest_items: int
) -> tuple[IntArray, FloatArray]:
    """Return item ids and features from the rows (item id, tag id, count) of `counted`."""
    items, tag_ids, counts = counted.T
    used, tag_rows = np.unique(tag_ids, return_inverse=True)
    try:
        texts = [tags[tag] for tag in used.tolist()]
    except KeyError as error:
        raise ValueError(
            f"{files.label('tags.dat')} has no tag {error}, which an item was given. The file may "
            "be cut short: get the whole data set again."
        ) from None
    return tag_features(texts, items, tag_rows, counts, fewest_items)


def _assemble(
    name: str,
    files: Files,
    items: IntArray,
    features: FloatArray,
    tagged: IntArray,
    friends: tuple[str, str],
) -> TaggedItems:
    """Keep the rows (user id, item id) of `tagged` whose item has features."""
    pairs = _distinct(tagged[np.isin(tagged[:, 1], items)])
    if not len(pairs):
        raise ValueError(
            f"No user in {files.path} has an item with usable tags. Its files may be empty or cut "
            "short: get the whole data set again."
        )
    pairs[:, 1] = np.searchsorted(items, pairs[:, 1])
    users = np.unique(pairs[:, 0])
    return TaggedItems(
        name,
        read_only(features),
        read_only(items),
        read_only(users),
        read_only(pairs),
        _friends=_friends(files, *friends, users),
        _files=files,
    )


def _friends(files: Files, file: str, column: str, users: IntArray) -> IntArray | str:
    try:
        links = np.sort(Table(files, file, ["userID", column]).numbers(), axis=1)
    except FileNotFoundError as error:
        return str(error)
    among_users = np.isin(links, users).all(axis=1)
    return read_only(_distinct(links[among_users & (links[:, 0] != links[:, 1])]))


def _distinct(pairs: IntArray) -> IntArray:
    """Return the distinct rows in order, several times as fast as `np.unique(axis=0)`."""
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    distinct: IntArray = pairs[np.diff(pairs, axis=0, prepend=-1).any(axis=1)]
    return distinct
