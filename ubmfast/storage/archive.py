"""The container of every stored file: an uncompressed .npz of plain arrays, with a JSON header.

The header names the file's kind and that kind's format version. Nothing is pickled, and zip's checksums catch damage.
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from ubmfast.storage.files import LARGEST, PathLike, replacing
from ubmfast.storage.packs import MAGIC, Arrays, unpack

VERSIONS = {"ubm": 1, "encoder": 2, "bank": 2, "state": 2}

__all__ = ["VERSIONS", "Arrays", "FormatError", "blaming", "read_archive", "write_archive"]


class FormatError(ValueError):
    """A stored file that cannot be used."""


def write_archive(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Arrays, mode: int = 0o666) -> None:
    text = json.dumps({"kind": kind, "version": VERSIONS[kind], **header})
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    if sum(array.nbytes + 1024 for array in members.values()) > LARGEST:
        raise FormatError(f"{path}: the file would pass the limit of {LARGEST >> 20} MB")
    with replacing(path, mode) as file:
        np.savez(file, **members)


@contextmanager
def blaming(path: PathLike, what: str) -> Iterator[None]:
    """Any fault that the block finds becomes a FormatError that names the file."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    except Exception as error:  # zip, npy and JSON parsers raise nearly anything on damaged bytes
        raise FormatError(f"{path}: damaged {what} ({type(error).__name__}: {error})") from None


def _read(file: BinaryIO, what: str) -> tuple[dict[str, Any], Arrays]:
    if file.read(len(MAGIC)) == MAGIC:
        file.seek(0)
        return unpack(file.read(LARGEST))
    if not zipfile.is_zipfile(file):
        raise FormatError(f"not a ubmfast {what}, or cut short")
    if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > LARGEST:
        raise FormatError(f"larger than the limit of {LARGEST >> 20} MB")
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as members:
        if "header" not in members:
            raise FormatError(f"not a ubmfast {what}")
        arrays = dict(members)
    return json.loads(arrays.pop("header").tobytes()), arrays


@contextmanager
def read_archive(path: PathLike, what: str, *kinds: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and arrays of an archive or a pack. Faults that the block finds in them are blamed on the file."""
    with open(path, "rb") as file, blaming(path, what):
        header, arrays = _read(file, what)
        if header["kind"] not in kinds:
            raise FormatError(f"not a {what}, but a file of the kind {header['kind']!r}")
        if not 1 <= header["version"] <= VERSIONS[header["kind"]]:
            raise FormatError(f"format version {header['version']} needs a newer ubmfast")
        yield header, arrays
