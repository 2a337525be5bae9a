"""Listening to a live input for as long as it takes: reconnecting, and saying so whenever no audio comes."""

import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from time import monotonic

from ubmfast.audio.datagrams import BareRtpError
from ubmfast.audio.decoding import named
from ubmfast.audio.demuxing import Demuxer
from ubmfast.audio.files import local_link
from ubmfast.audio.link import Link, TimedOutError
from ubmfast.audio.names import is_feed_file, is_url, shown
from ubmfast.audio.source import AudioError, Delivery, Layout, Notice, Selection
from ubmfast.audio.tape import Tape
from ubmfast.audio.tuner import Tuner

FIRST_DELAY, LONGEST_DELAY = 0.25, 4.0  # seconds between attempts to connect, doubling
STEADY = 10.0  # seconds after which a connection counts as good again
NOTHING = "nothing arrives"
BLOCK = 0.05  # seconds of audio gathered at least, where FFmpeg does the waiting


class Subscription(Tuner):
    """A tuner, whoever takes its audio, and how long it has gone without."""

    def __init__(self, deliver: Callable[[Delivery], object], selection: Selection, layout: Layout | None) -> None:
        super().__init__(selection, layout)
        self.deliver = deliver
        self.causes: set[str] = set()  # that have been given for the present outage
        self._n_seen = 0
        self._heard_at = monotonic()
        self._starved_at = math.inf  # when the first bytes came that have brought no audio

    def starved_for(self, arrived_at: float, now: float) -> float:
        """Seconds for which bytes have come, the last at `arrived_at`, without bringing audio."""
        if self.n_frames != self._n_seen:
            self._n_seen, self._heard_at, self._starved_at = self.n_frames, now, math.inf
            self.causes.clear()
        elif arrived_at > self._heard_at:
            self._starved_at = min(self._starved_at, arrived_at)
        return arrived_at - self._starved_at

    def report_outage(self, kind: str, cause: str) -> None:
        self.starved_for(-math.inf, monotonic())
        if cause not in self.causes:
            self.causes.add(cause)
            self.timeline.decide(final=True)
            self.timeline.note(Notice(kind, cause))
            self.timeline.announce_return()
        if kind == "disconnected":
            self._heard_at, self._starved_at = monotonic(), math.inf


class Receiver:
    """All the input and output of one live input: a URL, a station's .m3u, .pls or .sdp file, a pipe or a file.

    A server must answer the first time, so that a typing error shows, unless the receiver is `patient`. With `batch`,
    datagrams gather for that many seconds between reads, which saves most of the cost of a slow feed.
    """

    def __init__(self, name: str, *, patient: bool = False, batch: float = 0.0) -> None:
        self.name, self._patient, self._dialler = name, patient, None
        if is_url(name) or is_feed_file(name):
            from ubmfast.audio.network import Dialler  # slow to import

            self._dialler = Dialler(name, batch)
        self._demuxer, self._cancelled, self._changing = Demuxer(), threading.Event(), threading.Lock()
        self._subscriptions: tuple[Subscription, ...] = ()
        self._connected_at = self._restarted_at = 0.0

    def listen(
        self, deliver: Callable[[Delivery], object], selection: Selection | None = None, layout: Layout | None = None
    ) -> Subscription:
        """Have `deliver` called, on the thread of `run`, with a selection's layout and then its items."""
        subscription = Subscription(deliver, selection or Selection(), layout)
        with self._changing:
            self._demuxer.tuners = self._subscriptions = (*self._subscriptions, subscription)
        return subscription

    def drop(self, subscription: Subscription) -> None:
        with self._changing:
            self._demuxer.tuners = self._subscriptions = tuple(s for s in self._subscriptions if s is not subscription)

    def cancel(self) -> None:
        """From any thread. Nothing more is delivered, and `run` returns once any read that it is in has."""
        self._cancelled.set()

    def run(self) -> None:
        """Returns at the end of a recording, or once cancelled. A feed's faults are notices, and not errors."""
        delay = FIRST_DELAY
        while not self._cancelled.is_set():
            started = monotonic()
            link, error = self._attempt()
            is_recording = not self._dialler or (link is not None and self._was_recording(link))
            is_whole = not error or (link is not None and self._has_heard_all(link))
            is_waiting = link is not None and link.is_datagrams and isinstance(error, TimedOutError)
            if is_recording or (error and not (is_waiting or self._patient or self._has_heard())):
                self._finish(None if is_whole else error)
                return
            cause = NOTHING if is_waiting else getattr(error, "strerror", None) or str(error or "the feed ended")
            self._lose(link, cause)
            if not is_waiting:  # a sender of datagrams is heard only while the socket is open
                delay = FIRST_DELAY if link and monotonic() - started > STEADY else delay
                self._cancelled.wait(delay)
                delay = min(2 * delay, LONGEST_DELAY)

    def _attempt(self) -> tuple[Link | None, ValueError | OSError | None]:
        """Connect, and read until the connection ends. Returns it, if there was one, and what ended it."""
        link = None
        try:
            with self._connect() as link:
                self._read(link)
        except BareRtpError:
            assert self._dialler
            self._dialler.is_bare_rtp = True
            return self._attempt()
        except (ValueError, OSError) as error:
            return link, error
        return link, None

    def _lose(self, link: Link | None, cause: str) -> None:
        for each in self._subscriptions:
            each.report_outage("disconnected", cause)
            if not each.timeline.paced:  # HLS, whose segments' numbers say what is missed
                each.timeline.interrupt(0.0)
            else:
                each.timeline.interrupt(None, may_repeat=not (link and link.is_datagrams))
        self._deliver()

    def _connect(self) -> AbstractContextManager[Link]:
        track = self._subscriptions[0].selection.track if self._subscriptions else None
        return self._dialler.connect(track) if self._dialler else local_link(self.name, track)

    def _has_heard(self) -> bool:
        return any(each.n_frames for each in self._subscriptions)

    def _has_heard_all(self, link: Link) -> bool:
        """RTSP and RTMP state the length of a recording, but may end it with an error."""
        lengths = [each.timeline.position for each in self._subscriptions if isinstance(link.source, str)]
        return link.is_live and any(abs(length - (link.duration or math.inf)) < 2 for length in lengths)

    def _was_recording(self, link: Link) -> bool:
        """Whether a new connection would only repeat the one that has just ended."""
        self._deliver(flush=True)
        if link.may_end and self._dialler and not self._cancelled.is_set():
            return self._dialler.was_recording()
        return not link.is_live or self._has_heard_all(link)

    def _finish(self, error: ValueError | OSError | None) -> None:
        for each in self._subscriptions:
            each.timeline.finish()
        self._deliver()
        if self._subscriptions and not self._has_heard():
            error = error or self._subscriptions[0].failure()
        if self._cancelled.is_set() or not error:
            return
        if isinstance(error, ValueError):
            raise named(error, self.name) from None
        raise error if error.filename else AudioError(f"{shown(self.name)}: {error.strerror}") from None

    def _read(self, link: Link) -> None:
        self._connected_at = self._restarted_at = looked_at = monotonic()
        if isinstance(tape := link.source, Tape):
            tape.before_waiting = lambda: self._look_round(link, tape)
            for _ in self._demuxer.read(link):
                pass
            return
        for _ in self._demuxer.read(link):
            if self._cancelled.is_set():
                return
            if not link.is_live:
                self._deliver()
            elif (now := monotonic()) - looked_at >= BLOCK:
                looked_at = now
                self._demuxer.retune()
                if self._watch(link, now, now):
                    raise AudioError(self._starvation(self._subscriptions[0], link))
                self._deliver(flush=True)

    def _look_round(self, link: Link, tape: Tape) -> None:
        """Called from within FFmpeg's reads, which do not return while bytes come that it has no use for."""
        if self._cancelled.is_set():
            tape.stop()
            return
        self._demuxer.retune()
        now = monotonic()
        if self._watch(link, tape.arrived_at, now) and now - self._restarted_at > link.patience:
            self._restarted_at = now  # the format may have changed unannounced
            if self._demuxer.is_transport_stream or link.is_datagrams:
                tape.splice(None)
            elif link.is_live:
                raise AudioError(self._starvation(self._subscriptions[0], link))
        self._deliver(flush=True)

    def _watch(self, link: Link, arrived_at: float, now: float) -> bool:
        """Report outages. Returns whether bytes come and nobody has audio from them."""
        subscriptions, patience, n_starved = self._subscriptions, link.patience, 0
        is_quiet = link.is_live and now - max(arrived_at, self._connected_at) > patience
        for each in subscriptions:
            if each.starved_for(arrived_at, now) > patience and not is_quiet:
                each.report_outage("no_audio", self._starvation(each, link))
                n_starved += 1
            elif is_quiet:
                each.report_outage("no_audio" if link.complaint else "disconnected", link.complaint or NOTHING)
        return 0 < n_starved == len(subscriptions)

    def _starvation(self, subscription: Subscription, link: Link) -> str:
        if subscription.fault:
            return f"data arrives, but {subscription.fault}"
        if subscription.n_damaged:
            return "data arrives, but its audio cannot be decoded; it may be scrambled"
        if subscription.programme is not None and self._demuxer.is_transport_stream:
            return f"data arrives, but no audio of programme {subscription.programme}"
        return "data arrives, but no audio in a known format"

    def _deliver(self, flush: bool = False) -> None:
        for each in self._subscriptions:
            timeline = each.timeline
            if flush:
                timeline.decide()
                timeline.flush()
            ready, timeline.ready = timeline.ready, []
            for item in ready:
                if not self._cancelled.is_set():
                    each.deliver(item)
