"""One programme's frames on a timeline that gaps, bad timestamps, replays and changes of format do not bend.

A frame's *shift* is its timestamp less all the audio decoded before it, so it stays the same while nothing is lost.
Frames with a new shift are held until there is evidence for what it means: the frames after them, or the wall clock.
"""

import math
from collections import deque
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, NamedTuple

import av

from ubmfast.audio.blocks import Gatherer
from ubmfast.audio.clocks import Anchor
from ubmfast.audio.source import Delivery, Layout, Notice, silence

JITTER = 0.015  # seconds; timestamps that stray less than this, less than any codec's packet, are rounding
BACKLASH = 0.15  # seconds that they may fall behind the audio before that counts as a jump
EVIDENCE = 1.0  # seconds of audio that confirm a timestamp; MPEG-TS gives a new one at least every 0.7 s
LONGEST_GAP = 600.0  # seconds; a longer leap of a broadcast's timestamps is a new clock, not lost audio
SLACK = 10.0  # seconds by which buffers may set a feed's timestamps apart from the wall clock
UNEVEN = 2.0  # seconds by which audio may come late within one connection, with none lost
LONGEST_BURST = 60.0  # seconds of audio that a server may send at once to a new listener
DRIFT = 0.02  # how fast a feed may fall behind the wall clock without that counting as loss
N_MATCHED = 8  # packets that must agree for audio to count as sent again


@dataclass(frozen=True)
class Timing:
    """What a container says about its timestamps."""

    origin: Anchor | None = None  # where timestamp zero lies on the source's own clock
    zero: float | None = None  # the timestamp at which its other streams start, and with them a player's clock
    end: float | None = None  # the last timestamp, if an index vouches for them all
    period: float = math.inf  # seconds after which they wrap
    outlasts_connection: bool = False  # whether they go on from one connection to the next


class _Held(NamedTuple):
    frame: av.AudioFrame
    packet: Any
    gatherer: Gatherer
    shift: float
    start: float  # in seconds of decoded audio
    arrived: float


class Timeline:
    """Frames go in by `add`. Blocks, notices and anchors collect in `ready`, for the owner to take."""

    def __init__(self, layout: Layout | None, channel: int | None, least_block: int) -> None:
        self.layout, self.channel, self.least_block = layout, channel, least_block
        self.ready: list[Delivery] = []
        self.timing = Timing()
        self.live = False  # whether the wall clock bears witness
        self.paced = True  # whether audio arrives steadily, and not in segments
        self.position = 0.0  # seconds given out
        self._decoded = self._begun_at = 0.0
        self._shift = math.nan  # of the frames given out; NaN before the first
        self._format: object = None  # of the newest frame
        self._newest: Gatherer | None = None
        self._current: Gatherer | None = None
        self._held: deque[_Held] = deque()
        self._last_packets: deque[Any] = deque(maxlen=N_MATCHED + 1)
        self._epoch = math.inf  # when position zero would have arrived, had all audio come as early as the earliest
        self._burst = math.inf, 0.0  # the same for the held frames, and when it last moved much
        self._rejoining = self._announce = self._may_repeat = self._is_stamped = False
        self._missed: float | None = None

    def add(self, frame: av.AudioFrame, timestamp: float | None, packet: Any) -> None:
        """Raises ValueError, and changes nothing, for a frame whose format cannot be used."""
        rate = frame.sample_rate
        if (found := (rate, frame.layout, frame.format.name)) != self._format or not self._newest:
            self._newest, self._format = Gatherer(frame, self.layout, self.channel), found
            self.layout = self._newest.layout
        start, now = self._decoded, monotonic()
        self._decoded += frame.samples / rate
        if timestamp is not None:
            shift = timestamp - start
            if not self._is_stamped:  # the first frames of a demuxer may come without timestamps
                self._held, self._is_stamped = deque(held._replace(shift=shift) for held in self._held), True
        else:
            shift = self._held[-1].shift if self._held else 0.0 if math.isnan(self._shift) else self._shift
        if not self._held and not self._rejoining and -BACKLASH <= shift - self._shift <= JITTER:
            self._accept(frame, packet, self._newest, now)
            return
        if not self._held or now - start < self._burst[0] - 0.25:
            self._burst = now - start, now
        self._held.append(_Held(frame, packet, self._newest, shift, start, now))
        self.decide()

    def note(self, notice: Notice) -> None:
        self.flush()
        self.ready.append(notice)

    def flush(self) -> None:
        """Give out the frames that wait to fill a block."""
        if self._current:
            self.ready += self._current.blocks()

    def interrupt(self, missed: float | None, may_repeat: bool = False) -> None:
        """The frames to come are from another connection or demuxer. `missed` seconds lie between, if that is known."""
        self.decide(final=True)
        self.flush()
        if self._rejoining:  # nothing came in between
            missed = None if missed is None or self._missed is None else missed + self._missed
        self._rejoining, self._missed, self._may_repeat = True, missed, may_repeat
        self._is_stamped = False

    def announce_return(self) -> None:
        """Say so when audio comes again."""
        self._announce = True

    def finish(self) -> None:
        self.decide(final=True)
        if self._current:
            self.ready += self._current.finish()

    def decide(self, final: bool = False) -> None:
        """Give out the held frames for which there is evidence enough, or all of them if no more will come."""
        while self._held:
            first = self._held[0]
            if not self._rejoining and -BACKLASH <= (leap := self._leap(first)) <= JITTER:
                self._shift = first.shift - leap  # which differs only once the timestamps have wrapped
            elif not (final or self._has_evidence()):
                return
            elif math.isnan(self._shift):
                self._begin()
            elif self._rejoining:
                self._rejoin()
                continue
            elif self._is_believed():
                self._follow(leap)
            self._held.popleft()
            self._accept(first.frame, first.packet, first.gatherer, first.arrived)

    def _accept(self, frame: av.AudioFrame, packet: Any, gatherer: Gatherer, arrived: float) -> None:
        if gatherer is not self._current:
            if self._current:
                self.ready += self._current.finish()
                if gatherer.description != self._current.description:
                    self.ready.append(Notice("format", f"the audio is now {gatherer.description}"))
            self._current = gatherer
        if self._announce:
            self._fill(0.0)
        seconds = frame.samples / frame.sample_rate
        self.position += seconds
        if self.live:
            self._epoch = min(self._epoch + DRIFT * seconds, arrived - self.position)
            self._last_packets.append(packet)
        frame.pts = None  # or the queue would insist on exact timestamps
        gatherer.waiting.write(frame)
        if gatherer.waiting.samples >= self.least_block:
            self.ready += gatherer.blocks()

    def _between(self, earlier: float, later: float) -> float:
        """The difference of two timestamps, the short way round their wrap."""
        return math.remainder(later - earlier, self.timing.period)

    def _leap(self, held: _Held) -> float:
        return self._between(self._shift, held.shift)

    def _has_evidence(self) -> bool:
        seconds = self._decoded - self._held[0].start
        if self.live and self._is_stamped and math.isnan(self._shift):
            return True  # were a feed's first timestamp wrong, the wall clock would gainsay the leap after it
        # The last packet of a repeat may come out of the demuxer only with the next Ogg page, a second later.
        patience = UNEVEN if self._rejoining and self._may_repeat else EVIDENCE
        if self._asks_wall_clock() and seconds < LONGEST_BURST and monotonic() - self._burst[1] < patience:
            return False  # the wall clock counts only once a backlog has caught up
        return seconds >= EVIDENCE

    def _asks_wall_clock(self) -> bool:
        if not self.live or math.isnan(self._shift):
            return False
        if self._rejoining:
            return self._missed is None
        return self.paced and not 0 < self._leap(self._held[0]) <= SLACK

    def _is_believed(self) -> bool:
        """Whether the later frames keep to the first held frame's clock, rather than to the old one."""
        leap, last = self._leap(self._held[0]), self._leap(self._held[-1])
        has_witness = self._decoded - self._held[0].start >= EVIDENCE or self.timing.end or abs(leap) <= SLACK
        return abs(last - leap) < abs(last) and bool(has_witness)

    def _lost_by_wall_clock(self) -> float:
        first = self._held[0]
        arrival = min(
            held.arrived - (held.start - first.start) - held.frame.samples / held.frame.sample_rate
            for held in self._held
        )
        return max(0.0, arrival - self._epoch - self.position)

    def _longest_gap(self, lost: float) -> float:
        """The longest leap that can be lost audio, when other evidence says that about `lost` seconds are."""
        is_racing = self.position > SLACK + 4 * (self._held[0].arrived - self._begun_at)  # a download, then
        if self.live and not is_racing:
            return lost + SLACK
        return max(LONGEST_GAP, (self.timing.end or 0) - self._shift - self._held[0].start)

    def _anchor(self, timestamp: float) -> None:
        if origin := self.timing.origin:
            self.flush()
            self.ready.append(replace(origin, seconds=origin.seconds + timestamp))

    def _pad(self, seconds: float) -> None:
        assert self.layout
        self.ready += silence(seconds, *self.layout)
        self.position += seconds

    def _fill(self, lost: float) -> None:
        if self._announce:
            self.note(Notice("reconnected", "audio is coming" + f" again; {lost:.1f} s are lost" * (lost > 0), lost))
        elif lost > 0:
            self.note(Notice("gap", f"{lost:.2f} s of audio are missing", lost))
        self._announce = False
        self._pad(lost)

    def _begin(self) -> None:
        assert self.layout
        first, last = self._held[0], self._held[-1]
        is_stray = not self.timing.end and abs(self._between(first.shift, last.shift)) > SLACK
        self._shift, self._rejoining = last.shift if is_stray else first.shift, False
        start, self._begun_at = self._shift + first.start, first.arrived
        lead = 0.0 if self.timing.zero is None else self._between(self.timing.zero, start)
        lead *= JITTER < lead <= (SLACK if self.live else max(LONGEST_GAP, self.timing.end or 0))
        self.ready.insert(0, self.layout)
        self._anchor(start - lead)
        self._pad(lead)

    def _follow(self, leap: float, lost: float | None = None) -> None:
        """Take up the first held frame's clock. `lost` is what other evidence says is missing, if not the wall's."""
        first = self._held[0]
        if lost is None:
            lost = self._lost_by_wall_clock() if self._asks_wall_clock() else 0.0
        if -BACKLASH <= leap <= self._longest_gap(lost):
            self._fill(leap * (leap > JITTER))
        else:
            if not math.isnan(leap):
                self.note(Notice("jump", "the timestamps start afresh"))
            self._fill(lost * (lost > (BACKLASH if self._rejoining else UNEVEN)))
        self._shift = first.shift
        self._anchor(first.shift + first.start)

    def _rejoin(self) -> None:
        if self._may_repeat and (n_repeated := self._count_repeats()):
            for _ in range(n_repeated):
                self._shift = self._held.popleft().shift
        else:
            self._follow(self._leap(self._held[0]) if self.timing.outlasts_connection else math.nan, self._missed)
        self._rejoining = False

    def _count_repeats(self) -> int:
        """How many of the held frames were heard before, going by where the last packets heard come again."""
        heard = [bytes(packet) for packet in self._last_packets][:-1]  # the very last may have been cut short
        held = [bytes(each.packet) for each in self._held]
        ends = [end for end in range(len(heard), len(held)) if held[end - len(heard) : end] == heard]
        return ends[0] + 1 if len(ends) == 1 and len(heard) == N_MATCHED else 0  # silence and tone match anywhere
