"""Reading whole files, and writing one so that a crash leaves the old one or the new one, whole."""

import fcntl
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

LARGEST = 256 << 20  # bytes of any file that is read whole


def check_size(path: PathLike) -> None:
    if os.path.getsize(path) > LARGEST:
        raise ValueError(f"{path}: larger than the limit of {LARGEST >> 20} MB")


def read_text(path: PathLike) -> str:
    """With its line endings as they are."""
    check_size(path)
    try:
        return Path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def encoded(text: str) -> bytes:
    """UTF-8, even for a name from the disk that was not."""
    return text.encode(errors="backslashreplace")


def _hidden_name(target: Path) -> str:
    """Short, whatever the length of the target's own name."""
    return f".ubmfast-{zlib.crc32(os.fsencode(target.name)):08x}"


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block ends without error."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must stay what it is
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    temporary = target.with_name(f"{_hidden_name(target)}.{os.urandom(6).hex()}.tmp")
    with suppress(FileNotFoundError):
        mode &= target.stat().st_mode | 0o600  # a private file stays private
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: PathLike, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Hold other writers of `path` off, and make the block's write durable. The lock dies with its process."""
    target = Path(path).resolve()
    folder = os.open(target.parent, os.O_RDONLY)  # the file itself is replaced, so a lock on it would be lost
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        for leftover in target.parent.glob(f"{_hidden_name(target)}.*.tmp"):  # of a writer that was killed
            leftover.unlink()
        yield
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def sole_user(path: PathLike) -> Iterator[None]:
    """Refuse a second process for as long as the block runs. It leaves an empty, hidden file beside `path`."""
    target = Path(path).resolve()
    with open(target.with_name(f"{_hidden_name(target)}.lock"), "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"{path}: in use by another process; give each its own") from None
        yield


def _identity(path: PathLike) -> object:
    """The same for all names of one file, whether it exists yet or not."""
    if os.path.isfile(path):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def check_outputs(paths: Iterable[Path], inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, outputs that cannot be written or that would overwrite an input or each other."""
    taken = dict.fromkeys(map(_identity, inputs), "an input")
    for path in paths:
        if path.is_dir():
            raise ValueError(f"{path}: this is a folder; give a file name")
        if not path.parent.is_dir():
            raise ValueError(f"{path}: there is no folder {path.parent}")
        if _identity(path) in taken and (path.is_file() or not path.exists()):
            raise ValueError(f"{path}: the output would overwrite {taken[_identity(path)]}")
        taken[_identity(path)] = "another output"
