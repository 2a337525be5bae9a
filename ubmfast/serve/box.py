"""All the feeds of one server: starting them, changing them on a reload, and the chores between events."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from ubmfast.models.encoder import Encoder
from ubmfast.models.files import load_model
from ubmfast.recordings.bank import SpeakerBank
from ubmfast.serve import inputs
from ubmfast.serve.config import Config, blaming
from ubmfast.serve.hearing import Hearing
from ubmfast.serve.inputs import Input, Tuning
from ubmfast.serve.record import DAY, Record
from ubmfast.serve.recorder import Recorder
from ubmfast.serve.station import Station

TICK = 0.5  # seconds
CHORES_EVERY = 3.0  # seconds; the most that a power cut takes from the record
SAVE_EVERY = 300.0  # seconds between a feed's checkpoints. They hold only voices, so flash memory can be spared.
PRUNE_EVERY = 600.0
ALL_CLIPS, FEWEST_CLIPS, MOST_CLIPS = 192, 3, 32  # in the server, and for one feed; a clip is 128 kB

log = logging.getLogger(__name__)


def open_bank(config: Config) -> SpeakerBank:
    """A bank belongs to one encoder: the user's own, if any feed has one."""
    encoder = None
    for feed in config.feeds.values():
        with blaming(f"feeds.{feed.name}.model"):
            if not encoder and feed.model and isinstance(model := load_model(feed.model), Encoder):
                encoder = model
    with blaming("speakers"):
        return SpeakerBank(config.bank, create=True, model=encoder)


def prepare(config: Config, bank: SpeakerBank, names: Iterable[str], is_real: bool = True) -> dict[str, Hearing]:
    """Check those feeds, and load their models."""
    for name in names if is_real else ():
        inputs.check(config.feeds[name])
    return {name: Hearing(config.feeds[name], bank, config.data) for name in names}


class Box:
    """`stations` is replaced and never changed, so any thread may read it. Hold `lock` to change feeds or names."""

    def __init__(self, config: Config, recorder: Recorder, tuning: Tuning | None = None) -> None:
        self.config, self.recorder, self._tuning = config, recorder, tuning
        self.bank = open_bank(config)
        self.stations: dict[str, Station] = {}
        self.reloaded = True
        self.lock = threading.RLock()
        self._inputs: dict[object, Input] = {}
        self._stopping, self._timers = threading.Event(), list[threading.Thread]()
        self._saved_at: dict[str, float] = {}
        self._pruned_at = -PRUNE_EVERY
        self._bank_seen = self._bank_version()
        self._complaints: dict[str, str] = {}

    def start(self) -> None:
        if not self.config.bank.exists():
            with blaming("speakers"):
                self.bank.save()  # so that it is this user's, even if root is the first to enrol someone
        self.apply(self.config)
        for every, work in ((TICK, self._tick), (CHORES_EVERY, self._do_chores)):
            self._timers.append(threading.Thread(target=self._repeat, args=(every, work), daemon=True))
            self._timers[-1].start()

    def apply(self, config: Config) -> None:
        """Feeds whose settings are the same are not touched. If this raises an error, nothing is."""
        for key in ("listen", "data", "speakers"):
            if getattr(config, key) != getattr(self.config, key):
                raise ValueError(f"{key}: changes only when the server is restarted")
        with self.lock:
            running = {name: station.config for name, station in self.stations.items() if not self._has_ended(name)}
        changed = [name for name, feed in config.feeds.items() if running.get(name) != feed]
        hearings = prepare(config, self.bank, changed, is_real=not self._tuning)
        with self.lock:
            self.config = config
            self._replace(hearings)

    def close(self) -> None:
        self._stopping.set()
        for timer in self._timers:
            timer.join()
        with self.lock:
            for each in self._inputs.values():
                each.cancel()
            for station in self.stations.values():
                station.close()
            self.recorder.flush()
            self.save(self.stations.values())
            deadline = time.monotonic() + 1  # for the receivers to leave FFmpeg before Python ends
            for each in self._inputs.values():
                each.join(deadline - time.monotonic())

    def save(self, stations: Iterable[Station]) -> None:
        for station in stations:
            self._saved_at[station.config.name] = time.monotonic()
            if saved := station.capture():
                self._attempt("a state cannot be saved", partial(station.hearing.save, saved))

    def _has_ended(self, name: str) -> bool:
        return not self._inputs[inputs.address(self.stations[name].config)].thread.is_alive()

    def _replace(self, hearings: dict[str, Hearing]) -> None:
        """Start those feeds, in place of any of the same names, and stop those that are no longer listed."""
        stations, feeds = dict(self.stations), self.config.feeds
        for name in [name for name in stations if name in hearings or name not in feeds]:
            station = stations.pop(name)
            self._inputs[inputs.address(station.config)].remove(station)
            station.close(for_good=name not in feeds)
            self.save([station])
        wanted = {inputs.address(feed) for feed in feeds.values()}
        for key, each in list(self._inputs.items()):
            if key not in wanted or not (each.stations or each.thread.is_alive()):
                self._inputs.pop(key).cancel()
        for name, hearing in hearings.items():
            mark, key = self.recorder.mark(name) or {}, inputs.address(hearing.config)
            feed = hearing.resume(mark.get("feed"))
            stations[name] = Station(hearing, feed, mark.get("alarms", {}), self.recorder.add)
            if key not in self._inputs:
                self._inputs[key] = Input(hearing.config, self._tuning or inputs.tune)
            self._inputs[key].add(stations[name])
            self._saved_at.setdefault(name, time.monotonic() - SAVE_EVERY + 30)
        for each in self._inputs.values():
            if each.thread.ident is None:  # only now, so that no programme misses the start
                each.thread.start()
        for station in stations.values():
            station.clips.most = min(max(ALL_CLIPS // len(stations), FEWEST_CLIPS), MOST_CLIPS)
        self.stations = {name: stations[name] for name in feeds}

    def _repeat(self, every: float, work: Callable[[], None]) -> None:
        while not self._stopping.wait(every):
            try:
                work()
            except Exception:
                log.exception("an internal error")

    def _attempt(self, failure: str, work: Callable[[], object]) -> None:
        """A full disk must not take the feeds off the air, nor say so every few seconds."""
        try:
            work()
            self._complaints.pop(failure, None)
        except (OSError, ValueError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if self._complaints.get(failure) != cause:
                log.warning("%s (%s)", failure, cause)
            self._complaints[failure] = cause

    def _tick(self) -> None:
        for station in self.stations.values():
            station.tick()

    def _do_chores(self) -> None:
        """All that may wait for the disk."""
        self._attempt("the record cannot be tidied", self._tidy_record)
        with self.lock:
            self._attempt("the bank cannot be read", self._follow_bank)
            failed = [station for station in self.stations.values() if station.is_due_a_restart]
            if failed:
                self._replace({station.config.name: station.hearing for station in failed})
            due = [s for name, s in self.stations.items() if time.monotonic() - self._saved_at[name] >= SAVE_EVERY]
            self.save(due[: 1 + len(self.stations) // 32])  # a few at a time, which spreads them out

    def _tidy_record(self) -> None:
        with closing(Record(self.config.data)) as record:
            record.sync()
            if time.monotonic() - self._pruned_at >= PRUNE_EVERY:
                ages = self.config.keep_days, self.config.keep_airtime_days
                if not record.prune(*(time.time() - days * DAY for days in ages)):
                    self._pruned_at = time.monotonic()

    def _bank_version(self) -> object:
        status = self.config.bank.stat() if self.config.bank.exists() else None
        return status and (status.st_ino, status.st_mtime_ns)

    def _follow_bank(self) -> None:
        """`ubmfast enroll` may have changed it."""
        if (version := self._bank_version()) != self._bank_seen:
            self.bank.refresh()
            self._bank_seen = version
