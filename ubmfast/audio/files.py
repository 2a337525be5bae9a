"""Links to files and pipes."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ubmfast.audio.lengths import ReadAt, reader, wav_runs_on
from ubmfast.audio.link import Link
from ubmfast.audio.source import AudioError
from ubmfast.audio.tape import Pieces, Tape, chunks, ticking

PACKETS = {"max_size": "32768"}  # the WAV reader's own are so small that their overhead dominates


def _wav_options(read_at: ReadAt, can_look_ahead: bool) -> dict[str, str]:
    if read_at(0, 4) not in (b"RIFF", b"RF64", b"BW64", b"riff") or read_at(8, 4) == b"AVI ":
        return {}
    # FFmpeg searches the samples for a hidden codec, at 30 ms a megabyte. Other containers need their long probes.
    runs_on = read_at(8, 4) == b"WAVE" and wav_runs_on(read_at, can_look_ahead)
    return {"probesize": "32768"} | ({"ignore_length": "1"} if runs_on else {})


def stream_options(tape: Tape) -> dict[str, str]:
    """FFmpeg's options for what comes next on a tape."""
    return _wav_options(lambda offset, size: tape.peek(offset + size)[offset : offset + size], False)


def seekable_link(file: BinaryIO, path: str | None = None) -> Link:
    """With a `path`, the file may name other files, as a QuickTime reference does; but never the network."""
    options = PACKETS | _wav_options(reader(file), True)
    if path is None:
        return Link(file, options, file=file)
    return Link(f"file:{path}", options | {"protocol_whitelist": "file"}, file=file)


def pipe(name: str) -> Pieces:
    """Opening a named pipe waits for its writer, so that too is left to whoever reads."""
    with open(0 if name == "-" else name, "rb", 0, closefd=name != "-") as file:
        yield from chunks(partial(os.read, file.fileno()))


@contextmanager
def local_link(file: str | BinaryIO, track: int | None) -> Iterator[Link]:
    """For a path, an open file, or "-" for standard input."""
    if not isinstance(file, str):
        is_seekable = hasattr(file, "seek") and getattr(file, "seekable", lambda: True)()
        yield seekable_link(file) if is_seekable else Link(Tape(chunks(file.read)), PACKETS)
        return
    mode = stat.S_IFIFO if file == "-" else os.stat(file).st_mode
    if stat.S_ISDIR(mode):
        raise AudioError("this is a folder, not an audio file")
    if not stat.S_ISREG(mode):
        yield Link(Tape(ticking(pipe(file))))
        return
    with open(file, "rb") as opened:
        if not (head := reader(opened)(0, 10)):
            raise AudioError("the file is empty")
        if b"#EXTM3U" not in head:
            yield seekable_link(opened, file)
            return
    from ubmfast.audio.hls import Follower, LocalFile
    from ubmfast.audio.playlists import LARGEST_PLAYLIST, as_text

    url = Path(file).absolute().as_uri()
    yield Follower(LocalFile()).link(url, as_text(LocalFile(url).read_all(LARGEST_PLAYLIST)), url, track)
