"""Read a dict's commonest values straight from memory, by the rule of `features/_values.py`.

Anything else is declined. No Python code runs meanwhile, so no other thread can come between.
"""

import math

from dynucb.kernels.features.keys import add_byte, feature_key
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.objects import (
    DICT,
    FLOAT,
    FLOAT64,
    LIST,
    NONE,
    STR,
    TUPLE,
    Bytes,
    Object,
    Objects,
    class_of,
    clear_error,
    hash_of,
    int_of,
    length_of,
    list_item,
    matrix_of,
    new_bytes,
    next_entry,
    number_of,
    share,
    tuple_item,
    utf8_of,
)
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, view
from dynucb.kernels.jit.structs import Struct

DECLINED = -1
NAMES = 1024
LONGEST_TEXT, MOST_LABELS = 4096, 64  # Longer ones are left to Python, which knows the limits.
MOST_DIGITS = 15  # A float holds these exactly, and so one division rounds them rightly.

_SPACE, _ZERO, _NINE, _POINT, _PLUS, _MINUS, _A, _Z = b" 09.+-AZ"
_E, _T, _LOWER_Z = b"etz"
_COLON = ord(":")
_TRUE, _FALSE = int.from_bytes(b"true"), int.from_bytes(b"false")


class Reader(Struct):
    pairs: Floats  # the output: a key and a number for each feature
    count: int  # features so far
    words: Ints  # four of scratch
    names: Ints  # for `NAMES` recent keys: Python's hash, which a key has at hand, and then ours
    most_keys: int
    longest_list: int
    most_features: int  # `pairs` has room for one list more
    largest: float


@inline
def add(reader: Reader, key: float, value: float) -> None:
    reader.pairs[2 * reader.count], reader.pairs[2 * reader.count + 1] = key, value
    reader.count += 1


@inline
def add_number(reader: Reader, column: int, part: int, value: float) -> bool:
    """NaN is a missing value."""
    if not math.isnan(value):
        add(reader, feature_key(column, part, 1), value)
    return not abs(value) > reader.largest


@inline
def read_number(reader: Reader, column: int, part: int, given: Object) -> bool:
    value = number_of(given)
    if math.isnan(value):
        return given is NONE or class_of(given) is FLOAT or class_of(given) is FLOAT64
    return add_number(reader, column, part, value)


@inline
def bytes_of(reader: Reader, text: Object) -> tuple[Bytes, int]:
    """A str as UTF-8, and its length, or else `DECLINED`."""
    if length_of(text) > LONGEST_TEXT:
        return view(Bytes, 0), DECLINED
    start = utf8_of(text, reader.words + 3)
    if not start:  # It holds half of a surrogate pair.
        clear_error()
    return start, reader.words[3] if start else DECLINED


@inline
def trimmed(reader: Reader, text: Object) -> tuple[Bytes, int]:
    start, size = bytes_of(reader, text)
    while size > 0 and start[0] == _SPACE:
        start, size = start + 1, size - 1
    while size > 0 and start[size - 1] == _SPACE:
        size -= 1
    return start, size


@inline
def lowered(byte: int) -> int:
    return byte + 32 if _A <= byte <= _Z else byte


@inline
def folded_hash(start: Bytes, size: int) -> int:
    """The hash of plain ASCII in lower case, or else `DECLINED`."""
    text_hash = 0
    for i in range(size):
        if not _SPACE <= start[i] < 128:
            return DECLINED
        text_hash = add_byte(text_hash, lowered(start[i]))
    return text_hash if size >= 0 else DECLINED


@inline
def may_be_number_or_date(start: Bytes, size: int) -> bool:
    for i in range(size):
        byte = lowered(start[i])
        is_numeric = _ZERO <= byte <= _NINE or byte in (_POINT, _PLUS, _MINUS)
        if not (is_numeric or (i > 0 and byte in (_E, _T, _LOWER_Z, _COLON, _SPACE))):
            return False
    return True


@inline
def plain_decimal(start: Bytes, size: int) -> float:
    """The value of a text such as -12.5, or NaN."""
    first = 1 if start[0] == _MINUS else 0
    digits, whole, scale, has_point = 0, 0.0, 1.0, False
    for i in range(first, size):
        if start[i] == _POINT and not has_point:
            has_point = True
        elif _ZERO <= start[i] <= _NINE and (has_point or whole > 0.0 or not digits):
            digits, whole = digits + 1, 10.0 * whole + (start[i] - _ZERO)
            scale *= 10.0 if has_point else 1.0
        else:
            return math.nan
    return (-whole if first else whole) / scale if 0 < digits <= MOST_DIGITS else math.nan


@inline
def read_text(reader: Reader, column: int, text: Object) -> bool:
    start, size = trimmed(reader, text)
    text_hash = folded_hash(start, size)
    if size == 0 or text_hash == DECLINED:
        return size == 0
    if (size == 4 and text_hash == _TRUE) or (size == 5 and text_hash == _FALSE):
        return add_number(reader, column, 0, 1.0 if size == 4 else 0.0)
    if may_be_number_or_date(start, size):
        value = plain_decimal(start, size)
        return not math.isnan(value) and add_number(reader, column, 0, value)
    add(reader, feature_key(column, text_hash, 0), 1.0)
    return True


@inline
def read_label(reader: Reader, column: int, text: Object, first: int) -> bool:
    """One of a list's categories, whose features begin at `first`. A repeat adds nothing."""
    if class_of(text) is not STR:
        return False
    start, size = trimmed(reader, text)
    text_hash = folded_hash(start, size)
    key, is_new = feature_key(column, text_hash, 0), size > 0
    for i in range(first, reader.count):
        is_new = is_new and reader.pairs[2 * i] != key
    if is_new:
        add(reader, key, 1.0)
    return text_hash != DECLINED


@inline
def read_list(reader: Reader, column: int, entries: Object) -> bool:
    size, first, is_text = length_of(entries), reader.count, False
    for i in range(min(size, reader.longest_list)):
        entry = list_item(entries, i) if class_of(entries) is LIST else tuple_item(entries, i)
        is_text = is_text if i else class_of(entry) is STR
        if is_text:
            is_read = size <= MOST_LABELS and read_label(reader, column, entry, first)
        else:
            is_read = read_number(reader, column, i + 1, entry)
        if not is_read:
            return False
    return size <= reader.longest_list


@inline
def read_value(reader: Reader, column: int, given: Object) -> bool:
    kind = class_of(given)
    if kind is STR:
        return read_text(reader, column, given)
    if kind is LIST or kind is TUPLE:
        return read_list(reader, column, given)
    start, axes, _, size = matrix_of(given)
    if not axes:
        return read_number(reader, column, 0, given)
    is_read = axes == 1 and size <= reader.longest_list
    for i in range(size if is_read else 0):
        is_read = is_read and add_number(reader, column, i + 1, start[i])
    return is_read


@inline
def column_of(reader: Reader, name: Object) -> int:
    """The hash of a str, or else `DECLINED`."""
    known = hash_of(name)
    memo = reader.names + 2 * (known & (NAMES - 1))
    if memo[0] != known:
        (start, size), column = bytes_of(reader, name), 0
        for i in range(size):
            column = add_byte(column, start[i])
        memo[0], memo[1] = known, DECLINED if size == DECLINED else column
    return memo[1]


@routine
def read_row(reader: Reader, row: Object) -> bool:
    """Write the features of a dict, or of None. Return whether that could be done."""
    reader.count = reader.words[0] = 0
    if class_of(row) is not DICT or length_of(row) > reader.most_keys:
        return row is NONE
    entry = view(Objects, reader.words + 1)
    while next_entry(row, reader.words, entry, entry + 1) & 1:
        if class_of(entry[0]) is not STR:
            return False
        column = column_of(reader, entry[0])
        if column == DECLINED or not read_value(reader, column, entry[1]):
            return False
        if reader.count > reader.most_features:
            return False
    return True


@routine
def read(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """read(row) returns its features as bytes, or None. `own` begins with a reader's address."""
    reader = view(Reader, int_of(tuple_item(own, 0)))
    if not read_row(reader, arguments[0]):
        return share(NONE)
    return new_bytes(reader.pairs, 2 * WORD * reader.count)
