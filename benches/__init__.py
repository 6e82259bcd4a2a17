"""Benchmarks: `suite` for asv, `guard` to run it, and `targets` for the figures in the docs."""
