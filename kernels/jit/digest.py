"""A digest of all the kernels' modules, whether they are in a folder, a zip or a frozen program."""

import contextlib
import hashlib
import marshal
import pkgutil
from importlib.util import find_spec
from typing import Any

from dynucb import kernels


def _contents(module: pkgutil.ModuleInfo) -> bytes:
    """Its source, or its bytecode where that is all that was shipped."""
    path = "/".join(module.name.split(".")[2:] + ["__init__"] * module.ispkg)
    with contextlib.suppress(OSError):
        if (source := pkgutil.get_data(kernels.__name__, f"{path}.py")) is not None:
            return source
    spec: Any = find_spec(module.name)
    # Later versions of the format depend on reference counts.
    return marshal.dumps(spec.loader.get_code(module.name), 2)


_found = pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}.")
#: It is empty under an importer that cannot list its modules. Then nothing may be cached.
MODULES = sorted(_found, key=lambda module: module.name)

#: It is taken on import, since an upgrade may replace the files under a process that is running.
#: That process would then cache its old kernels under the digest of the new ones.
DIGEST = hashlib.sha256(b"".join(map(_contents, MODULES))).digest()
