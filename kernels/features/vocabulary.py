"""A bounded set of slots for keys that never stop coming, and what each feature is usually like.

Once `OPEN` slots are in use, a category must come twice to get one, so that ids which never return
take none. When all are in use, a key takes the slot of one that has become rare.
"""

import math

from dynucb.kernels.features.keys import is_number
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, view
from dynucb.kernels.jit.structs import Struct

CAPACITY = 2**14  # slots. Also the number of chains, and of keys that wait for a second sight
OPEN = 2**10
SAMPLE = 64  # values that are kept of each number
MEMORY = 8192.0  # When so many rows have been counted, all counts are halved.
SEARCHED, RARE = 8, 2.0  # A new key looks at so many slots, for one with a count below this.
ENTRY = 8  # words in a `Feature`


class Feature(Struct):
    key: float
    count: float  # rows that had it, faded
    mean: float  # of a number
    variance: float
    n_seen: float  # values that were offered to its sample
    relevance: float  # for the model's use. It is 0 in a slot that has just been given out
    following: int  # 1 + the next slot in its chain, or 0


class Vocabulary(Struct):
    features: Floats  # a `Feature` for each slot
    samples: Floats  # `SAMPLE` for each slot
    chains: Ints  # 1 + the first slot of each, or 0
    waiting: Floats  # keys that have been seen once
    size: int  # slots in use
    hand: int  # where the next search for a rare one begins
    rows: float  # faded like the counts


@inline
def feature_at(vocabulary: Vocabulary, slot: int) -> Feature:
    return view(Feature, vocabulary.features + ENTRY * slot)


@inline
def chain_of(key: float) -> int:
    return (int(key) >> 20) & (CAPACITY - 1)


@inline
def find(vocabulary: Vocabulary, key: float) -> int:
    """The slot of a key, or -1."""
    slot = vocabulary.chains[chain_of(key)] - 1
    while slot >= 0 and feature_at(vocabulary, slot).key != key:
        slot = feature_at(vocabulary, slot).following - 1
    return slot


@inline
def chain(vocabulary: Vocabulary, slot: int) -> None:
    feature = feature_at(vocabulary, slot)
    feature.following = vocabulary.chains[chain_of(feature.key)]
    vocabulary.chains[chain_of(feature.key)] = slot + 1


@inline
def unchain(vocabulary: Vocabulary, slot: int) -> None:
    feature = feature_at(vocabulary, slot)
    before = vocabulary.chains[chain_of(feature.key)] - 1
    if before == slot:
        vocabulary.chains[chain_of(feature.key)] = feature.following
        return
    while feature_at(vocabulary, before).following != slot + 1:
        before = feature_at(vocabulary, before).following - 1
    feature_at(vocabulary, before).following = feature.following


@inline
def free_slot(vocabulary: Vocabulary) -> int:
    """One that is unused, or else that of a rare feature, or else -1."""
    if vocabulary.size < CAPACITY:
        vocabulary.size += 1
        return vocabulary.size - 1
    for _ in range(SEARCHED):
        slot, vocabulary.hand = vocabulary.hand, (vocabulary.hand + 1) % CAPACITY
        if feature_at(vocabulary, slot).count < RARE:
            unchain(vocabulary, slot)
            return slot
    return -1


@inline
def give_slot(vocabulary: Vocabulary, key: float) -> int:
    """To a key that has none. It is -1 if there is no room."""
    slot = free_slot(vocabulary)
    if slot >= 0:
        for i in range(ENTRY):
            vocabulary.features[ENTRY * slot + i] = 0.0
        feature_at(vocabulary, slot).key = key
        chain(vocabulary, slot)
    return slot


@inline
def admit(vocabulary: Vocabulary, key: float) -> int:
    if vocabulary.size >= OPEN and not is_number(key) and vocabulary.waiting[chain_of(key)] != key:
        vocabulary.waiting[chain_of(key)] = key
        return -1
    return give_slot(vocabulary, key)


@inline
def add_value(vocabulary: Vocabulary, slot: int, value: float) -> None:
    """Its sample takes every value at first, and then one in 17, in place of the oldest."""
    feature = feature_at(vocabulary, slot)
    step, surprise = 1.0 / feature.count, value - feature.mean
    feature.mean += step * surprise
    feature.variance = (1.0 - step) * (feature.variance + step * surprise * surprise)
    seen = int(feature.n_seen)
    if seen < SAMPLE:
        vocabulary.samples[SAMPLE * slot + seen] = value
    elif seen % 17 == 0:
        vocabulary.samples[SAMPLE * slot + seen // 17 % SAMPLE] = value
    feature.n_seen += 1.0


@routine
def observe(vocabulary: Vocabulary, pairs: Floats, count: int) -> None:
    """Count a row of so many features, and admit its new keys."""
    if vocabulary.rows >= MEMORY:
        vocabulary.rows *= 0.5
        for slot in range(vocabulary.size):
            feature_at(vocabulary, slot).count *= 0.5
    vocabulary.rows += 1.0
    for i in range(count):
        key = pairs[2 * i]
        slot = find(vocabulary, key)
        slot = admit(vocabulary, key) if slot < 0 else slot
        if slot >= 0:
            feature_at(vocabulary, slot).count += 1.0
            if is_number(key):
                add_value(vocabulary, slot, pairs[2 * i + 1])


@inline
def z_score(feature: Feature, value: float, limit: float) -> float:
    """A number in deviations from its mean, within ±limit. One that never varied gives 0."""
    if not feature.variance > 0.0:
        return 0.0
    return min(max((value - feature.mean) / math.sqrt(feature.variance), -limit), limit)


@entry
def chain_all(vocabulary: Vocabulary) -> None:
    """Make the chains, which must be empty, from the features' keys."""
    for slot in range(vocabulary.size):
        chain(vocabulary, slot)
