"""Values of flags. A fault here is wrong use, and exits with 2."""

import argparse
from pathlib import Path

_FIGURES = ".png", ".pdf", ".svg"


def path(text: str) -> Path:
    return Path(text).expanduser()


def count(text: str, most: int, least: int = 1) -> int:
    if not (text.isdecimal() and least <= int(text) <= most):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
    return int(text)


def delimiter(text: str) -> str:
    """A tab is hard to type in a shell."""
    return "\t" if text.lower() in ("tab", "\\t") else text


def figure(text: str) -> Path:
    if Path(text).suffix.lower() not in _FIGURES:
        raise argparse.ArgumentTypeError(f"{text!r} must end in one of {', '.join(_FIGURES)}")
    return path(text)
