"""Reading whole files, and writing one so that a crash leaves the old one or the new one, whole."""

import fcntl
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

LARGEST = 256 << 20  # bytes of any file that is read whole
ACCESS_LIST = "system.posix_acl_access"

_unfinished: set[Path] = set()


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


def companion(path: PathLike, suffix: str) -> Path:
    """A hidden file that goes with `path`."""
    target = Path(path).resolve()
    return target.with_name(f"{_hidden_name(target)}.{suffix}")


def discard_unfinished() -> None:
    """Remove the files that `replacing` has begun, before the process ends without unwinding."""
    for temporary in list(_unfinished):
        temporary.unlink(missing_ok=True)


def _inherit_access(descriptor: int, target: Path) -> None:
    """Give a new file the owner, mode and access list of the one that it replaces, as far as this user may."""
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    try:
        os.fchown(descriptor, -1, old.st_gid)
    except OSError:
        mode &= ~0o070 | (mode & 0o007) << 3  # our own group gets no more than everyone had
    with suppress(OSError):
        os.setxattr(descriptor, ACCESS_LIST, os.getxattr(target, ACCESS_LIST))
    with suppress(OSError):  # some file systems have no modes
        os.fchmod(descriptor, mode)
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)


def _hidden_name(target: Path) -> str:
    """Short, whatever the length of the target's own name."""
    return f".ubmfast-{zlib.crc32(os.fsencode(target.name)):08x}"


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block ends without error. `mode` is for a new path."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must stay what it is
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    temporary = companion(target, f"{os.urandom(6).hex()}.tmp")
    _unfinished.add(temporary)
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if target.exists() else mode)
        with open(descriptor, "wb") as file:
            with suppress(FileNotFoundError):
                _inherit_access(descriptor, target)
            yield file
            file.flush()
            os.fsync(descriptor)
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, temporary, os.fspath(temporary)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()
        _unfinished.discard(temporary)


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
    with open(os.open(companion(path, "lock"), os.O_RDONLY | os.O_CREAT, 0o666), "rb") as lock:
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
