"""Policies played on tables of rounds: `simulate` and `compare`."""
