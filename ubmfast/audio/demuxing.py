"""Reading one connection for any number of tuners, with a new demuxer wherever the old one would go deaf."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Discard

from ubmfast.audio.files import stream_options
from ubmfast.audio.lengths import samples_after
from ubmfast.audio.link import PATIENCE, Link, explained
from ubmfast.audio.programs import programmes
from ubmfast.audio.source import AudioError, Notice
from ubmfast.audio.tables import TableWatch
from ubmfast.audio.tape import Tape, chunks
from ubmfast.audio.tuner import Tuner

LONGEST_PREVIEW = 16 << 20  # bytes; 2 s of a multiplex of 60 Mbit/s
NAMES_EVERY = 3.0  # seconds within which a multiplex repeats its programmes' names, if it has any
LAST_RUN = 1 << 16  # bytes that the last two runs of audio frames may take
MOST_DAMAGED = 50  # packets in a row, after which the codec may have changed unannounced
TABLES_EVERY = 0.6  # seconds within which a multiplex repeats its tables of tracks


def _is_transport_stream(head: bytes) -> bool:
    return any(head[start::size][:3] == b"GGG" for start, size in ((0, 188), (0, 192), (4, 192)))


def _decoder(stream: av.AudioStream) -> av.AudioCodecContext:
    if stream.name != "mp2":
        return stream.codec_context
    decoder = cast(av.AudioCodecContext, av.CodecContext.create("mp2float", "r"))  # twice as fast as the default
    decoder.pkt_timebase = stream.time_base
    return decoder


class Demuxer:
    """`tuners` may be replaced at any time; call `retune` after, on the thread that reads."""

    def __init__(self, tuners: tuple[Tuner, ...] = ()) -> None:
        self.tuners = tuners
        self.is_transport_stream = self._may_gain_tracks = False
        self._open: tuple[InputContainer, Link] | None = None
        self._routes: dict[Any, list[Tuner]] = {}
        self._decoders: dict[Any, av.AudioCodecContext] = {}
        self._tuned: tuple[Tuner, ...] = ()
        self._missed_a_table = False
        self._part_start = 0
        self._heard_until: dict[Tuner, tuple[int, ...]] = {}  # the bytes at which each had its last two runs of frames

    def read(self, link: Link) -> Iterator[None]:
        """Yields after each packet. What it brought is then in the tuners' timelines."""
        self._heard_until.clear()
        if not isinstance(link.source, Tape):
            with link.open() as container:
                if not (link.file and container.format.name == "mpegts"):
                    yield from self._read_container(container, link)
                    if link.file:
                        self._note_early_ends(container.size or 0)
                    return
            link.file.seek(0)
            link.source, link.format = Tape(chunks(link.file.read)), "mpegts"
        try:
            yield from self._read_tape(link.source, link)
        finally:
            link.source.release()

    def _read_tape(self, tape: Tape, link: Link) -> Iterator[None]:
        watch, self.is_transport_stream = TableWatch(self._matters), False
        while True:
            try:
                if head := tape.peek(400):
                    format_name = "mpegts" if _is_transport_stream(head) else link.format
                    if format_name == "mpegts" and not link.is_live:
                        self._learn_numbers(tape, link)
                    options = self._probe_size(tape) if link.is_datagrams else stream_options(tape)
                    tape.find_splice, self._part_start = watch.find_change, tape.position
                    with link.open(format_name, **options) as container:
                        if container.format.name != "mpegts":
                            tape.find_splice = None
                        yield from self._read_container(container, link)
            except AudioError as error:
                if not (link.is_datagrams or self.is_transport_stream or tape.failure):
                    raise
                link.complaint = str(error) if link.is_datagrams else ""
            if not (tape.is_at_splice() or link.is_datagrams or link.segment) or not (splice := tape.next_part()):
                break
            link.clock = splice.clock
            for tuner in self.tuners:
                tuner.timeline.interrupt(splice.missed)
        if tape.failure:
            raise tape.failure
        if not link.is_live:
            self._note_early_ends(tape.position)

    def _probe_size(self, tape: Tape) -> dict[str, str]:
        """FFmpeg keeps a buffer of this size for each input, so it is fitted to the feed."""
        return {"probesize": str(max(1 << 16, 2 * len(tape.peek(LONGEST_PREVIEW, TABLES_EVERY))))}

    def _learn_numbers(self, tape: Tape, link: Link) -> None:
        """Look ahead for the programmes' names, or the audio that comes before them would be lost."""
        named = [t for t in self.tuners if not str(t.selection.program or 0).isdecimal() and not t.n_frames]
        if named and not self.is_transport_stream:
            with tape.previewing(LONGEST_PREVIEW), link.open("mpegts") as container, suppress(av.FFmpegError):
                firsts: dict[int, float] = {}
                for packet in container.demux():
                    time = float((packet.pts or 0) * packet.time_base)
                    is_late = packet.pts and abs(time - firsts.setdefault(packet.stream_index, time)) > NAMES_EVERY
                    if is_late or all(each.name for each in programmes(container)):
                        break
                for tuner in named:
                    tuner.tune(container, link)

    def _matters(self, programme: int, is_new: bool) -> bool:
        """Whether a programme's changed or new table calls for a new demuxer."""
        if is_new and not self._open:
            return False
        if any(tuner.stream is None or tuner.programme == programme for tuner in self.tuners):
            return True
        self._missed_a_table = True
        return False

    def retune(self) -> None:
        """Take up tuners that are new, and those that wait for their programme's name."""
        if not self._open:
            return
        (container, link), tuners = self._open, self.tuners
        waiting = [tuner for tuner in tuners if tuner not in self._tuned or tuner.stream is None]
        if not waiting and tuners == self._tuned:
            return
        if self._missed_a_table and waiting and isinstance(link.source, Tape):
            self._missed_a_table = False
            link.source.splice(0.0)
            return
        for tuner in waiting:
            tuner.tune(container, link)
        self._tuned = tuners
        self._routes.clear()
        for tuner in tuners:
            if tuner.stream is not None:
                self._routes.setdefault(tuner.stream, []).append(tuner)
        self._decoders = {stream: self._decoders.get(stream) or _decoder(stream) for stream in self._routes}
        for stream in container.streams:
            stream.discard = Discard.default if stream in self._routes else Discard.all

    def _read_container(self, container: InputContainer, link: Link) -> Iterator[None]:
        name, last = container.format.name, None
        if name == "adp" or (not container.streams.audio and container.name.lower().endswith(".raw")):  # its guesses
            raise AudioError("this looks like bare PCM; give --raw, --rate and --channels")
        self.is_transport_stream, self._missed_a_table = name == "mpegts", False
        self._may_gain_tracks = name in ("mpegts", "mpeg", "flv")
        link.duration = container.duration and container.duration / av.time_base
        self._open, self._tuned, link.complaint = (container, link), (), ""
        try:
            self.retune()
            if self.tuners and not self._routes and not self.is_transport_stream:
                raise self.tuners[0].failure()
            for packet in self._packets(container, link):
                last = packet if packet.size else last
                self._decode(packet, link)
                yield
            self.retune()  # a choice that failed can now list all the names
            if link.file and last and last.pos and name in ("aiff", "au", "caf", "w64"):
                last.stream.codec_context.flush_buffers()
                for packet in samples_after(link.file, last):
                    self._decode(packet, link)
                    yield
        finally:
            self._open, self._decoders = None, {}
            self._routes.clear()

    def _packets(self, container: InputContainer, link: Link) -> Iterator[Any]:
        tape = link.source if isinstance(link.source, Tape) else None
        while True:
            try:
                yield from container.demux()
                return
            except (av.InvalidDataError, av.BlockingIOError):
                # MPEG-TS gives up after 64 kB without a packet. A larger `resync_size` would be allocated up front.
                if self.is_transport_stream and tape and not tape.is_at_splice():
                    continue
                for tuner in self.tuners:
                    tuner.timeline.note(Notice("corrupt", "the rest of the input is damaged or cut short"))
                return
            except av.FFmpegError as error:
                raise explained(error) from None

    def _decode(self, packet: Any, link: Link) -> None:
        stream = packet.stream
        if not (tuners := self._routes.get(stream)):
            return
        try:
            frames = self._decoders[stream].decode(packet)
        except av.FFmpegError as error:
            for tuner in tuners:
                tuner.note_damage(f"a packet could not be decoded: {error.strerror}", packet)
            if tuners[0].n_damaged == MOST_DAMAGED and self.is_transport_stream and isinstance(link.source, Tape):
                link.source.splice(0.0)
            return
        timestamps = [frame.time for frame in frames]
        for tuner in tuners:
            tuner.take(frames, timestamps, packet)
            if self._may_gain_tracks and frames and (at := packet.pos):
                self._heard_until[tuner] = *self._heard_until.get(tuner, ())[-1:], self._part_start + at

    def _note_early_ends(self, n_bytes: int) -> None:
        """Say so if, going by the bit rate so far, the input outlasts the audio by more than a few seconds."""
        for tuner in self.tuners:
            tuner.timeline.decide(final=True)
            heard = self._heard_until.get(tuner, [n_bytes])[0]  # a muxer may keep the very last run for the end
            if (n_bytes - heard - LAST_RUN) * tuner.timeline.position > heard * PATIENCE:
                cause = f": {tuner.fault}" if tuner.fault else ""
                tuner.timeline.note(Notice("no_audio", f"the audio stops here, though the input goes on{cause}"))
