"""The candidates of one decision, and the room for their scores."""

from dynucb.kernels.language.pointers import Floats, Ints
from dynucb.kernels.language.structs import Struct


class Offer(Struct):
    """Candidate i has the features at `features + stride * items[i]`, and is arm `arms[items[i]]`.

    Each output has room for `capacity` candidates and one more tile.
    """

    count: int
    user: int  # her slot, or -1 - h for a stranger whose first cluster would be h
    features: Floats
    stride: int  # dim, or 0 if all arms share one context
    items: Ints
    arms: Ints  # slots, negative for new arms. Only per-arm models read them

    upcoming: Floats  # memory needed soon, which scoring fetches while the multipliers are busy
    upcoming_lines: int

    capacity: int
    in_order: Ints  # 0, 1, 2, ...: the items of a plain matrix
    means: Floats
    widths: Floats
    scores: Floats
    highs: Floats  # for each block of scores, the highest
    ties: Ints  # and how many reach it
