"""What a slot of a recommender's slate keeps, and how it is learned.

Its record holds all that `update` needs, in any process:

    [ header | the item's features | the context's pairs | basis, position, number of pairs ]
"""

from dynucb.kernels.catalog.compact import write_features
from dynucb.kernels.drivers.checking import NO_ROOM
from dynucb.kernels.drivers.learning import learn_row
from dynucb.kernels.effects.contexts import has_room_for
from dynucb.kernels.effects.positions import attention_at
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.features.keys import MARK
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.loads import copy_floats, within
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.models.recommender import Recommending, set_context
from dynucb.kernels.state.policy import has_room

BASIS, POSITION, N_PAIRS, TRAILER = range(4)
LAST_POSITION = 2.0**31


class SlateRows(Struct):
    """Rows to learn."""

    done: int
    size: int
    users: Ints
    items: Ints  # -1 for one that has been removed
    features: Floats  # a row for each, or null for the items' own
    rewards: Floats
    weights: Floats  # all positive
    positions: Ints
    pairs: Floats
    spans: Ints  # where each row's pairs start, and how many it has


@inline
def record_size(policy: Recommending, n_pairs: int) -> int:
    return RECORD_HEADER + policy.dim + 2 * n_pairs + TRAILER


@routine
def complete_records(policy: Recommending, records: Floats, k: int) -> None:
    """Spread out k records that end with their features, and add the rest to each."""
    short, context = RECORD_HEADER + policy.dim, 2 * policy.n_pairs
    for position in range(k - 1, -1, -1):
        record = records + position * (short + context + TRAILER)
        for j in range(short - 1 if position else -1, -1, -1):
            record[j] = records[position * short + j]
        copy_floats(record + short, policy.pairs, context)
        trailer = record + (short + context)
        trailer[BASIS], trailer[POSITION], trailer[N_PAIRS] = policy.basis, position, policy.n_pairs


@entry
def complete(policy: Recommending, pairs: Floats, count: int, records: Floats, k: int) -> None:
    """`complete_records` for a choice in this context that another driver has made."""
    set_context(policy, pairs, count)
    complete_records(policy, records, k)


@inline
def count_pairs(policy: Recommending, record: Floats, size: int) -> int:
    """Those in a record of so many floats, or -1 unless it is sound and of the present basis."""
    pairs, trailer = record + (RECORD_HEADER + policy.dim), record + (size - TRAILER)
    floats = size - record_size(policy, 0)
    if floats < 0 or floats & 1 or trailer[BASIS] != policy.basis or 2 * trailer[N_PAIRS] != floats:
        return -1
    is_sound = 0.0 <= trailer[POSITION] <= LAST_POSITION and within(pairs, floats, policy.ceiling)
    for j in range(0, floats, 2):
        is_sound = is_sound and 1.0 <= pairs[j] < MARK
    is_sound = is_sound and within(record + RECORD_HEADER, policy.dim, policy.limit)
    return floats >> 1 if is_sound else -1


@routine
def learn_visit(
    policy: Recommending, user: int, x: Floats, reward: float, weight: float, position: int
) -> None:
    """Learn a row of `policy.item`, unless nobody looks at its position. There must be room."""
    if weight * attention_at(policy.positions, position) > 0.0:
        policy.position = position
        learn_row(policy, user, x, reward, weight)


@entry
def learn(policy: Recommending, rows: SlateRows) -> int:
    """Learn the rows from `rows.done` on, and count it up, so that Python can add memory."""
    for i in range(rows.done, rows.size):
        if not (has_room(policy, 1) and has_room_for(policy.contexts, rows.spans[2 * i + 1])):
            return NO_ROOM
        policy.item, x = rows.items[i], policy.x
        if rows.features:
            x = rows.features + i * policy.dim
        else:
            write_features(policy.catalog, policy.item, x)
        set_context(policy, rows.pairs + 2 * rows.spans[2 * i], rows.spans[2 * i + 1])
        learn_visit(policy, rows.users[i], x, rows.rewards[i], rows.weights[i], rows.positions[i])
        rows.done = i + 1
    return 0
