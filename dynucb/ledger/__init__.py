"""A policy that serves from a folder. `Ledger` is exported by `dynucb`."""

from dynucb.ledger._ledger import Ledger
