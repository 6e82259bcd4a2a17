"""Benchmarks: `suite` for asv, and `targets` for the figures that the docs state."""
