"""Records of one size, in pages that never move. Python adds pages; kernels only use them."""

from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.pointers import Ints, Vectors, address, view
from dynucb.kernels.jit.simd import zeros
from dynucb.kernels.jit.structs import Struct


class Table(Struct):
    """A record starts on a cache line, and is all zeros until it is used."""

    pages: Ints
    shift: int  # a page holds 2^shift records
    size: int  # bytes in a record
    used: int  # no record from this one on has been used

    # For tables whose records are handed out by `take`:
    spare: int  # how many more it can hand out
    returned: Ints  # a record that was given back. Its first word is the address of the next


@inline
def record_at(table: Table, slot: int) -> int:
    """The address of a record."""
    return table.pages[slot >> table.shift] + (slot & ((1 << table.shift) - 1)) * table.size


@inline
def take(table: Table) -> int:
    """The address of a record that nobody holds. There must be a spare one."""
    table.spare -= 1
    if table.returned:
        taken = table.returned
        table.returned = view(Ints, taken[0])
        taken[0] = 0
        return address(taken)
    table.used += 1
    return record_at(table, table.used - 1)


@inline
def wipe(table: Table, start: int) -> None:
    """Make the record at `start` all zeros."""
    for p in range(table.size >> 6):
        view(Vectors, start)[p] = zeros()


@inline
def give_back(table: Table, start: int) -> None:
    """Erase a record, and let `take` hand it out again."""
    wipe(table, start)
    view(Ints, start)[0] = address(table.returned)
    table.returned = view(Ints, start)
    table.spare += 1


@entry
def transfer(values: Ints, starts: Ints, count: int, words: Ints, width: int, store: bool) -> None:
    """Load values[i, j] from word words[j] of the record at starts[i], or store it there."""
    for i in range(count):
        fields, row = view(Ints, starts[i]), values + i * width
        for j in range(width):
            if store:
                fields[words[j]] = row[j]
            else:
                row[j] = fields[words[j]]
