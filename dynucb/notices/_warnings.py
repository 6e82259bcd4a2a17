"""Warnings that point at the user's own line, however deep they are raised."""

import inspect
import warnings


def warn(message: str) -> None:
    """Give a `UserWarning`. Call this before changing anything, since it may be set to raise."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("dynucb."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
