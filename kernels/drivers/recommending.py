"""Fill slates from a catalogue: from a few of its items, or from all by a scan."""

import math

from dynucb.kernels.catalog.compact import (
    SQUARES,
    are_alike,
    gather_features,
    has_bit,
    refresh_effects,
    set_bit,
    single_at,
    write_features,
)
from dynucb.kernels.catalog.heap import clear_heap, replace_least
from dynucb.kernels.catalog.lanes import BLOCK, filled, reaching
from dynucb.kernels.catalog.scan import Query, bound_block, bound_needed, scan_blocks, write_query
from dynucb.kernels.drivers.checking import NO_ROOM, NOT_FINITE, score_and_check
from dynucb.kernels.drivers.serving import point_at, score_range
from dynucb.kernels.drivers.slate_records import complete_records
from dynucb.kernels.explore.choose import choose, write_header
from dynucb.kernels.explore.epsilon import (
    any_left,
    draw_rate,
    epsilon_propensity,
    observe,
    open_decision,
)
from dynucb.kernels.explore.leaders import leaders, nth_leader, strike_out, survey
from dynucb.kernels.explore.state import INDEX, PYTHON, RECORD_HEADER, SQUARE, THOMPSON
from dynucb.kernels.jit.compiling import brief_entry, entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, ShortInts, view
from dynucb.kernels.jit.simd import count_bits, lowest_bit
from dynucb.kernels.models.recommender import (
    Recommending,
    bonus_of,
    find_visit_taste,
    score_exactly,
    set_context,
)
from dynucb.kernels.state.random import below, uniform

UNKNOWN, REPEATED = -5, -6  # why ids were refused
FEW = 1024  # candidates, which are scored without a scan
#: Thompson, SquareCB and explorers in Python choose among so many items, or so many for each slot.
SHORTLIST, SHORTLIST_SLOTS = 100, 4
CACHED = 1024  # scores, for items with the same features as one before


class Search(Query):
    """One slate. From a few items, it needs only the user, the pairs, k and the records."""

    user: int
    pairs: Floats
    n_pairs: int
    allowed: Ints  # a mask, or null for all
    excluded: Ints  # slots, of which the negative ones count for nothing
    n_excluded: int
    places: int  # how many of the best the explorer chooses from, at least k
    k: int  # slots to fill, or 0 to stop at the shortlist
    heap: Floats  # room for `places`
    memo: Ints  # room for `CACHED`
    records: Floats


@inline
def places_for(policy: Recommending, k: int) -> int:
    """How many of the best items the explorer chooses k from."""
    is_shortlisted = policy.explorer.kind in (SQUARE, THOMPSON, PYTHON)
    return max(SHORTLIST, SHORTLIST_SLOTS * k) if is_shortlisted else k


@entry
def use_context(policy: Recommending, pairs: Floats, count: int) -> None:
    """Make this the context that `score` and `sample` go by."""
    set_context(policy, pairs, count)


@inline
def check_slots(present: Ints, slots: Ints, count: int, seen: Ints) -> int:
    """Refuse an unknown item or a repeated one. The mask `seen` is all zeros, and is left so."""
    status, done = 0, 0
    while done < count and not status:
        if slots[done] < 0 or not has_bit(present, slots[done]):
            status = UNKNOWN
        elif has_bit(seen, slots[done]):
            status = REPEATED
        else:
            set_bit(seen, slots[done], True)
            done += 1
    for i in range(done):
        seen[slots[i] >> 6] = 0
    return status


@routine
def rank_few(policy: Recommending, search: Search, slots: Ints, count: int) -> int:
    """Write up to k records from at most `FEW` items, by their positions. Return how many."""
    given, catalog, k = policy.round, policy.catalog, min(search.k, count)
    status = check_slots(catalog.present, slots, count, catalog.seen)
    if status:
        return status
    gather_features(catalog, slots, count, given.features)
    set_context(policy, search.pairs, search.n_pairs)
    before, is_scored = policy.random.state, False
    if k == 1:
        point_at(policy, given.features, given.stride, count, search.user, slots)
        is_scored = score_and_check(policy, 1)
    else:
        given.count, given.user, given.arms, given.k = count, search.user, slots, k
        is_scored = score_range(policy, given, 0, count) == 0
    if not (is_scored and choose(policy, search.records, k)):
        policy.random.state = before
        return NOT_FINITE
    complete_records(policy, search.records, k)
    return k


@brief_entry
def rank_among(policy: Recommending, search: Search, slots: Ints, count: int) -> int:
    return rank_few(policy, search, slots, count)


@routine
def open_search(policy: Recommending, search: Search) -> None:
    """Write the query, and the mask of those who are eligible."""
    catalog = policy.catalog
    for block in range(catalog.n_blocks):
        allowed = search.allowed[block] if search.allowed else -1
        search.eligible[block] = catalog.present[block] & allowed
    for i in range(search.n_excluded):
        if search.excluded[i] >= 0:
            set_bit(search.eligible, search.excluded[i], False)
    refresh_effects(catalog, policy.items, policy.noise)
    set_context(policy, search.pairs, search.n_pairs)
    find_visit_taste(policy, search.user)
    write_query(policy, catalog, policy.boosts, bonus_of(policy), search)


@inline
def score_slot(policy: Recommending, search: Search, slot: int, count: int) -> float:
    """The exact score of an item, which may be that of one of the `count` that are listed."""
    catalog, listed, single = policy.catalog, policy.candidates, policy.single
    if not (has_bit(catalog.learned, slot) or has_bit(catalog.novel, slot)):
        key = view(ShortInts, single_at(catalog.blocks, SQUARES, slot))[0] & (CACHED - 1)
        earlier, search.memo[key] = search.memo[key], count
        if 0 <= earlier < count:
            other = listed.named[earlier]
            is_plain = not (has_bit(catalog.learned, other) or has_bit(catalog.novel, other))
            if is_plain and are_alike(catalog, slot, other):
                search.memo[key] = earlier
                return listed.scores[earlier]
    write_features(catalog, slot, single.features)
    single.arms[0] = slot
    score_exactly(policy, single, 0)
    return single.scores[0]


@routine
def score_band(policy: Recommending, search: Search, low: float, count: int) -> int:
    """Score the eligible whose bound is at least `low`, as far as they may take a place.

    Move them from the mask to the `count` that `policy.candidates` lists, and return its length.
    """
    catalog, listed, heap = policy.catalog, policy.candidates, search.heap
    needed = max(low, bound_needed(search, heap[0]))
    for block in range(catalog.n_blocks):
        if search.highs[block] >= needed and search.eligible[block]:
            bounds = bound_block(catalog, policy.items, search, block)
            left = search.eligible[block]
            while left := left & reaching(bounds, filled(needed)):
                if count == listed.capacity:
                    return NO_ROOM
                slot, left = BLOCK * block + lowest_bit(left), left & (left - 1)
                listed.scores[count] = score = score_slot(policy, search, slot, count)
                if not math.isfinite(score):
                    return NOT_FINITE
                listed.named[count], count = slot, count + 1
                set_bit(search.eligible, slot, False)
                if score > heap[0]:
                    replace_least(heap, search.places, score)
                    needed = max(low, bound_needed(search, heap[0]))
    return count


@inline
def list_best(policy: Recommending, search: Search) -> int:
    """List all who reach the last place in `policy.candidates`, and return their number.

    Those with the highest bounds go first, since their scores rule most others out.
    """
    listed, heap, places = policy.candidates, search.heap, search.places
    clear_heap(heap, places)
    for block in range(policy.catalog.n_blocks):
        if search.highs[block] > heap[0]:
            replace_least(heap, places, search.highs[block])
    border = heap[0]
    clear_heap(heap, places)
    count = firsts = score_band(policy, search, border, 0)
    if count >= 0 and border > -math.inf:
        count = score_band(policy, search, -math.inf, count)
    if count < 0:
        return count

    # Merge the two runs by slot, so that no draw depends on how the bounds were rounded.
    slots, scores, kept, i, j = view(Ints, listed.widths), listed.means, 0, 0, firsts
    for _ in range(count):
        is_first = j == count or (i < firsts and listed.named[i] < listed.named[j])
        taken, i, j = i if is_first else j, i + is_first, j + 1 - is_first
        if listed.scores[taken] >= heap[0]:
            slots[kept], scores[kept], kept = listed.named[taken], listed.scores[taken], kept + 1
        else:
            set_bit(search.eligible, listed.named[taken], True)
    for i in range(kept):
        listed.named[i], listed.scores[i] = slots[i], scores[i]
    return kept


@inline
def take_any(mask: Ints, n: int) -> int:
    """Clear the bit that has n others before it, and return its slot."""
    block = 0
    while n >= count_bits(mask[block]):
        n, block = n - count_bits(mask[block]), block + 1
    left = mask[block]
    for _ in range(n):
        left &= left - 1
    set_bit(mask, BLOCK * block + lowest_bit(left), False)
    return BLOCK * block + lowest_bit(left)


@inline
def fill_from_all(policy: Recommending, search: Search, k: int) -> None:
    """`fill_slate` for the epsilon kinds. They may also pick the eligible who are not listed."""
    explorer, listed, random, unlisted = policy.explorer, policy.candidates, policy.random, 0
    for block in range(policy.catalog.n_blocks):
        unlisted += count_bits(search.eligible[block])
    survey(listed)
    open_decision(explorer, policy.n_updates)
    draw, total = draw_rate(explorer, random), unlisted + listed.count
    for place in range(k):
        (high, ties), left, greedy_share = leaders(listed), total - place, 0.0
        explores = explorer.epsilons[draw] > 0.0 and uniform(random) < explorer.epsilons[draw]
        drawn = below(random, left) if explores else left
        if drawn < unlisted:
            slot, unlisted = take_any(search.eligible, drawn), unlisted - 1
        else:
            if explores:
                index = any_left(listed, random)
            else:
                index = nth_leader(listed, high, below(random, ties) if ties > 1 else 0)
            slot, greedy_share = listed.named[index], (listed.scores[index] == high) / ties
            strike_out(listed, index)
        propensity = epsilon_propensity(explorer, greedy_share, 1.0 / left)
        observe(explorer, greedy_share, 1.0 / left, propensity)
        start = search.records + place * (RECORD_HEADER + policy.dim)
        write_header(policy, start, slot, propensity, draw)


@routine
def close_search(policy: Recommending, search: Search) -> int:
    """After the scan, write up to k records, whose indices are slots. Return how many.

    With k = 0, return how many items are listed. A refusal draws nothing.
    """
    listed, size = policy.candidates, RECORD_HEADER + policy.dim
    count = list_best(policy, search)
    if count <= 0 or not search.k:
        return count
    listed.count, listed.leader, listed.items = count, -1, listed.in_order
    k, listed.features, listed.stride = min(search.k, count), policy.x, 0
    if policy.explorer.kind == SQUARE:
        choose(policy, search.records, k)
        for i in range(k):
            search.records[i * size + INDEX] = listed.named[int(search.records[i * size + INDEX])]
    else:
        fill_from_all(policy, search, k)
    for i in range(k):
        start = search.records + i * size
        write_features(policy.catalog, int(start[INDEX]), start + RECORD_HEADER)
    complete_records(policy, search.records, k)
    return k


@routine
def search_whole(policy: Recommending, search: Search) -> int:
    """The three steps in one."""
    open_search(policy, search)
    scan_blocks(policy.catalog, policy.items, search, 0, policy.catalog.n_blocks)
    return close_search(policy, search)


@entry
def search_all(policy: Recommending, search: Search) -> int:
    return search_whole(policy, search)


@entry
def begin_search(policy: Recommending, search: Search) -> None:
    """The step before a scan that is shared among threads, or with other users."""
    open_search(policy, search)


@entry
def end_search(policy: Recommending, search: Search) -> int:
    """The step after it."""
    set_context(policy, search.pairs, search.n_pairs)
    find_visit_taste(policy, search.user)
    return close_search(policy, search)
