"""The compiled core. It is private, and knows nothing of ids, files or messages.

Kernels trust the addresses that they are given. The checks live above them, in the policies.
"""

if __name__ != "dynucb.kernels":
    # Numba's cache records module names, so a second name would spoil it for the first.
    raise ImportError(f"import this package as dynucb.kernels, not as {__name__}")
