"""The saved file: an uncompressed .npz of plain arrays, one of which is a JSON header."""

import contextlib
import io
import json
import math
import os
import struct
import tokenize
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dynucb.storage._files import patiently, replace

#: The newest version. A file has the oldest one that can hold all that is in it.
FORMAT = "dynucb"
VERSION = 2  # the newest that can be read. A file carries the oldest that can hold it

#: What reading a zip or an array's header raises when its bytes are wrong.
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    struct.error,
    SyntaxError,
    tokenize.TokenError,
)
_NUMBERS = {"f": np.float64, "i": np.int64, "b": np.bool_}


class InconsistentError(ValueError):
    """A snapshot whose parts cannot all be true."""


@dataclass
class Snapshot:
    """A policy as logical values, free of any memory layout. Its getters check what they return."""

    header: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def get(
        self, name: str, kind: str, *shape: int | None, low: float = -1e200, high: float = 1e200
    ) -> NDArray[Any]:
        """Floats ("f"), ints ("i") or flags ("b") from `low` to `high`. None is any length."""
        array = self.view(name, kind, *shape, low=low, high=high)
        return np.asarray(array, _NUMBERS[kind], order="C")

    def view(
        self, name: str, kind: str, *shape: int | None, low: float = -1e200, high: float = 1e200
    ) -> NDArray[Any]:
        """The same, in the precision that it was saved in."""
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        if array.dtype.kind != kind or not fits:  # Naming a type takes longer than all the checks.
            raise InconsistentError(f"{name} is {array.dtype} of shape {array.shape}")
        in_range = array.size == 0 or (low <= array.min().item() and array.max().item() <= high)
        require(in_range, f"{name} holds a value that is out of range")
        return array


def require(condition: object, fault: str) -> None:
    """Refuse a snapshot unless `condition` holds."""
    if not condition:
        raise InconsistentError(fault)


@contextlib.contextmanager
def blaming(source: str, remedy: str = "Restore it from a backup.") -> Iterator[None]:
    """Put into words whatever goes wrong while a snapshot is taken apart."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} is inconsistent: {fault}. {remedy}") from None


def write(path: str | os.PathLike[str], snapshot: Snapshot) -> None:
    """Replace the file at `path` in one step, so that a crash or a full disk leaves the old one."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        error = IsADirectoryError if target.is_dir() else FileNotFoundError
        raise error(f"cannot save to {path}: it must name a file in a folder that exists")
    text = json.dumps({"format": FORMAT} | snapshot.header)
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)} | snapshot.arrays
    replace(target, lambda file: np.savez(file, **arrays))


def read(path: str | os.PathLike[str]) -> Snapshot:
    """Read a file, allocating no more than its size. The error says what kind of file it is."""
    with patiently(lambda: Path(path).open("rb")) as file:
        start, size = file.read(40), os.fstat(file.fileno()).st_size
        foreign = ValueError(f"{path} is not a policy that dynucb saved")
        if not start:
            raise ValueError(f"{path} is empty. Restore it from a backup.")
        if not b"PK\x03\x04".startswith(start[:4]):
            raise foreign
        try:
            with zipfile.ZipFile(file) as archive:
                is_ours = start.endswith(b"header.npy") or "header.npy" in archive.namelist()
                arrays = _read_arrays(archive, size) if is_ours else {}
        except _DAMAGE as error:
            fault = "damaged" if zipfile.is_zipfile(file) else "damaged: it has been cut short"
            raise ValueError(f"{path} is {fault} ({error}). Restore it from a backup.") from None
    try:
        header = json.loads(arrays.pop("header").tobytes())
    except (KeyError, ValueError, RecursionError):
        raise foreign from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise foreign
    return Snapshot(header, arrays)


def _read_header(data: bytes) -> tuple[int, tuple[int, ...], bool, np.dtype[Any]]:
    """Where an array's values start, their shape, whether in Fortran order, and their type."""
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    return stream.tell(), shape, is_fortran, dtype


def _read_arrays(archive: zipfile.ZipFile, size: int) -> dict[str, NDArray[Any]]:
    members = archive.infolist()
    require(all(m.compress_type == zipfile.ZIP_STORED for m in members), "it is compressed")
    claimed = sum(max(member.file_size, member.compress_size) for member in members)
    require(claimed <= size, "it claims more bytes than it has")
    arrays = {}
    for member in members:
        data = archive.read(member)  # This checks the CRC, before anything is believed.
        try:
            start, shape, is_fortran, dtype = _read_header(data)
        except SystemError:  # Some releases of Python 3.11 fail if two threads parse at once.
            start, shape, is_fortran, dtype = _read_header(data)
        fits = math.prod(shape) * dtype.itemsize == len(data) - start
        require(fits and not dtype.hasobject, f"{member.filename} is not the size that it claims")
        array = np.frombuffer(data, dtype, offset=start)
        arrays[member.filename.removesuffix(".npy")] = array.reshape(
            shape, order="F" if is_fortran else "C"
        )
    return arrays
