import os

from llvmlite import binding

from dynucb.kernels.linalg.tiles import HAS_WIDE_TILES


def test_tiles_follow_the_target_of_the_compiler_and_not_the_host():
    if os.environ.get("NUMBA_CPU_NAME") == "haswell":
        assert not HAS_WIDE_TILES
    else:
        assert binding.get_host_cpu_features().get("avx512f", False) == HAS_WIDE_TILES
