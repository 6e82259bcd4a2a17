"""Vowpal Wabbit's logs: `cb` and `cb_adf` text, and DSJSON. A reward is the negative of a cost.

An action that has features is known by its tag, or else by those features.
"""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TextIO

from dynucb.logs._batches import Batch, Request, from_records
from dynucb.logs._json import objects_in

#: The columns that play each part. Like all that starts with _ in DSJSON, they are no features.
ROLES = {"arm": "_arm", "reward": "_reward", "propensity": "_propensity", "available": "_arms"}
METADATA = "EventId", "Timestamp"
_MOST_ACTIONS = 100_000

Record = dict[str, Any]


class _Line(NamedTuple):
    row: int
    labels: list[str]
    tag: str
    features: str

    def outcomes(self) -> list[list[str]]:
        return [label.split(":") for label in self.labels if ":" in label]


def read_vowpal_wabbit(name: str, file: TextIO, request: Request, is_json: bool) -> Iterator[Batch]:
    convert: Any = _from_json if is_json else _from_text
    skipped = 0

    def labelled() -> Iterator[tuple[int, Record]]:
        nonlocal skipped
        for row, example in objects_in(name, file) if is_json else _examples(file):
            try:
                record = convert(example, request)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise ValueError(
                    f"row {row} of {name} is no example of a bandit: {error}"
                ) from None
            skipped += record is None
            if record is not None:
                yield row, record

    yield from from_records(name, labelled(), request)
    if skipped:
        request.notes.append(f"{name} has {skipped:,} example(s) without a label to learn from.")


def _examples(file: TextIO) -> Iterator[tuple[int, list[_Line]]]:
    """Each line, or in `cb_adf` each run of lines, which then has no more than one label."""
    lines = (_split(row, text.strip("\ufeff\r\n")) for row, text in enumerate(file, 1))
    head = list(itertools.islice(lines, 10_000))
    labelled = [sum(bool(line.outcomes()) for line in run) for run in _runs(head)]
    is_adf = sum(n > 1 for n in labelled) <= len(labelled) // 2
    is_adf &= len(labelled) < sum(map(bool, head))
    is_adf |= any(line.labels == ["shared"] for line in head if line)
    lines = (line for part in (head, lines) for line in part)
    runs = _runs(lines) if is_adf else ([line] for line in lines if line)
    for run in runs:
        has_shared = not is_adf or run[0].labels == ["shared"]
        yield run[0].row, run if has_shared else [_Line(0, ["shared"], "", ""), *run]


def _runs(lines: Iterable[Any]) -> Iterator[list[_Line]]:
    return (list(run) for is_filled, run in itertools.groupby(lines, bool) if is_filled)


def _split(row: int, text: str) -> _Line | None:
    head, bar, features = text.partition("|")
    words = head.split()
    is_tagged = words and (words[-1].startswith("'") or (bar and not head[-1].isspace()))
    tag = words.pop().removeprefix("'") if is_tagged else ""
    return _Line(row, words, tag, features) if text.strip() else None


def _from_text(lines: list[_Line], request: Request) -> Record | None:
    context, *actions = lines
    outcomes = [(i, parts) for i, line in enumerate(lines) for parts in line.outcomes()]
    if not outcomes:
        return None
    if len(outcomes) > 1 or len(outcomes[0][1]) != 3:
        raise ValueError("it needs one label of the form action:cost:probability")
    ((place, (arm, cost, chance)),) = outcomes
    arms = [label.partition(":")[0] for label in context.labels] if context.labels[1:] else None
    if actions:
        names = (line.tag or " ".join(line.features.split()) for line in actions)
        arms = _arms(names, (_features(line.features) for line in actions), request)
        arm = dict(enumerate(arms, 1))[place]
    return _features(context.features) | _outcome(arm, cost, chance, arms)


def _features(text: str) -> Record:
    """`name:2` is a number, `name=a` and `name:a` a category, and bare words make a list."""
    record: Record = {}
    for part in text.split("|"):
        words = part.split()
        space, _, scale = (words.pop(0) if part[:1].strip() else "").partition(":")
        for word in words:
            name, colon, value = word.partition(":")
            try:
                number = float(value) if colon else None
            except ValueError:
                number = None
            if number is None and not colon:
                name, _, value = word.partition("=")
            key = f"{space}.{name}" if space else name
            if number is not None:
                record[key] = record.get(key, 0.0) + number * float(scale or 1)
            elif not value:
                record.setdefault(space or "words", []).append(word)
            elif (old := record.setdefault(key, value)) is not value:
                record[key] = [*old, value] if isinstance(old, list) else [old, value]
    return record


def _from_json(event: Record, request: Request) -> Record | None:
    if event.get("_skipLearn") or "c" not in event or "_label_cost" not in event:
        return None
    note = "Some events were dropped before logging (pdrop). Those that are left count alike."
    request.notes += [note] * bool(event.get("pdrop") and note not in request.notes)
    actions = event["c"]["_multi"]
    features = [dict(_leaves(action, "")) for action in actions]
    names = (
        str(action.get("_tag") or json.dumps(own, ensure_ascii=False, sort_keys=True))
        for action, own in zip(actions, features, strict=True)
    )
    arms = _arms(names, features, request)
    arm = dict(enumerate(arms))[event["_labelIndex"]]
    outcome = _outcome(arm, event["_label_cost"], event["_label_probability"], arms)
    return dict(_leaves(event["c"], "")) | {key: event.get(key) for key in METADATA} | outcome


def _leaves(node: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if key == "_text":
            yield prefix[:-1] or "words", value.split()
        elif not key.startswith("_"):
            parts = value if isinstance(value, list) else [value]
            if parts and all(isinstance(part, dict) for part in parts):
                yield from (leaf for part in parts for leaf in _leaves(part, f"{prefix}{key}."))
            else:
                yield prefix + key, value


def _arms(names: Iterable[str], features: Iterable[Record], request: Request) -> list[str]:
    """Each copy of an action has a chance of its own, so each is an arm: x, x #2 and so on."""
    arms, counts = [], dict[str, int]()
    for name in names:
        counts[name] = count = counts.get(name, 0) + 1
        arms.append(name if name and count == 1 else f"{name} #{count}".lstrip())
    if not all(map(request.actions.__contains__, arms)):
        request.actions.update(zip(arms, features, strict=True))
    if len(request.actions) > _MOST_ACTIONS:
        raise ValueError(f"{_MOST_ACTIONS:,} different actions are the limit. Give each a tag.")
    return arms


def _outcome(arm: str, cost: Any, chance: Any, arms: list[str] | None) -> Record:
    return dict(zip(ROLES.values(), (arm, 0.0 - float(cost), float(chance), arms), strict=True))
