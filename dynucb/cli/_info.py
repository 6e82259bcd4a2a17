"""`dynucb info`: versions, the instruction set and the kernel cache."""

import json
import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numba
from llvmlite import binding
from numba.core.registry import cpu_target

from dynucb import Decision, __version__
from dynucb.cli._terminal import printable
from dynucb.engine import has_fast_call, survey_cache

_LIBRARIES = "numpy", "numba", "llvmlite", "scipy", "scikit-learn", "matplotlib", "pyarrow", "ray"
_WIDEST_FIRST = {"+avx512f": "AVX-512", "+avx2": "AVX2", "+avx": "AVX", "+neon": "NEON"}


def info(as_json: bool) -> None:
    versions: dict[str, str | None] = {"dynucb": __version__, "python": platform.python_version()}
    versions |= {name: _version(name) for name in _LIBRARIES}
    target, cache = describe_target(), survey_cache()
    if as_json:
        found = cache._asdict() | {"folder": str(cache.folder), "filled": cache.filled}
        print(json.dumps({"versions": versions, "target": target, "cache": found}, indent=2))
        return
    count = f"{cache.cached} of {cache.kernels} kernels for this version and target"
    lines = {name: number or "not installed" for name, number in versions.items()} | {
        "system": f"{target['system']}, on a {target['host']} processor",
        "target": target["processor"] + ", pinned" * target["pinned"],
        "instructions": target["instructions"],
        "fast call": "yes" if target["fast_call"] else "no: select and update take longer",
        "cache": str(cache.folder),
        "writable": "yes" if cache.writable else "no",
        "size": f"{cache.bytes / 1e6:.1f} MB",
        "filled": f"yes: {count}" if cache.filled else f"no: {count}. Run dynucb warmup.",
    }
    for label, text in lines.items():
        print(f"{label:<14}{printable(text)}")


def describe_target() -> dict[str, Any]:
    """What kernels are compiled for. A pinned target does not depend on the machine."""
    _, processor, features = cpu_target.target_context.codegen().magic_tuple()
    listed = (name for flag, name in _WIDEST_FIRST.items() if flag in features.split(","))
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "host": binding.get_host_cpu_name(),
        "processor": processor,
        "pinned": None not in (numba.config.CPU_NAME, numba.config.CPU_FEATURES),
        "instructions": next(listed, f"those of {processor}"),
        "fast_call": has_fast_call(Decision),
    }


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
