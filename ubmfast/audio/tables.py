"""Noticing where MPEG-TS changes its list of programmes (the PAT), or a programme's table of tracks (its PMT).

PyAV shows only the streams and codecs that it saw on opening, so the demuxer must start afresh there. FFmpeg's
`merge_pmt_versions` is no way round that: it keeps the old decoder, and pairs old and new tracks by their position.
"""

import re
import zlib
from collections.abc import Callable

PACKET = 188
# The sync byte, the flag that a table or a run of frames starts here, and the flag that there is a payload.
STARTS = re.compile(rb"(?s)G(?=[\x40-\x5f].[\x10-\x1f\x30-\x3f])")
TABLE = re.compile(rb"(?s)\x00[\x00\x02](?P<size>[\xb0-\xb3].)(?P<number>..)[\xc1-\xff]\x00.*")
NEAR = 8 * PACKET  # bytes within which the list of programmes goes with the table after it
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _is_intact(section: bytes) -> bool:
    """MPEG's checksum is zlib's with the bits of each byte in the other order."""
    return zlib.crc32(section.translate(MIRRORED)) == 0xFFFFFFFF


class TableWatch:
    """`matters` says, for a programme's number and whether it is new, if its table calls for a fresh start."""

    def __init__(self, matters: Callable[[int, bool], bool]) -> None:
        self._matters = matters
        self._list = b""  # four bytes a programme: its number, and where its table is
        self._tables: dict[int, bytes] = {}

    def find_change(self, data: bytes) -> int | None:
        """Where in the next bytes of the stream the demuxer should start afresh, if anywhere."""
        list_at = -NEAR
        for start in STARTS.finditer(data, 0, len(data) - PACKET + 4):  # a table that two reads share will come again
            at = start.start()
            payload = at + 4 + (1 + data[at + 4] if data[at + 3] & 0x20 else 0)
            if not (table := TABLE.match(data, payload, at + PACKET)):
                continue
            size = 3 + (int.from_bytes(table["size"]) & 0xFFF)
            section = table[0][1 : 1 + size]  # of a table longer than a packet, the start; that holds its version
            if len(section) == size and not _is_intact(section):
                continue
            if data[at + 1 : at + 3] == b"\x40\x00" and section[0] == 0:
                list_at, is_news = at, self._list_changes(section[8 : size - 4])
            else:
                is_news = section[0] == 2 and self._tracks_change(int.from_bytes(table["number"]), section)
            if is_news:
                return list_at if at - list_at < NEAR else at
        return None

    def _list_changes(self, entries: bytes) -> bool:
        if entries == self._list:
            return False
        before, self._list = self._list, entries
        now = {entries[at : at + 4] for at in range(0, len(entries), 4)}
        gone = [
            int.from_bytes(before[at : at + 2]) for at in range(0, len(before), 4) if before[at : at + 4] not in now
        ]
        for number in gone:
            self._tables.pop(number, None)
        return any(self._matters(number, False) for number in gone)

    def _tracks_change(self, number: int, section: bytes) -> bool:
        if section == (before := self._tables.get(number)):
            return False
        self._tables[number] = section
        return self._matters(number, before is None)
