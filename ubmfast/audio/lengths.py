"""Headers that understate the length of their samples: a recorder lost power, or a pipe outran its guess."""

import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import av

LONGEST_HEADER = 1 << 20  # bytes
ReadAt = Callable[[int, int], bytes]  # of an offset and a size


def reader(file: BinaryIO) -> ReadAt:
    def read_at(offset: int, size: int) -> bytes:
        before = file.tell()
        file.seek(offset)
        data = file.read(size)
        file.seek(before)
        return data

    return read_at


def _is_sound(read_at: ReadAt, offset: int) -> bool:
    """Whether more samples follow, and not a tag, a chunk that fits in the file, or the end."""
    head = read_at(offset, 32)
    if len(head) < 32 or re.match(rb"\x00?(ID3|TAG|APETAGEX)|.{0,7}[a-z]{4}\xf3\xac\xd3\x11", head, re.DOTALL):
        return False
    if chunk := re.match(rb"(?s)\x00?[ -~]{4}(....)", head):
        size = min(int.from_bytes(chunk[1], "little"), int.from_bytes(chunk[1], "big"))
        return not read_at(offset + chunk.end() + size - 1, 1)
    return True


def wav_runs_on(read_at: ReadAt, can_look_ahead: bool) -> bool:
    """Whether a WAV file's samples should be read to the end of the input, whatever its header says."""
    whole, size, at = int.from_bytes(read_at(4, 4), "little"), None, 12
    while at < LONGEST_HEADER and len(chunk := read_at(at, 8)) == 8:
        length, at = int.from_bytes(chunk[4:], "little"), at + 8
        if chunk[:4] == b"ds64":  # RF64 keeps its sizes here
            whole, size = (int.from_bytes(read_at(at + offset, 8), "little") for offset in (0, 8))
        elif chunk[:4] == b"data":
            end = at + (length if size is None else size)
            return _is_sound(read_at, end) if can_look_ahead else whole + 8 <= end + 1
        at += length + length % 2
    return False


def samples_after(file: BinaryIO, last: Any) -> Iterator[Any]:
    """Packets of the PCM that follows the `last` packet of an AIFF, CAF, W64 or AU file."""
    read_at, stream, at = reader(file), last.stream, last.pos + last.size
    width = re.fullmatch(r"pcm_[suf](\d+)[lb]?e?", stream.name)
    if width and _is_sound(read_at, at):
        step = int(width[1]) // 8 * stream.codec_context.channels
        while len(data := read_at(at, 8192 * step)) >= step:
            packet = av.Packet(data[: len(data) // step * step])
            packet.stream, at = stream, at + len(data)
            yield packet
