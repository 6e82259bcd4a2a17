"""Saved files, and the snapshots that they hold."""
