"""`ubmfast segment` on a live input: events as they are decided, until the input ends or a signal comes."""

import argparse
import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stderr
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast

from ubmfast.audio.opening import pick_channel
from ubmfast.audio.raw import read_raw
from ubmfast.audio.source import OUTAGES, Delivery, Layout, Notice, Selection
from ubmfast.cli.messages import complain
from ubmfast.cli.options import configured
from ubmfast.cli.outlets import Log, Messages, Outlet
from ubmfast.cli.signals import handling
from ubmfast.cli.statefile import StateFile
from ubmfast.io.formats import Format
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model
from ubmfast.storage.files import sole_user
from ubmfast.stream import checkpoint
from ubmfast.stream.channels import ChannelSegmenter
from ubmfast.stream.events import Event
from ubmfast.stream.feed import Feed
from ubmfast.stream.segmenter import Segmenter

POLL = 0.1  # seconds between looks at the signals and the timers while no audio comes
LAST_CHANCE = 2.0  # seconds that a blocked output is given once the run has been told to stop

Inbox = queue.Queue[Delivery | Exception | None]


def _stored_model(args: argparse.Namespace, header: dict[str, Any] | None) -> Model | Path | None:
    """The model that was asked for, or else the shipped encoder that a stored state ran on."""
    own = header["call"]["channels"][0] if header and "call" in header else header or {}
    if args.model or args.preset in ("lite", "paper") or "model" not in own:
        return cast(Path | None, args.model)
    return model if isinstance(model := checkpoint.model_of(own, None), Encoder) else None


def _new_segmenter(args: argparse.Namespace, header: dict[str, Any] | None) -> Callable[[int, int], Any]:
    settings, model, bank = configured(args, _stored_model(args, header), max_speakers=args.max_speakers)
    kind = ChannelSegmenter if args.speaker_per_channel else Segmenter
    return partial(kind, preset=settings, model=model, speakers=bank)


def _read(args: argparse.Namespace, layout: Layout | None, inbox: Inbox) -> None:
    """Runs on its own thread, so that a read that blocks never delays a signal, a checkpoint or a status line."""
    (name,) = args.inputs
    try:
        if args.raw:
            with open(0 if name == "-" else name, "rb", 0, closefd=name != "-") as file:
                source = pick_channel(read_raw(file.fileno(), args.raw, args.rate, args.channels or 1), args.channel)
                inbox.put(Layout(source.sample_rate, source.channels))
                for item in source.items:
                    inbox.put(item)
        else:
            from ubmfast.audio.receiver import Receiver  # a PCM-only install lacks PyAV

            receiver = Receiver(name)
            receiver.listen(inbox.put, Selection(args.program, args.track, args.channel), layout)
            receiver.run()
        inbox.put(None)
    except Exception as error:
        inbox.put(error)


class Status:
    """A line of figures on standard error, every so many seconds."""

    def __init__(self, every: float) -> None:
        self._every, self._at, self._cpu = every, time.monotonic(), time.process_time()

    def print_if_due(self, feed: Feed) -> None:
        if not self._every or (now := time.monotonic()) - self._at < self._every:
            return
        cpu = time.process_time()
        figures = {
            "type": "status",
            "audio_seconds": round(feed.time, 3),
            "load": round((cpu - self._cpu) / (now - self._at), 5),
            "speakers": feed.segmenter.n_speakers if feed.segmenter else 0,
            "gaps": sum(feed.notices[kind] for kind in ("gap", *OUTAGES)),
            "gap_seconds": round(feed.lost_seconds, 3),
            "corrupt": feed.notices["corrupt"],
        }
        sys.stderr.write(json.dumps(figures) + "\n")
        self._at, self._cpu = now, cpu


class Run:
    def __init__(self, args: argparse.Namespace, feed: Feed, state: StateFile | None, out: Outlet) -> None:
        self.args, self.feed, self.state, self.out = args, feed, state, out
        self.failure: Exception | None = None
        self.is_stopping = False
        self._status, self._is_stuck, self._state_fails = Status(args.status), False, False
        self._has_begun = False

    def stop(self) -> None:
        self.is_stopping = True

    def events(self) -> Iterator[Event | Notice]:
        """Each event's line must be with the output before the next is asked for."""
        inbox: Inbox = queue.Queue(64)
        threading.Thread(target=_read, args=(self.args, self.feed.layout, inbox), daemon=True).start()
        while not (self.is_stopping or self.out.is_closed or self.failure):
            found: list[Event | Notice] = []
            if self.out.is_full:
                time.sleep(POLL)
            else:
                try:
                    item = inbox.get(timeout=POLL)
                except queue.Empty:
                    pass
                else:
                    if item is None or isinstance(item, Exception):
                        self.failure = item
                        break
                    found = self._take(item)
            yield from self._said(found)
            self._status.print_if_due(self.feed)
            self._keep_state(bool(found))
        if self._has_begun:
            yield from self._said(self.feed.close())

    def _take(self, item: Delivery) -> list[Event | Notice]:
        if isinstance(item, Layout) and self.feed.layout not in (None, item):
            saved = "{} Hz with {} channels".format(*self.feed.layout or ())
            raise ValueError(f"{self.args.state}: saved from an input of {saved}; delete it to start afresh")
        self._has_begun = True
        return self.feed.take(item)

    def _said(self, found: list[Event | Notice]) -> list[Event | Notice]:
        for notice in found:
            if isinstance(notice, Notice):
                complain(str(notice))
        return found

    def _keep_state(self, has_events: bool) -> None:
        if not (self.state and self._has_begun):
            return
        if has_events:  # the note says that they are out, so it waits for that, unless the output is stuck
            self._is_stuck = not self.out.drain(0 if self._is_stuck else 1.0)
        is_first = self.state.is_new and not self.state.path.exists()
        try:
            self.state.note(self.feed, has_events)
            if self.state.is_due:
                self.state.save(self.feed)
                self._state_fails = False
        except OSError as error:
            if is_first:  # a state file that can never be written should show now, and not after a crash
                self.failure = error
            elif not self._state_fails:  # a full disk must not take the stream off the air
                complain(f"{self.state.path}: {error.strerror}")
            self._state_fails = True

    def end(self, suffix: str) -> None:
        while not (self.out.drain(POLL) or self.is_stopping or self.out.error):
            pass  # the input is over, so a slow reader may take its time
        self.out.drain(LAST_CHANCE)
        left = [] if self.out.is_closed else list(self.out.waiting)
        if self.state and self._has_begun:
            self.state.save(self.feed, {suffix: left})
        if self.failure:
            raise self.failure
        if left:
            fate = (
                "the next run with this --state will write them" if self.state and self._has_begun else "they are lost"
            )
            raise OSError(f"{self.out.name}: {len(left)} lines could not be written; {fate}")


def run_live(args: argparse.Namespace, name: str, destination: Path | None, layout: Format) -> int:
    maker, state = partial(_new_segmenter, args), StateFile(args.state) if args.state else None
    with ExitStack() as stack:
        messages = Messages(2, "standard error")
        stack.callback(messages.drain, LAST_CHANCE / 2)
        stack.enter_context(redirect_stderr(cast(TextIO, messages)))
        try:
            if state:
                stack.enter_context(sole_user(state.path))
            feed = state.load(maker, layout.suffix) if state else Feed(maker(None))
            heading = "".join(layout.lines(name, ()))
            out = Log(destination, heading, layout.whole_line) if destination else Outlet(1, "standard output")
            run = Run(args, feed, state, out)
            stack.enter_context(handling(signal.SIGINT, run.stop))
            stack.enter_context(handling(signal.SIGTERM, run.stop))
            # A log finds out by itself that it was moved, so a hang-up matters only if a terminal has gone.
            stack.enter_context(handling(signal.SIGHUP, run.stop if not destination and os.isatty(1) else lambda: None))
            for line in state.unwritten if state else ():
                out.write(line)
            is_continued = destination is not None and destination.is_file() and destination.stat().st_size > 0
            for line in islice(layout.lines(name, run.events(), feed.stamp), layout.heading_lines * is_continued, None):
                out.write(line)
            run.end(layout.suffix)
        except (OSError, ValueError) as error:  # said here, where standard error cannot block
            complain(error)
            return 1
    return 0
