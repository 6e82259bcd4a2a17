"""A model's kernel file, as its Python file sees it."""

import importlib
from functools import cached_property
from typing import Any, get_type_hints

from dynucb.engine._memory import address_of
from dynucb.kernels.jit.compiling import Entry
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.state.policy import PolicyState


class Kernel:
    """The module of this name in `kernels/models/`, or in another folder of `kernels/`.

    Its constants are attributes, and so are its entries. These take the state, arrays and structs
    themselves, where the compiled function takes their addresses.
    """

    def __init__(self, name: str, folder: str = "models") -> None:
        self.module = importlib.import_module(f"dynucb.kernels.{folder}.{name}")

    @cached_property
    def struct(self) -> type[PolicyState]:
        """The struct that its `score` takes."""
        kind: type[PolicyState] = get_type_hints(self.module.score.function)["policy"]
        return kind

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.module, name)
        if not isinstance(member, Entry):
            return member
        return lambda state, *arguments: member(state.address, *map(_argument, arguments))


def _argument(value: Any) -> Any:
    return value if isinstance(value, int | float) else address_of(value)


def whole_vectors(count: int) -> int:
    """So many floats, made up to whole SIMD vectors."""
    return LANES * panel_count(count)
