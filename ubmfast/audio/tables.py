"""Noticing where an MPEG-TS programme's table of tracks (its PMT) changes.

PyAV shows only the streams and codecs that it saw on opening, so the demuxer must start afresh there. FFmpeg's
`merge_pmt_versions` is no way round that: it keeps the old decoder, and pairs old and new tracks by their position.
"""

import re
import zlib
from collections.abc import Callable

PACKET = 188
# The sync byte, the flag that a table or a run of frames starts here, and the flag that there is a payload.
STARTS = re.compile(rb"(?s)G(?=[\x40-\x5f].[\x10-\x1f\x30-\x3f])")
PMT = re.compile(rb"(?s)\x00(\x02([\xb0-\xb3].)(..)[\xc1-\xff]\x00\x00.*)")
NEAR = 8 * PACKET  # bytes within which the list of programmes (the PAT) goes with the table after it
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _is_intact(section: bytes) -> bool:
    """MPEG's checksum is zlib's with the bits of each byte in the other order."""
    return zlib.crc32(section.translate(MIRRORED)) == 0xFFFFFFFF


class TableWatch:
    """`matters` says, for a programme's number and whether it is new, if its table calls for a fresh start."""

    def __init__(self, matters: Callable[[int, bool], bool]) -> None:
        self._matters = matters
        self._tables: dict[int, bytes] = {}

    def find_change(self, data: bytes) -> int | None:
        """Where in the next bytes of the stream the demuxer should start afresh, if anywhere."""
        list_at = -NEAR
        for start in STARTS.finditer(data):
            at = start.start()
            if data[at + 1 : at + 3] == b"\x40\x00":
                list_at = at
            elif at + PACKET <= len(data):  # one that two reads share will come again
                payload = at + 4 + (1 + data[at + 4] if data[at + 3] & 0x20 else 0)
                if (table := PMT.match(data, payload, at + PACKET)) and self._is_news(table):
                    return list_at if at - list_at < NEAR else at
        return None

    def _is_news(self, table: re.Match[bytes]) -> bool:
        size, number = 3 + (int.from_bytes(table[2]) & 0xFFF), int.from_bytes(table[3])
        section = table[1][:size]  # of a table longer than a packet, the start; that holds its version
        if section == (before := self._tables.get(number)) or (len(section) == size and not _is_intact(section)):
            return False
        self._tables[number] = section
        return self._matters(number, before is None)
