"""Download a HetRec zip once, into the user's cache.

Pooch would not shorten this. It cannot limit a download's size, and checks a file only by a digest.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from dynucb.datasets._files import check_size, locate
from dynucb.storage import patiently, sync

BASE_URL = "https://files.grouplens.org/datasets/hetrec2011/"
#: Seconds that the server may stay silent.
TIMEOUT = 30.0


class DownloadError(OSError):
    """A data set could not be downloaded. The message says how to get it by hand.

    Examples
    --------
    >>> issubclass(DownloadError, OSError)
    True
    """


def cache_folder() -> Path:
    """Return where downloads are kept."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "dynucb")
    folder = Path(os.environ.get("DYNUCB_DATA") or usual)
    try:
        return folder.expanduser()
    except RuntimeError:
        raise DownloadError(
            f"Could not find the cache {folder}, since there is no such home folder. Set "
            "DYNUCB_DATA to a writable folder, or pass a path (--data on the command line)."
        ) from None


def fetch(archive: str, needed: Sequence[str], terms: str) -> Path:
    """Return the cached zip `archive`. A new one enters the cache only if `needed` are whole."""
    import zipfile
    from http.client import HTTPException

    url, target = BASE_URL + archive, cache_folder() / archive
    if zipfile.is_zipfile(target):
        return target
    # On Windows, `tempfile` may go on trying names in a folder that cannot be written.
    partial = target.parent / f".partial-{os.urandom(8).hex()}" / archive
    try:
        partial.parent.mkdir(parents=True)
    except OSError as error:
        raise DownloadError(
            f"Could not write to the cache {target.parent} ({error.strerror}). Set DYNUCB_DATA to "
            f"a writable folder, or fetch {url} yourself and pass its path (--data on the command "
            "line)."
        ) from error
    try:
        _transfer(url, partial, f"Downloading {url} to {target.parent}\n{terms}")
        _verify(partial, needed)
        patiently(lambda: partial.replace(target))
    except (OSError, HTTPException, ValueError) as error:
        raise DownloadError(
            f"Could not download {url}: {str(getattr(error, 'reason', error)).rstrip('.')}. "
            "Fetch that file another way, then pass its path (--data on the command line) or "
            f"put it in {target.parent}."
        ) from error
    finally:
        shutil.rmtree(partial.parent, ignore_errors=True)
    return target


def _transfer(url: str, file: Path, notice: str) -> None:
    from urllib.error import HTTPError
    from urllib.request import urlopen

    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    console = Console(stderr=True)
    console.print(notice, markup=False, highlight=False, soft_wrap=True)
    try:
        response = urlopen(url, timeout=TIMEOUT)
    except HTTPError as error:
        error.close()
        raise OSError(f"the server answered {error.code} {error.reason}") from error
    progress = Progress(
        BarColumn(),
        DownloadColumn(),
        TransferSpeedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    with response, file.open("wb") as sink, progress:
        announced = int(response.headers.get("Content-Length", 0))
        check_size("it", announced)
        task = progress.add_task(file.name, total=announced or None)
        while chunk := response.read(1 << 16):
            check_size("it", sink.tell() + len(chunk))
            sink.write(chunk)
            progress.advance(task, len(chunk))
        if sink.tell() < announced:
            raise OSError(f"the connection closed after {sink.tell():,} of {announced:,} bytes")
        sink.flush()
        sync(sink.fileno())


def _verify(file: Path, needed: Sequence[str]) -> None:
    """Read each needed file, which checks its size and its CRC."""
    try:
        files = locate(file, needed[0])
        for name in needed:
            files.read(name)
    except (FileNotFoundError, ValueError) as error:
        raise OSError(f"what arrived is not a whole zip with {', '.join(needed)}") from error
