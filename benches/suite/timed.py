"""How a time is sampled."""

import dynucb

# asv forks this process for each benchmark. Starting Numba here saves each of them doing so.
# A fork loses threads, so this call must be too small to start any.
dynucb.LinUCB(1).learn([[1.0]], [1.0])


class Timed:
    """One call to load the kernels, then 3 to 10 samples in 0.2 s. `setup` runs before each."""

    number, rounds, warmup_time = 1, 1, 1e-6
    repeat = 3, 10, 0.2
