"""The memory that kernels work in. Python owns it, and hands out addresses."""

import ctypes
import mmap
from functools import cache
from typing import Any, TypeVar, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.linalg import layout
from dynucb.kernels.state.table import Table, transfer
from dynucb.validation import FloatArray, IntArray

S = TypeVar("S", bound=ctypes.Structure)

LINE = 64  # bytes in a cache line
_PAGE = 1 << 16  # bytes, at most, unless one record is larger
_SLAB = 1 << 23  # bytes. NumPy asks for huge pages for half of this or more
_SMALL_MODEL = 64  # features. The positions of all such models together take under 1 MB

# An array's first field is the address of its data, and `.ctypes.data` is slow.
_first_field, _HEAD, _SAMPLE = ctypes.c_size_t.from_address, object.__basicsize__, np.zeros(1)
_DATA_IS_FIRST = _first_field(id(_SAMPLE) + _HEAD).value == _SAMPLE.ctypes.data


def address_of(target: "NDArray[Any] | ctypes.Structure | Slabs") -> Any:
    """What to pass to a kernel. The caller keeps `target` alive."""
    if isinstance(target, np.ndarray):
        return _first_field(id(target) + _HEAD).value if _DATA_IS_FIRST else target.ctypes.data
    return ctypes.addressof(target.table if isinstance(target, Slabs) else target)


def link(struct: ctypes.Structure, **targets: Any) -> None:
    """Point fields of a struct at arrays, structs or slabs. It keeps them alive from now on."""
    for field, target in targets.items():
        setattr(struct, field, address_of(target))
        vars(struct)[field] = target


def attach(struct: ctypes.Structure, field: str, **values: float) -> Any:
    """Point a field at a new struct of the class that it is declared with, and return that."""
    link(struct, **{field: (part := _declared(type(struct))[field](**values))})
    return part


_declared = cache(get_type_hints)


def aligned_zeros(size: int) -> FloatArray:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + LINE // WORD)
    start = -address_of(memory) % LINE // WORD
    return memory[start : start + size]


def lazy_zeros(size: int) -> FloatArray:
    """Zeros whose pages cost nothing until they are used. `calloc` may clear them all at once."""
    return np.frombuffer(mmap.mmap(-1, WORD * size, access=mmap.ACCESS_COPY))


def aligned_copy(struct: S) -> S:
    """A copy on cache lines of its own, so that a thread that writes to it slows no other."""
    size = ctypes.sizeof(struct)
    copy = type(struct).from_buffer(aligned_zeros((size + LINE) // WORD).data)
    ctypes.memmove(address_of(copy), address_of(struct), size)
    return copy


def model_words(dim: int, part: str) -> IntArray:
    """`layout.positions`, read-only. For a small model it costs more than moving the words."""
    return (_remembered_words if dim <= _SMALL_MODEL else _find_words)(dim, part)


def _find_words(dim: int, part: str) -> IntArray:
    words = layout.positions(dim, part)
    words.flags.writeable = False
    return words


_remembered_words = cache(_find_words)


def load_words(starts: IntArray, words: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    """A row for each record: its words at the given positions, as floats or ints."""
    positions = np.ascontiguousarray(words, np.int64)
    values = np.empty((len(starts), len(positions)), dtype)
    _transfer(values, starts, positions, store=False)
    return values


def store_words(starts: IntArray, words: ArrayLike, values: NDArray[Any]) -> None:
    """The reverse of `load_words`. The values are float64 or int64."""
    positions = np.ascontiguousarray(words, np.int64)
    table = np.ascontiguousarray(values).reshape(len(starts), len(positions))
    _transfer(table, starts, positions, store=True)


def _transfer(values: NDArray[Any], starts: IntArray, words: IntArray, *, store: bool) -> None:
    starts = np.ascontiguousarray(starts, np.int64)
    assert values.itemsize == WORD
    transfer(
        address_of(values), address_of(starts), len(starts), address_of(words), len(words), store
    )


class Slabs:
    """The memory behind a `Table`. It grows a slab at a time, and no record is ever moved."""

    def __init__(self, words: int) -> None:
        size = -(-words * WORD // LINE) * LINE
        self.table = Table(shift=max((_PAGE // size).bit_length() - 1, 0), size=size)
        self.capacity, self._size, self._per_page = 0, size, 1 << self.table.shift
        self._slabs: list[FloatArray] = []
        self._pages = np.zeros(0, np.int64)

    def reserve(self, records: int) -> None:
        """Make the capacity at least `records`. Memory costs nothing until it is first used."""
        while self.capacity < records:
            table = self.table
            page_size, known = table.size << table.shift, self.capacity >> table.shift
            most, needed = _SLAB // page_size, -((self.capacity - records) >> table.shift)
            # The first touch of a huge page can stall a call, so slow growth takes only a few.
            growth = most if most // 8 <= known < 2 * most else min(known, most // 4)
            count = max(min(max(growth, needed), most), 1)
            slab = aligned_zeros(count * page_size // WORD)
            pages = self._pages
            if known + count > len(pages):
                pages = np.resize(pages, 2 * (known + count))
            pages[known : known + count] = address_of(slab) + page_size * np.arange(count)
            self._slabs.append(slab)
            table.pages, self._pages = address_of(pages), pages
            self.capacity += count << table.shift
            table.spare += count << table.shift

    def keep_spare(self, records: int) -> None:
        """Make sure that kernels can take that many more records."""
        self.reserve(self.capacity + records - self.table.spare)

    def start(self, slot: int) -> int:
        """The address of one record."""
        page, place = divmod(slot, self._per_page)
        return self._pages.item(page) + place * self._size

    def starts(self, slots: IntArray) -> IntArray:
        """The addresses of many records."""
        pages, places = np.divmod(slots, self._per_page)
        return np.asarray(self._pages[pages] + places * self._size)

    def read(self, slots: IntArray, struct: Any, field: str) -> IntArray:
        """One field, an int or an address, of many records."""
        word = getattr(struct, field).offset // WORD
        return load_words(self.starts(slots), [word], np.int64)[:, 0]

    def write(self, slots: IntArray, struct: Any, field: str, values: ArrayLike) -> None:
        """The reverse of `read`."""
        column = np.broadcast_to(np.asarray(values, np.int64), len(slots))
        store_words(self.starts(slots), [getattr(struct, field).offset // WORD], column)
