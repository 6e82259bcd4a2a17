"""The one layer that holds addresses and calls kernels."""
