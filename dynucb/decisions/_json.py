"""The JSON form of decisions. Later releases must go on reading it."""

import json
import math
from typing import Any

import numpy as np

from dynucb.engine import RECORD_HEADER, Choices
from dynucb.validation import Id, as_floats, as_id, check_values, real_number, whole_number

VERSION = 1


def encode(serial: str, contents: Choices) -> str:
    """A decision is one object. The others hold theirs in a list, `choices`."""
    kind, users, arms, records, columns = contents
    choices = list(map(_encode_choice, users, arms, records.tolist()))
    message: dict[str, Any] = {"v": VERSION, "kind": kind, "id": serial}
    message |= choices[0] if kind == "Decision" else {"choices": choices}
    if kind == "Slate" and not choices:
        message["user"] = users[0]
    if columns:
        message["columns"] = columns
    return json.dumps(message, separators=(",", ":"))


def _encode_choice(user: Id | None, arm: Id, record: list[float]) -> dict[str, Any]:
    index, propensity, draw, epsilon, chance, removals, *features = record
    choice: dict[str, Any] = {"user": user, "arm": arm, "index": int(index), "x": features}
    choice["propensity"] = None if math.isnan(propensity) else propensity
    if draw >= 0:
        choice["draw"] = [int(draw), epsilon, chance]
    if removals:
        choice["removals"] = int(removals)
    return choice


def decode(kind: str, text: str | bytes) -> tuple[str, Choices]:
    """The id and the choices, which have been checked and are safe to hand to a kernel."""
    try:
        return _decode(kind, json.loads(text))
    except KeyError as error:
        raise ValueError(f"this is not the JSON of a {kind}: it has no {error}") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"this is not the JSON of a {kind}: {error}") from None


def _decode(kind: str, message: Any) -> tuple[str, Choices]:
    if not isinstance(message, dict):
        raise ValueError("it is not an object")
    if whole_number("v", message["v"]) > VERSION:
        raise ValueError(f"its format, {message['v']}, is newer than this release. Upgrade dynucb")
    if message["kind"] != kind:
        raise ValueError(f"it holds a {message['kind']}")
    choices = [message] if kind == "Decision" else message["choices"]
    users = [None if c["user"] is None else as_id("user", c["user"]) for c in choices]
    arms = [as_id("arm", choice["arm"]) for choice in choices]
    if kind == "Slate" and not choices and "user" in message:  # Nothing was eligible.
        users = [None if message["user"] is None else as_id("user", message["user"])]
    if kind == "Slate" and len(set(users)) != 1:
        raise ValueError("its slots are not for one user")
    records = np.empty((0, RECORD_HEADER))
    if choices:
        features = as_floats("x", [choice["x"] for choice in choices])
        if features.ndim != 2:
            raise ValueError("x is not a list of numbers")
        check_values("x", features)
        records = np.hstack([[_decode_header(choice) for choice in choices], features])
    columns = tuple(map(str, message["columns"])) if "columns" in message else None
    if choices and columns and not len(columns) == len(set(columns)) == features.shape[1]:
        raise ValueError("its columns do not match its features")
    return str(message["id"]), Choices(kind, users, arms, records, columns)


def _decode_header(choice: dict[str, Any]) -> list[float]:
    propensity, (draw, epsilon, chance) = choice["propensity"], choice.get("draw", (-1, 0, 1))
    return [
        float(whole_number("index", choice["index"], 0, 2**53)),
        math.nan if propensity is None else real_number("propensity", propensity, 0, 1),
        whole_number("draw", draw, -1, 2**53),
        real_number("epsilon", epsilon, 0, 1),
        real_number("chance", chance, 1e-40, 1),
        whole_number("removals", choice.get("removals", 0), 0, 2**53),
    ]
