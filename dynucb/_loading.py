"""Open any file that dynucb saved."""

import os
from collections import deque
from typing import Any, Literal

from dynucb.logs import restore_encoded
from dynucb.notices import warn
from dynucb.policies import engine_of, restore
from dynucb.storage import read
from dynucb.validation import optional_seed

#: For the latest unseeded policies that explore: the random state as loaded, and the live one.
_resumed: deque[tuple[int, Any]] = deque(maxlen=100)


def load(path: str | os.PathLike[str], *, seed: int | Literal["random"] | None = None) -> Any:
    """Read a policy that `save` wrote. It makes the decisions that the original would have made.

    The file holds no pickle, so loading runs no code. A damaged one is refused with a `ValueError`.

    Parameters
    ----------
    path : str or path
    seed : int or "random", optional
        Gives a replica random draws of its own. Without it, every load of one file repeats the
        same draws. If the policy explores and has no seed, it warns once that has happened.

    Returns
    -------
    The policy that was saved: a `Bandit`, a `Recommender`, a `Policy` or an `EncodedPolicy`.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> LinUCB(1).learn([[1.0]], [1.0]).save("policy.npz")
    >>> load("policy.npz").n_updates
    1
    """
    if isinstance(seed, str) and seed != "random":
        raise TypeError(f'seed must be a whole number or "random", but it is {seed!r:.80}')
    number, snapshot = None if isinstance(seed, str) else optional_seed(seed), read(path)
    if snapshot.header.get("policy") == "ShardedPolicy":
        raise ValueError(f"{path} is the index of shards. Open its folder with ShardedPolicy.load.")
    encoded = restore_encoded(snapshot, str(path))
    policy = encoded.policy if encoded else restore(snapshot, str(path))
    engine = engine_of(policy)
    if seed is not None:
        engine.reseed(number)
    elif policy.seed is None and policy.explore is not None:
        start = engine.random_state
        if any(first == start != live.state for first, live in tuple(_resumed)):
            warn(
                f"{path} has been loaded and drawn from before. This copy will repeat those random "
                "draws, so its propensities will not hold. For draws of its own, call "
                'load(path, seed="random").'
            )
        _resumed.append((start, engine.state.random))
    return encoded or policy
