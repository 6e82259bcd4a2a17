"""Take a saved file apart and put it together again, as another program might."""

import io
import json
import zipfile

import numpy as np


def unpack(path):
    with np.load(path, allow_pickle=False) as archive:
        try:
            arrays = dict(archive)
        except SystemError:  # Some releases of Python 3.11 fail if two threads parse at once.
            arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def pack(path, header, arrays):
    """Write a file with sound checksums. An array may be given as the bytes of its member."""
    members = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)} | arrays
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, member in members.items():
            archive.writestr(f"{name}.npy", member if isinstance(member, bytes) else npy(member))
    path.write_bytes(stream.getvalue())
    return path
