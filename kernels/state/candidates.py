"""The candidates of one decision, and the room for their scores."""

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.loads import count_up, locate
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, address, prefetch, prefetch_aside
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Struct

PIECE = 128  # bytes that are fetched for each wanted address
MOST_WANTED = 256  # pieces. More would not arrive in time


class Candidates(Struct):
    """Candidate i has the features at `features + stride * items[i]`, and is arm `arms[items[i]]`.

    Each output has room for `capacity` candidates and one more tile.
    """

    count: int
    user: int  # her slot, or -1 - h for a stranger whose first cluster would be h
    features: Floats
    stride: int  # dim, or 0 if all arms share one context
    items: Ints
    arms: Ints  # slots, negative for new arms. It may be null, unless owners are arms

    places: int  # how many of the highest scores the caller needs, or 0 for all that there is
    leader: int  # if that is 1, scoring may just name a sole leader. Otherwise it leaves this at -1
    level: float  # after a bound, the least rough score that may yet take a place
    peak: float  # and a size that no feature passes, unless it is NaN
    failures: int  # how often single precision has failed to tell, lately
    misses: int  # the same, for the means
    pause: int  # rounds until they are tried again
    backward: int  # whether the last scoring of arms began with the last

    wanted: Ints  # addresses of pieces of memory that are needed soon, with a vector to spare
    n_wanted: int

    capacity: int
    in_order: Ints  # 0, 1, 2, ...: the items of a plain matrix
    widened: Floats  # scratch: features that a call gave as float32
    widened_room: int  # floats
    named: Ints  # scratch: the slots of the arms that a call names
    means: Floats
    widths: Floats
    scores: Floats
    highs: Floats  # for each block of scores, the highest
    ties: Ints  # and how many reach it


@inline
def want(candidates: Candidates, start: int, size: int) -> None:
    """Ask for `size` bytes to be fetched while the next scoring keeps the multipliers busy."""
    wanted = candidates.wanted + candidates.n_wanted
    pieces = min((size + PIECE - 1) >> 7, MOST_WANTED - candidates.n_wanted)
    for i in range(0, pieces, LANES):
        count_up(wanted + i, start + PIECE * i, PIECE)
    candidates.n_wanted += pieces


@inline
def want_rows(candidates: Candidates, table: Floats, dim: int, rows: Ints, count: int) -> None:
    """Ask for the rows of a table with these numbers."""
    wanted, total = candidates.wanted, candidates.n_wanted
    for offset in range(0, WORD * dim, PIECE):
        added = min(count, MOST_WANTED - total)
        for i in range(0, added, LANES):
            locate(wanted + (total + i), address(table) + offset, WORD * dim, rows + i, added - i)
        total += added
    candidates.n_wanted = total


@inline
def fetch_share(wanted: Ints, count: int, step: int, steps: int, has_room: bool = False) -> int:
    """Fetch one of so many shares of what is wanted, as all at once would stall. Count the step.

    It goes into the first-level cache only if the caller's own work leaves room there.
    """
    piece = step
    while piece < count:
        for offset in range(0, PIECE, 64):
            if has_room:
                prefetch(wanted[piece] + offset)
            else:
                prefetch_aside(wanted[piece] + offset)
        piece += steps
    return step + 1
