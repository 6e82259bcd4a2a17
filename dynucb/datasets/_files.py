"""Find a data set's files in a folder or a zip, and read them within a size limit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from zipfile import ZipFile

PathLike: TypeAlias = str | os.PathLike[str]

#: The most bytes in one file, zip member or download. The real files are under a tenth of it.
SIZE_LIMIT = 256_000_000


@dataclass(frozen=True)
class Files:
    """The files of one data set: the folder `path`, or else the folder `inside` that zip."""

    path: Path
    inside: PurePosixPath | None = None

    def label(self, name: str) -> str:
        """Say where the file `name` is, for a message."""
        if self.inside is None:
            return str(self.path / name)
        return f"{self.inside / name} in {self.path}"

    def read(self, name: str) -> bytes:
        """Return the whole of the file `name`."""
        if self.inside is None:
            if (file := self.path / name).is_file():
                check_size(self.label(name), file.stat().st_size)
                return file.read_bytes()
        else:
            with _opened(self.path) as archive:
                for member in archive.infolist():
                    if _member_path(member.filename) == self.inside / name:
                        check_size(self.label(name), member.file_size)
                        with archive.open(member) as stream:
                            # Asking for one byte more reaches the end, where the CRC is checked.
                            return stream.read(member.file_size + 1)
        raise FileNotFoundError(f"{self.label(name)} is missing. Get the whole data set again.")


def locate(path: PathLike, marker: str) -> Files:
    """Find the one folder that holds the file `marker`: `path`, a child of it, or one in a zip."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must name a folder or a zip, but it is {path!r:.80}")
    root = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on "~typo")
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist. Pass the data set's folder or its zip.")
    if (root / marker).is_file():
        return Files(root)
    if root.is_dir():
        found = [Files(file.parent) for file in sorted(root.glob(f"*/{marker}"))]
    else:
        with _opened(root) as archive:
            members = sorted(set(map(_member_path, archive.namelist())))
        found = [
            Files(root, member.parent)
            for member in members
            if member.name == marker and "__MACOSX" not in member.parts
        ]
    if not found:
        raise FileNotFoundError(
            f"{root} holds no {marker}. Pass the folder that does, or the data set's zip."
        )
    if len(found) > 1:
        raise ValueError(
            f"{root} holds more than one copy of the data: {found[0].label(marker)} and "
            f"{found[1].label(marker)}. Pass the folder of one of them."
        )
    return found[0]


def check_size(label: str, size: int) -> None:
    """Refuse a file of more than `SIZE_LIMIT` bytes."""
    if size > SIZE_LIMIT:
        raise ValueError(
            f"{label} is larger than the limit of {SIZE_LIMIT:,} bytes, which is far above any "
            "file of this data set. Check that it is the right file."
        )


def _member_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))  # some Windows tools store backslashes


@contextmanager
def _opened(path: Path) -> Iterator["ZipFile"]:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    # zipfile raises RuntimeError for a password, and for a compression that it lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"{path} cannot be read as a zip ({error}). Pass the folder that holds the data "
            "set's files, or a whole copy of its zip."
        ) from None
