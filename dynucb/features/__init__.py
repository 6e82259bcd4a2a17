"""From what users describe their candidates and visits with, to numbers."""

from dynucb.features._frames import Columns, column_order, read_features
from dynucb.features._keys import KEY_LIMIT, column_of, is_number
from dynucb.features._rows import RawRows, as_row, as_rows, encode_columns, encode_row, encode_rows
from dynucb.features._tables import copied_rows, may_be_raw
from dynucb.features._values import (
    MAX_FEATURES,
    MAX_KEYS,
    MAX_LIST,
    MAX_TEXT,
    fold,
    is_missing,
    meaning_of,
)
