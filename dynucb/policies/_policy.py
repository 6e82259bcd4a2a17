"""The one interface of all policies."""

from typing import Any

from dynucb.policies._batching import Batching
from dynucb.policies._choosing import Choosing
from dynucb.policies._learning import Learning
from dynucb.policies._upkeep import Upkeep
from dynucb.storage._archive import VERSION, Snapshot
from dynucb.validation._settings import whole_number


class Policy(Choosing, Batching, Learning, Upkeep):
    """What all policies can do. Use it in annotations; make one of its subclasses.

    Every method is safe to call from many threads, and one that raises has changed nothing.

    Examples
    --------
    >>> from dynucb import DynUCB
    >>> isinstance(DynUCB(25), Policy)
    True
    """

    def __init__(self) -> None:
        raise TypeError("Policy is only a type. Make an AutoUCB, a LinUCB or another policy.")

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        snapshot = self._snapshot()
        added = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return snapshot.header, snapshot.arrays, added

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any], dict[str, Any]]) -> None:
        header, arrays, added = state
        vars(self).update(vars(restore(Snapshot(header, arrays), "the pickle")) | added)


def restore(snapshot: Snapshot, source: str) -> Policy:
    """The policy of a snapshot from any release so far."""
    version = snapshot.header.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, newer than the {VERSION} of this release. "
            "Upgrade dynucb."
        )
    kinds, name = [Policy], snapshot.header.get("policy")
    for kind in kinds:
        kinds += [
            child for child in kind.__subclasses__() if child.__module__.startswith("dynucb.")
        ]
    matching = [kind for kind in kinds[1:] if kind.__name__ == name]
    if not matching:
        raise ValueError(
            f"{source} holds a {name!r:.80}, which this release lacks. Upgrade dynucb."
        )
    try:
        whole_number("version", version)
        return matching[0]._from_snapshot(snapshot)
    except (KeyError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} is inconsistent: {fault}. Restore it from a backup.") from None
