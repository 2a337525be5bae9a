"""A result's events as bytes, so that they can be written again without hearing the recording."""

import json
import zlib
from dataclasses import asdict
from typing import get_args

from ubmfast.audio.clocks import Anchor, SourceClock
from ubmfast.audio.source import Notice
from ubmfast.recordings.result import Result
from ubmfast.stream.events import Event

EVENTS = {kind.__name__: kind for kind in get_args(Event)}


def pack(result: Result) -> bytes:
    """All but its voiceprints, which have their own table, and the curves of its picture."""
    events = [[type(each).__name__, *(getattr(each, name) for name in each.__slots__)] for each in result.events]
    notices = [asdict(notice) for notice in result.notices]
    anchors = [[time, asdict(anchor)] for time, anchor in result.clock.anchors]
    fields = {"duration": result.duration, "events": events, "notices": notices, "anchors": anchors}
    return zlib.compress(json.dumps(fields, default=float).encode(), 1)


def unpack(packed: bytes) -> Result:
    fields = json.loads(zlib.decompress(packed))
    return Result(
        tuple(EVENTS[kind](*values) for kind, *values in fields["events"]),
        fields["duration"],
        notices=tuple(Notice(**notice) for notice in fields["notices"]),
        clock=SourceClock([(time, Anchor(**anchor)) for time, anchor in fields["anchors"]]),
    )
