"""Saved files, and the snapshots that they hold."""

from dynucb.storage._archive import VERSION, Snapshot, blaming, read, require, write
from dynucb.storage._files import patiently, probe, sync
