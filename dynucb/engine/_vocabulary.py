"""The memory of `kernels/features/vocabulary.py`."""

import numpy as np

from dynucb.engine._arm_snapshots import are_keys
from dynucb.engine._memory import address_of, lazy_zeros, link
from dynucb.kernels.features import vocabulary
from dynucb.kernels.features.vocabulary import CAPACITY, ENTRY, SAMPLE, Feature
from dynucb.kernels.jit.pointers import WORD
from dynucb.storage import Snapshot, require
from dynucb.validation import LARGEST, FloatArray, real_number, whole_number

_KEY, _COUNT, _MEAN, _SEEN, _SAVED = (
    getattr(Feature, name).offset // WORD
    for name in ("key", "count", "mean", "n_seen", "following")
)


class Vocabulary:
    def __init__(self) -> None:
        self.struct, self._waiting = vocabulary.Vocabulary(), np.zeros(CAPACITY)
        self._features = lazy_zeros(CAPACITY * ENTRY).reshape(CAPACITY, ENTRY)
        self._samples = lazy_zeros(CAPACITY * SAMPLE).reshape(CAPACITY, SAMPLE)
        arrays = {"features": self._features, "samples": self._samples, "waiting": self._waiting}
        link(self.struct, **arrays, chains=np.zeros(CAPACITY, np.int64))

    @property
    def size(self) -> int:
        return self.struct.size

    @property
    def keys(self) -> FloatArray:
        """By slot."""
        return self._features[: self.size, _KEY]

    @property
    def features(self) -> FloatArray:
        """A row for each slot in use. It is no copy."""
        return self._features[: self.size]

    def age(self, rows: float) -> None:
        """Fade the counts as so many rows would, in place of the kernel's own halving."""
        self.features[:, _COUNT] *= 0.5 ** min(2 * rows / vocabulary.MEMORY, 1)
        self.struct.rows = 1.0

    def erase_values(self) -> None:
        """Forget the samples of numbers, and the keys that are waiting for a slot."""
        self._features[: self.size, _SEEN] = self._samples[: self.size] = self._waiting[:] = 0

    def export(self, snapshot: Snapshot) -> None:
        features = self._features[: self.size, :_SAVED].copy()
        places = np.flatnonzero(self._waiting)
        snapshot.header["vocabulary"] = {"hand": self.struct.hand, "rows": self.struct.rows}
        snapshot.arrays |= {
            "vocabulary": features,
            "vocabulary_samples": self._samples[: self.size][features[:, _SEEN] > 0],
            "waiting_places": places,
            "waiting_keys": self._waiting[places],
        }

    def restore(self, snapshot: Snapshot) -> None:
        features, header = snapshot.get("vocabulary", "f", None, _SAVED), snapshot.header
        keys, seen, size = features[:, _KEY], features[:, _SEEN], len(features)
        is_sound = size <= CAPACITY and are_keys(keys) and len(np.unique(keys)) == size
        is_sound = is_sound and not (np.delete(features, _MEAN, 1) < 0).any()
        require(is_sound and (seen == np.floor(seen % 2**53)).all(), "the vocabulary is garbled")
        shape = int((seen > 0).sum()), SAMPLE
        samples = snapshot.get("vocabulary_samples", "f", *shape, low=-LARGEST, high=LARGEST)
        places = snapshot.get("waiting_places", "i", None, low=0, high=CAPACITY - 1)
        self._waiting[places] = snapshot.get("waiting_keys", "f", len(places))
        self._features[:size, :_SAVED], self._samples[np.flatnonzero(seen)] = features, samples
        self.struct.hand = whole_number("hand", header["vocabulary"]["hand"], 0, CAPACITY - 1)
        self.struct.rows = real_number("rows", header["vocabulary"]["rows"], min(size, 1))
        self.struct.size = size
        vocabulary.chain_all(address_of(self.struct))
