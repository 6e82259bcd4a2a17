"""The files of a log: paths, URIs, folders and patterns, and the columns that folders name."""

import contextlib
import glob
import io
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from urllib.parse import unquote

from dynucb.logs._arrow import pa, pa_fs
from dynucb.logs._text import PLAIN_INT, option

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
_ENCODINGS = ["utf-8", "utf-16", "cp1252"]  # The first that fits: guesses fail on short files.
_HIDDEN = re.compile(r"/([._]|~\$)")


class File(NamedTuple):
    name: str  # for messages
    filesystem: Any
    path: str
    size: int
    keys: dict[str, Any]  # the columns that its folders name, as in day=3/

    def open(self) -> Any:
        return self.filesystem.open_input_file(self.path)

    @contextlib.contextmanager
    def text(self, encoding: str | None) -> Iterator[TextIO]:
        """The text, which may be compressed. What goes wrong as it is read is put into words."""
        from charset_normalizer import from_bytes

        with self.open() as raw:
            start = raw.read(8)
        if start.startswith(b"\xfd7zXZ"):
            raise ValueError(f"{self.name} is compressed with xz. Unpack it, or use gzip or zstd.")
        packing = next((v for k, v in _COMPRESSIONS.items() if re.match(k, start)), None)
        try:
            if encoding is None:
                with self.filesystem.open_input_stream(self.path, packing) as stream:
                    head = stream.read(2**20).rsplit(b"\n", bool(stream.read(1)))[0]
                fitting = from_bytes(head, cp_isolation=_ENCODINGS, threshold=math.inf)
                names = [match.encoding.replace("_", "-") for match in fitting]
                encoding = min(names, key=_ENCODINGS.index, default="utf-8")
            stream = self.filesystem.open_input_stream(self.path, packing)
            with io.TextIOWrapper(stream, encoding, newline="") as file:
                yield file
        except UnicodeError as error:
            raise ValueError(
                f"{self.name} is not {encoding} text ({getattr(error, 'reason', error)}). Name its "
                f"encoding with {option('encoding')}: Excel writes cp1252, or utf-16."
            ) from None
        except OSError as error:
            raise ValueError(
                f"{self.name} is not a whole {packing or 'text'} file: {error}"
            ) from None


def find_files(log: Any) -> list[File]:
    """In the order given, and then by name. Names that start with _ or . are passed over."""
    is_one = isinstance(log, str | os.PathLike) or not isinstance(log, Iterable)
    files: list[File] = []
    for source in [log] if is_one else (log := list(log)):
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"log must be a folder, a file or a list of them, not {log!r:.80}")
        files += sorted(_files_of(os.fspath(source)), key=_in_natural_order)
    if not files:
        raise ValueError(f"there are no files in {log!r:.200}")
    path, count = Counter(file.path for file in files).most_common(1)[0]
    if count > 1:
        raise ValueError(f"log has {path} more than once, so its rows would count twice")
    for key in {key for file in files for key in file.keys}:
        texts = [file.keys for file in files if file.keys.get(key) is not None]
        if all(re.fullmatch(PLAIN_INT, keys[key]) for keys in texts):
            for keys in texts:
                keys[key] = int(keys[key])
    return files


def _files_of(source: str) -> Iterator[File]:
    if "://" in source:
        try:
            filesystem, root = pa_fs.FileSystem.from_uri(source)
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"{source} cannot be opened: {error}") from None
        roots = {source: root}
    else:
        filesystem, source = pa_fs.LocalFileSystem(), str(Path(source).expanduser())
        names = [source] if Path(source).exists() else glob.glob(source, recursive=True)  # noqa: PTH207
        spelt = set(Path(source).parts)  # What a wildcard finds is passed over as in a folder.
        kept = (
            n for n in names if not any(_HIDDEN.match(f"/{p}") for p in {*Path(n).parts} - spelt)
        )
        roots = {name: Path(name).resolve().as_posix() for name in kept} or {source: source}
    seen = set()
    for name, root in roots.items():
        found = [info := filesystem.get_file_info(root)]
        if info.type == pa_fs.FileType.NotFound:
            raise FileNotFoundError(f"{name} does not exist: there is no file or folder like that")
        if info.type == pa_fs.FileType.Directory:
            found = filesystem.get_file_info(pa_fs.FileSelector(root, recursive=True))
        elif not info.is_file:
            raise ValueError(f"{name} is a pipe or a device. Save the log as a file.")
        for info in found:
            below = info.path[len(root.rstrip("/")) :]
            if info.is_file and not _HIDDEN.search(below) and info.path not in seen:
                seen.add(info.path)
                pairs = re.findall(r"([^/=]+)=([^/]*)/", info.path)
                keys = {
                    k: None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs
                }
                yield File(name + below, filesystem, info.path, info.size, keys)


def _in_natural_order(file: File) -> str:
    """Day 9 comes before day 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path)
