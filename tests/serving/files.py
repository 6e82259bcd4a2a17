"""Take a saved file apart and put it together again, as another program might."""

import io
import json
import struct
import zlib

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
    files = {
        f"{name}.npy".encode(): member if isinstance(member, bytes) else npy(member)
        for name, member in members.items()
    }
    path.write_bytes(stored_zip(files))
    return path


def stored_zip(files):
    """An uncompressed zip. Tests write thousands, for which `zipfile` takes too long."""
    body, index = bytearray(), bytearray()
    for name, data in files.items():
        # Version 2.0, no flags, stored, 1 January 1980; checksum, sizes; name, no extra field.
        sizes = len(data), len(data), len(name), 0
        fields = struct.pack("<5H3L2H", 20, 0, 0, 0, 33, zlib.crc32(data), *sizes)
        index += b"PK\1\2" + struct.pack("<H26s10xL", 20, fields, len(body)) + name
        body += b"PK\3\4" + fields + name + data
    end = struct.pack("<4x2H2L2x", len(files), len(files), len(index), len(body))
    return body + index + b"PK\5\6" + end
