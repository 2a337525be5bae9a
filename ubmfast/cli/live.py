"""`ubmfast segment` on a live input: events as they are decided, until the input ends or a signal comes."""

import argparse
import json
import queue
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

from ubmfast.audio.names import is_url
from ubmfast.audio.opening import pick_channel
from ubmfast.audio.raw import read_raw
from ubmfast.audio.source import Item, Notice, Source, SourceClock, silence
from ubmfast.cli.messages import complain
from ubmfast.cli.signals import handling
from ubmfast.io.formats import Format
from ubmfast.storage.archive import read_archive, write_archive
from ubmfast.storage.files import sole_user, sole_writer
from ubmfast.stream import checkpoint
from ubmfast.stream.configuration import configure
from ubmfast.stream.events import Change, Event, Speech, Turn
from ubmfast.stream.listening import take
from ubmfast.stream.segmenter import Segmenter

POLL = 0.1  # seconds between looks at the signals and the timers while no audio comes
CHECKPOINT_EVERY = 60.0  # seconds; often enough to keep the speakers, and seldom enough for flash memory

Layout = tuple[int, int]


@contextmanager
def _open(args: argparse.Namespace, layout: Layout | None) -> Iterator[Source]:
    (name,) = args.inputs
    if args.raw:
        with open(0 if name == "-" else name, "rb", 0, closefd=name != "-") as file:
            yield pick_channel(read_raw(file.fileno(), args.raw, args.rate, args.channels or 1), args.channel)
    elif is_url(name):
        from ubmfast.audio.feeds import follow

        yield follow(name, args.track, args.channel, layout)
    else:
        from ubmfast.audio.decoding import decode

        with decode(name, args.track, args.channel, layout) as source:
            yield source


def _read(
    args: argparse.Namespace, layout: Layout | None, inbox: "queue.Queue[Source | Item | Exception | None]"
) -> None:
    """Runs on its own thread, so that a read that blocks never delays a signal, a checkpoint or a status line."""
    try:
        with _open(args, layout) as source:
            inbox.put(source)
            for item in source.items:
                inbox.put(item)
        inbox.put(None)
    except Exception as error:
        inbox.put(error)


class Listener:
    def __init__(self, args: argparse.Namespace, new_segmenter: Callable[[int, int], Segmenter]) -> None:
        self.args, self.new_segmenter, self.clock = args, new_segmenter, SourceClock()
        self.segmenter: Segmenter | None = None
        self.stopping = self.speaking = False
        self.reported_until = 0.0  # by the run before, which closed its last turn there
        self.unsaved = 0.0  # seconds that the run before may have reported after its last checkpoint
        self.notices: Counter[str] = Counter()
        self.lost, self.heard_at = 0.0, time.time()
        self.saved_at = self.status_at = time.monotonic()
        self.status_cpu = time.process_time()
        if args.state and args.state.exists():
            with read_archive(args.state, "stream state", "state") as (header, arrays):
                self.segmenter = new_segmenter(header["sample_rate"], header["channels"])
                run = header.get("run", {})
                self.reported_until = float(run.get("reported_until", 0))
                self.unsaved = min(max(0, time.time() - run.get("crash_after", time.time())), CHECKPOINT_EVERY + 1)
                if "speakers" in header["stages"]:  # it may have given out labels too, though hardly one a second
                    header["stages"]["speakers"]["n_labels"] += int(self.unsaved)
                checkpoint.restore(self.segmenter, header, arrays)

    def stamp(self, stream_time: float) -> dict[str, float | str]:
        assert self.segmenter
        wall = datetime.fromtimestamp(self.heard_at - (self.segmenter.time - stream_time), UTC)
        return {**self.clock.stamp(stream_time), "wall_time": wall.isoformat(timespec="milliseconds")}

    def _save(self, stopping: bool) -> None:
        if self.args.state and self.segmenter:
            header, arrays = checkpoint.capture(self.segmenter)
            run = {"reported_until": self.segmenter.time if stopping else self.reported_until}
            header["run"] = run if stopping else {**run, "crash_after": time.time()}
            with sole_writer(self.args.state):
                write_archive(self.args.state, "state", header, arrays, 0o600)
        self.saved_at = time.monotonic()

    def _status(self) -> None:
        now, cpu = time.monotonic(), time.process_time()
        figures = {
            "type": "status",
            "audio_seconds": round(self.segmenter.time, 3) if self.segmenter else 0,
            "load": round((cpu - self.status_cpu) / (now - self.status_at), 5),
            "speakers": self.segmenter.n_speakers if self.segmenter else 0,
            "gaps": self.notices["gap"] + self.notices["disconnected"],
            "gap_seconds": round(self.lost, 3),
            "corrupt": self.notices["corrupt"],
        }
        print(json.dumps(figures), file=sys.stderr, flush=True)
        self.status_at, self.status_cpu = now, cpu

    def _keep_time(self) -> None:
        if self.args.status and time.monotonic() - self.status_at >= self.args.status:
            self._status()
        if time.monotonic() - self.saved_at >= CHECKPOINT_EVERY:
            try:
                self._save(stopping=False)
            except OSError as error:  # a full disk must not take the stream off the air
                complain(error)
                self.saved_at = time.monotonic()

    def _fresh(self, found: list[Event | Notice]) -> Iterator[Event | Notice]:
        """Leave out what the run before a restart reported when it stopped."""
        for event in found:
            if isinstance(event, Notice):
                self.notices[event.kind] += 1
                self.lost += event.seconds
                complain(str(event))
            elif isinstance(event, Turn):
                if event.end <= self.reported_until:
                    continue
                event = replace(event, start=max(event.start, self.reported_until))
                if self.reported_until and not self.speaking:
                    self.speaking = True
                    yield Speech(event.start, True, event.decided_at)
            elif isinstance(event, Change):
                if event.time < self.reported_until:
                    continue
            elif event.time < self.reported_until or (self.reported_until and event.active == self.speaking):
                continue
            else:
                self.speaking = event.active
            yield event

    def _begin(self, source: Source) -> Iterator[Item]:
        if not self.segmenter:
            self.segmenter = self.new_segmenter(source.sample_rate, source.channels)
        elif (self.segmenter.sample_rate, self.segmenter.channels) != (source.sample_rate, source.channels):
            saved = f"{self.segmenter.sample_rate} Hz with {self.segmenter.channels} channels"
            raise ValueError(f"{self.args.state}: saved from an input of {saved}; delete it to start afresh")
        if self.unsaved:
            yield Notice(
                "restart", "the last run did not stop cleanly; the clock skips what it may have reported", self.unsaved
            )
            yield from silence(self.unsaved, source.sample_rate, source.channels)

    def events(self) -> Iterator[Event | Notice]:
        inbox: queue.Queue[Source | Item | Exception | None] = queue.Queue(64)
        layout = (self.segmenter.sample_rate, self.segmenter.channels) if self.segmenter else None
        threading.Thread(target=_read, args=(self.args, layout, inbox), daemon=True).start()
        failure, begun = None, False
        while not self.stopping:
            self._keep_time()
            try:
                received = inbox.get(timeout=POLL)
            except queue.Empty:
                continue
            if received is None or isinstance(received, Exception):
                failure = received
                break
            for item in self._begin(received) if isinstance(received, Source) else [received]:
                assert self.segmenter
                self.heard_at = time.time()
                yield from self._fresh(take(self.segmenter, self.clock, item))
            if not begun:
                begun = True
                self._save(stopping=False)  # a state file that cannot be written shows now, not in a minute
        if self.segmenter and begun:
            try:
                self._save(stopping=True)  # before the stream is finished, so that it can go on
            except OSError as error:
                failure = error
            yield from self._fresh([*self.segmenter.finish()])
        if failure:
            raise failure


def run_live(args: argparse.Namespace, name: str, destination: Path | None, layout: Format) -> int:
    settings, model, bank = configure(args.preset, args.model, args.latency, args.speakers)
    with ExitStack() as stack:
        if args.state:
            stack.enter_context(sole_user(args.state))
        listener = Listener(args, partial(Segmenter, preset=settings, model=model, speakers=bank))
        # A feed cannot be replayed, so what an earlier run wrote is never thrown away.
        out = stack.enter_context(open(destination, "a", encoding="utf-8")) if destination else sys.stdout
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.enter_context(handling(number, lambda: setattr(listener, "stopping", True)))
        continued = destination is not None and destination.is_file() and destination.stat().st_size > 0
        lines = layout.lines(name, listener.events(), listener.stamp)
        for line in islice(lines, layout.heading_lines * continued, None):
            print(line, end="", file=out, flush=True)
    return 0
