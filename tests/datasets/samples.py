"""Small, made-up data sets in the HetRec formats."""

import io
import zipfile

import numpy as np

AWKWARD_TAGS = [
    "null", "NA", "nan", "Rock", "rock", "hard rock", "hard-rock", "hard_rock/pop^rock-rock", "-",
    "???", "?-pop", "why?", '"open', '7"', '"rock"', "a, b; c", "caf\xe9", "next\x85line", "#1",
]  # fmt: skip
TAGS = dict(enumerate(AWKWARD_TAGS + [f"w{i}-w{i // 2}" for i in range(60)], 1))
WORDLESS = 10  # the id of "???"


def _draw(seed, size, *ranges):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.integers(*bounds, size) for bounds in ranges]).tolist()


def lastfm_tables():
    """User 99 tagged only artist 999, whose one tag has no words."""
    tagged = _draw(0, 500, (2, 22), (100, 180), (1, len(TAGS) + 1), (2005, 2011))
    return {
        "tags.dat": [["tagID", "tagValue"], *map(list, TAGS.items())],
        "user_taggedartists.dat": [
            ["userID", "artistID", "tagID", "year"],
            *tagged,
            [99, 999, WORDLESS, 2009],
        ],
        "user_friends.dat": [["userID", "friendID"], [2, 3], [3, 2], [9, 4], [5, 5], [2, 99]],
        "user_artists.dat": [
            ["userID", "artistID", "weight"],
            *_draw(1, 400, (2, 32), (95, 150), (1, 5000)),
            [40, 500, 10**6],
        ],
    }


def delicious_tables():
    return {
        "tags.dat": [["id", "value"], *map(list, TAGS.items())],
        "bookmark_tags.dat": [
            ["bookmarkID", "tagID", "tagWeight"],
            *_draw(2, 230, (1, 90), (1, len(TAGS) + 1), (1, 30)),
        ],
        "user_taggedbookmarks.dat": [["userID", "bookmarkID"], *_draw(3, 150, (8, 20), (1, 100))],
        "user_contacts.dat": [["userID", "contactID", "date_day"], [9, 8, 1], [8, 9, 2]],
    }


def as_text(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def write(folder, tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        (folder / name).write_bytes(as_text(rows).encode("latin-1"))
    return folder


def zipped(tables, *prefixes):
    """Return an uncompressed zip that holds the tables under each of the prefixes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for prefix in prefixes or [""]:
            for name, rows in tables.items():
                archive.writestr(prefix + name, as_text(rows).encode("latin-1"))
    return buffer.getvalue()


def assert_same(one, other):
    for name in ("features", "items", "users", "pairs", "friends"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)


def assert_same_up_to_sign(columns, expected):
    np.testing.assert_allclose(columns * np.sign((columns * expected).sum(0)), expected, atol=1e-8)
