"""Open any file that dynucb saved."""

import os
from typing import Any

from dynucb.logs._encoded import KIND, EncodedPolicy
from dynucb.policies._policy import restore
from dynucb.storage._archive import read
from dynucb.validation._settings import optional_seed


def load(path: str | os.PathLike[str], *, seed: int | None = None) -> Any:
    """Read a policy that `save` wrote. It makes the decisions that the original would have made.

    The file holds no pickle, so loading runs no code. A damaged one is refused with a `ValueError`.

    Parameters
    ----------
    path : str or path
    seed : int, optional
        Gives a replica random draws of its own.

    Returns
    -------
    A `Policy`, or an `EncodedPolicy` if the file came from `fit`.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> LinUCB(1).learn([[1.0]], [1.0]).save("policy.npz")
    >>> load("policy.npz").n_updates
    1
    """
    seed, snapshot = optional_seed(seed), read(path)
    if snapshot.header.get("policy") == "ShardedPolicy":
        raise ValueError(f"{path} is the index of shards. Open its folder with ShardedPolicy.load.")
    is_encoded = snapshot.header.get("policy") == KIND
    encoded = EncodedPolicy._from_snapshot(snapshot, str(path)) if is_encoded else None
    policy = encoded.policy if encoded else restore(snapshot, str(path))
    if seed is not None:
        policy._reseed(seed)
    return encoded or policy
