"""PyInstaller looks for a file of this name."""

from dynucb.engine._pyinstaller import hook  # noqa: F401
