"""Writing a file so that a crash leaves the old one or the new one, whole."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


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


@contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Hold other writers of `path` off, and make the block's write durable. The lock dies with its process."""
    import fcntl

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


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is one of the inputs."""
    target = Path(path)
    if target.is_dir():
        raise ValueError(f"{path}: this is a folder; give a file name")
    if not target.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {target.parent}")
    if target.is_file() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise ValueError(f"{path}: the output would overwrite an input")
