"""A struct with arrays inside it, in memory that costs nothing until it is used."""

from functools import cached_property
from itertools import accumulate, count
from typing import Any

import numpy as np

from dynucb.engine._kernels import whole_vectors
from dynucb.engine._memory import address_of, lazy_zeros
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.jit.simd import LANES

_numbers = count()  # Unlike other iterators, it is safe in threads.


class Layout:
    """A struct, and behind it so many floats for each of its `Inside` fields."""

    def __init__(self, kind: Any, singles: tuple[str, ...] = (), **sizes: int) -> None:
        *starts, self.size = accumulate(map(whole_vectors, [len(kind._fields_), *sizes.values()]))
        places = dict(zip(sizes, starts, strict=True))
        self.kind, self.singles = kind, singles
        self.spans = {name: slice(start, start + sizes[name]) for name, start in places.items()}
        self.header = np.frombuffer(kind(**{name: WORD * start for name, start in places.items()}))


class Block:
    def __init__(self, layout: Layout) -> None:
        # Blocks start at different places in a page, or they would compete for a few cache sets.
        self._layout, shift = layout, LANES * (11 * next(_numbers) % 64)
        self._memory = memory = lazy_zeros(shift + layout.size)[shift:]
        memory[: len(layout.header)] = layout.header
        self.struct, self.address = layout.kind.from_buffer(memory.data), address_of(memory)

    def part(self, name: str) -> Any:
        floats = self._memory[self._layout.spans[name]]
        return floats.view(np.float32) if name in self._layout.singles else floats

    @cached_property
    def parts(self) -> dict[str, Any]:
        return {name: self.part(name) for name in self._layout.spans}
