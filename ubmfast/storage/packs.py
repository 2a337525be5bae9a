"""Packs: a header and its arrays as one flat list of records, which the core can read with no parser.

docs/formats.md has the layout, and src/packs.pxd is the other end.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC, VERSION = b"UBMFAST", 1
PREAMBLE = struct.Struct("<7sBII")  # the magic, the version, the pack's size, and its records' checksum
RECORD = struct.Struct("<48s4s5I")  # the name, the type, the number of dimensions, three lengths, and the data's size
WHOLE, REAL = struct.Struct("<q"), struct.Struct("<d")

Arrays = Mapping[str, NDArray[Any]]


def _record(name: str, kind: str, data: bytes, shape: tuple[int, ...] = ()) -> bytes:
    return (
        RECORD.pack(name.encode(), kind.encode(), len(shape), *(*shape, 0, 0, 0)[:3], len(data))
        + data
        + bytes(-len(data) % 8)
    )


def _records(name: str, value: object) -> Iterator[bytes]:
    """What a mapping or a list holds is named by its key or its index, after a dot."""
    if value is None:
        yield _record(name, "no", b"")
    elif isinstance(value, str):
        yield _record(name, "tx", value.encode() + b"\0")
    elif isinstance(value, bool | np.bool_):
        yield _record(name, "b8", WHOLE.pack(int(value)))
    elif isinstance(value, Integral):
        yield _record(name, "i8", WHOLE.pack(value))
    elif isinstance(value, Real):
        yield _record(name, "f8", REAL.pack(value))
    elif isinstance(value, list | tuple):
        yield _record(name, "l8", WHOLE.pack(len(value)))
        yield from _records(name, dict(enumerate(value)))
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _records(f"{name}.{key}" if name else key, part)
    else:
        raise TypeError(f"{name} cannot be a {type(value).__name__}")


def pack(header: Mapping[str, Any], arrays: Arrays | None = None) -> bytes:
    records = list(_records("", header))
    records += [
        _record(name, array.dtype.str[1:], array.tobytes(), array.shape) for name, array in (arrays or {}).items()
    ]
    body = b"".join(records)
    return PREAMBLE.pack(MAGIC, VERSION, PREAMBLE.size + len(body), zlib.adler32(body)) + body


def _value(kind: str, data: bytes) -> Any:
    if kind == "no":
        return None
    if kind == "tx":
        return data[:-1].decode()
    if kind == "l8":
        return []
    (number,) = (REAL if kind == "f8" else WHOLE).unpack(data)
    return bool(number) if kind == "b8" else number


def _place(header: dict[str, Any], name: str, value: object) -> None:
    *path, last = name.split(".")
    inside: Any = header
    for key in path:
        if isinstance(inside, list) and int(key) == len(inside):
            inside.append({})
        inside = inside[int(key)] if isinstance(inside, list) else inside.setdefault(key, {})
    if isinstance(inside, list):
        inside.append(value)
    else:
        inside[last] = value


def unpack(data: bytes | bytearray) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    view, at, header, arrays = memoryview(data), PREAMBLE.size, dict[str, Any](), {}
    if PREAMBLE.unpack_from(view) != (MAGIC, VERSION, len(view), zlib.adler32(view[at:])):
        raise ValueError("its size or its checksum is wrong" if view[7] <= VERSION else "it needs a newer ubmfast")
    while at < len(view):
        name, kind, n_dimensions, *shape, size = RECORD.unpack_from(view, at)
        name, kind, at = name.rstrip(b"\0").decode(), kind.rstrip(b"\0").decode(), at + RECORD.size
        if n_dimensions:
            arrays[name] = np.frombuffer(view[at : at + size], kind).reshape(shape[:n_dimensions])
        else:
            _place(header, name, _value(kind, bytes(view[at : at + size])))
        at += size + -size % 8
    return header, arrays
