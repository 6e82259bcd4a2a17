"""The pickles of adapters: plain values under a version number, free of any private layout."""

from collections.abc import Collection
from typing import Any

import numpy as np

VERSION = 1


def pack(adapter: object, private: Collection[str], **state: Any) -> dict[str, Any]:
    """`state`, which stands for the `private` attributes, and all the others as they are."""
    attributes = {name: value for name, value in vars(adapter).items() if name not in private}
    return {"version": VERSION, "attributes": attributes} | state


def unpack(adapter: object, state: dict[str, Any]) -> None:
    """Check the version, and give back the attributes that `pack` kept as they were."""
    if state["version"] > VERSION:
        raise ValueError(
            f"this {type(adapter).__name__} was pickled in format version {state['version']}, "
            f"newer than the {VERSION} of this release. Upgrade dynucb."
        )
    vars(adapter).update(state["attributes"])


def resume_random(state: dict[str, Any]) -> np.random.Generator:
    """A generator that goes on from a `bit_generator.state`."""
    bits = np.random.PCG64()
    bits.state = state  # type: ignore[assignment]
    return np.random.Generator(bits)
