"""A change to a policy as an event, which every process can apply. It holds data, and no code."""

import inspect
import io
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dynucb.explorers import Explorer, export_explorer, restore_explorer, rule_of
from dynucb.features import as_row, as_rows
from dynucb.journal._json import from_json, to_json
from dynucb.policies import Bandit, Recommender, engine_of, fixed_changes
from dynucb.validation import as_id, as_ids, read_pairs, refuse_masked

#: The methods of a policy that go through its ledger, and what each is called in a report.
SHARED = {
    "add_arm": "Added the arm {arm}.",
    "remove_arm": "Removed the arm {arm}.",
    "add_items": "",
    "remove_items": "",
    "add_friends": "",
    "set_params": "Changed the settings: {names}.",
    "decay": "Let all evidence fade by a factor of {factor}.",
    "erase_rows": "Erased the rows that the bandit had kept.",
    "recluster": "",
    "converge": "",
}
MAX_BYTES = 500_000_000  # of one change. SQLite's limit is twice that.


class Change(NamedTuple):
    text: str  # JSON: the method and its arguments
    data: bytes | None = None  # an array of embeddings, as NumPy saves it

    def apply(self, policy: Any) -> tuple[Any, str]:
        """Return the method's result, and a note for the report or nothing."""
        method, arguments = from_json(self.text)
        if method == "forget":
            _forget(policy, **arguments)
            return None, ""
        names = ", ".join(arguments)
        if self.data:
            arguments["features"] = np.load(io.BytesIO(self.data), allow_pickle=False)
        arguments |= {k: dict(v) for k in ("floors", "caps") if (v := arguments.get(k)) is not None}
        if "explore" in arguments:
            arguments["explore"] = restore_explorer(arguments["explore"])
        result = getattr(policy, method)(**arguments)
        return result, SHARED[method].format_map(arguments | {"names": names})

    @property
    def erased(self) -> list[int] | None:
        """The numbers of the decisions that it erases, if it is an erasure."""
        is_erasure = self.text.startswith('["forget"')
        return from_json(self.text)[1]["decisions"] if is_erasure else None


def erasure(user: Any, decisions: list[int], has_expired: bool) -> Change:
    """If some of the log `has_expired`, she may have had other decisions."""
    arguments = {"user": user, "decisions": decisions, "has_expired": has_expired}
    return Change(to_json(["forget", arguments]))


def _forget(policy: Any, user: Any, decisions: list[int], has_expired: bool) -> None:
    """A policy that keeps nothing by user has only sums over all of them."""
    if isinstance(policy, Bandit):
        if decisions or has_expired:
            policy.erase_rows()
    elif isinstance(policy, Recommender) or engine_of(policy).per == "user":
        policy.forget(user)


def change_of(policy: Any, method: str, positional: Any, keywords: dict[str, Any]) -> Change:
    if not hasattr(type(policy), method):
        raise TypeError(f"a {type(policy).__name__} has no method {method}")
    signature = inspect.signature(getattr(type(policy), method))
    try:
        _, *named = signature.bind(policy, *positional, **keywords).arguments.items()
    except TypeError as error:
        raise TypeError(f"{method}: {error}") from None
    arguments, data = dict[str, Any](), None
    for name, value in named:
        is_keywords = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        arguments |= value if is_keywords else {name: value}
    if method == "set_params":
        _refuse_fixed(policy, arguments)
    if isinstance(table := arguments.get("features"), np.ndarray) and table.dtype.kind in "biuf":
        refuse_masked("features", arguments.pop("features"))
        np.save(stream := io.BytesIO(), np.asarray(table), allow_pickle=False)
        data = stream.getvalue()
    for name, value in arguments.items():
        if value is not None and name in _READERS:
            arguments[name] = _READERS[name](name, value)
    text = to_json([method, arguments])
    if len(text) + len(data or b"") > MAX_BYTES:
        raise ValueError(
            f"this change takes over {MAX_BYTES // 10**6} MB, which is the limit. Make it in "
            "parts, or in the function that makes the policy."
        )
    return Change(text, data)


def _refuse_fixed(policy: Any, settings: dict[str, Any]) -> None:
    """These make a new model, which without a seed would start differently in each process."""
    changed = fixed_changes(type(policy).__name__, policy.get_params(), settings, 0)
    if fixed := [name for name in changed if name not in ("floors", "caps")]:
        raise ValueError(
            f"{fixed[0]} cannot change in a ledger. Make a new policy, and save it in the folder "
            "as policy.npz while no process has that open."
        )


def _descriptions(name: str, features: Any) -> list[Any]:
    return [as_row(f"{name}[{i}]", row) for i, row in enumerate(as_rows(name, features))]


def _shares(name: str, shares: Any) -> list[Any]:
    if not isinstance(shares, Mapping):
        raise TypeError(f"{name} must be a dict from arms to shares, but it is {shares!r:.80}")
    return [[as_id(f"an arm of {name}", arm), share] for arm, share in shares.items()]


def _explorer(name: str, explore: Any) -> Any:
    if isinstance(saved := export_explorer(rule_of(explore)), Explorer):
        raise TypeError(f"a ledger holds no code, so it cannot hold a {type(saved).__name__}")
    return saved


_READERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(["arm", "like"], as_id),
    **dict.fromkeys(["arms", "ids"], as_ids),
    **dict.fromkeys(["floors", "caps"], _shares),
    **dict.fromkeys(["pairs", "friends"], lambda name, v: read_pairs(name, v).as_ids().tolist()),
    "features": _descriptions,
    "explore": _explorer,
}
