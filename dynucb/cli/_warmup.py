"""`dynucb warmup`: compile every kernel into the cache, as when building an image."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

import numba

from dynucb.cli._info import describe_target
from dynucb.cli._terminal import notice, printable
from dynucb.engine import compile_all, folders, survey_cache, thread_count, write_fault

_MANY = 50  # kernels, for which a second process pays
_HELPER = "from dynucb.engine import compile_all; compile_all(backward=True)"


def warmup() -> None:
    if numba.config.DISABLE_JIT:
        raise ValueError("nothing can be compiled under NUMBA_DISABLE_JIT. Unset it.")
    before = survey_cache()
    if not before.filled:
        _check_folders()
        notice(f"Compiling {before.kernels - before.cached} kernels, in about half a minute.")

    with _helper() if before.kernels - before.cached >= _MANY else contextlib.nullcontext():
        compile_all()
    cache, target = survey_cache(), describe_target()
    if not cache.filled:
        raise OSError(
            f"only {cache.cached} of {cache.kernels} kernels could be saved in {cache.folder}. "
            "Check that its disk has room, or set NUMBA_CACHE_DIR to another folder."
        )
    print(printable(f"{cache.kernels} kernels for {target['processor']} are in {cache.folder}"))
    if cache.is_users_own:
        notice("Only this user will find them there. For all users, set NUMBA_CACHE_DIR.")
    if not target["pinned"]:
        notice(
            "Another model of processor will compile them again. For one cache that serves many, "
            "set both NUMBA_CPU_NAME and NUMBA_CPU_FEATURES, here and at run time."
        )


@contextlib.contextmanager
def _helper() -> Iterator[None]:
    """Have a second process compile from the other end. Whatever it fails to do, this one does."""
    command = [sys.executable, "-P", "-c", _HELPER]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with contextlib.ExitStack() as stack:
        if thread_count(-1) > 1 and not getattr(sys, "frozen", False):
            with contextlib.suppress(OSError):
                helper = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
                stack.callback(stack.enter_context(helper).terminate)
        yield


def _check_folders() -> None:
    """Refuse before the long part. A folder that was named is not passed over for another."""
    allowed = folders()[:1] if numba.config.CACHE_DIR else folders()
    faults = {folder: write_fault(folder) for folder in allowed}
    if all(faults.values()):
        places = " or ".join(f"{folder} ({fault})" for folder, fault in faults.items())
        raise OSError(
            f"cannot write the kernel cache to {places}. Set NUMBA_CACHE_DIR to a writable folder."
        )
