"""One thread and one connection for each address, shared by all the feeds that name it."""

import logging
import os
import re
import stat
import threading
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ubmfast.audio.datagrams import port_of
from ubmfast.audio.names import is_feed_file, is_url, scheme, shown
from ubmfast.audio.network import SCHEMES
from ubmfast.audio.raw import SAMPLE_BYTES, read_raw
from ubmfast.audio.receiver import Receiver
from ubmfast.audio.source import Delivery, Layout, Selection, check_channel
from ubmfast.serve.config import FeedConfig, blaming
from ubmfast.serve.station import Station

BATCH = 0.1  # seconds for which datagrams gather; waking costs more than decoding does
RETRY = 1.0  # seconds

log = logging.getLogger(__name__)


class Receiving(Protocol):
    def listen(self, deliver: Callable[..., None], selection: Selection, layout: Layout | None, /) -> Any: ...
    def drop(self, subscription: Any, /) -> None: ...
    def run(self) -> None: ...
    def cancel(self) -> None: ...


Tuning = Callable[[FeedConfig], Receiving]


class RawReceiver:
    """Bare PCM from a pipe, until its writer closes it. Each listener may take a channel of its own."""

    def __init__(self, config: FeedConfig) -> None:
        self._config, self._listeners = config, list[tuple[Callable[[Delivery], None], int | None]]()
        self._is_cancelled = False

    def listen(self, deliver: Callable[[Delivery], None], selection: Selection, layout: Layout | None) -> Any:
        channels = (self._config.channels or 1) if selection.channel is None else 1
        deliver(Layout(self._config.rate or 0, channels))
        self._listeners = [*self._listeners, (deliver, selection.channel)]
        return deliver

    def drop(self, subscription: Any) -> None:
        self._listeners = [listener for listener in self._listeners if listener[0] != subscription]

    def cancel(self) -> None:
        self._is_cancelled = True

    def run(self) -> None:
        config = self._config
        with open(0 if config.url == "-" else config.url, "rb", 0, closefd=config.url != "-") as file:
            for item in read_raw(file.fileno(), config.raw or "", config.rate or 0, config.channels or 1).items:
                if self._is_cancelled:
                    return
                for deliver, channel in self._listeners:
                    deliver(item[:, [channel]] if channel is not None and isinstance(item, np.ndarray) else item)


def tune(config: FeedConfig) -> Receiving:
    return RawReceiver(config) if config.raw else Receiver(config.url, patient=True, batch=BATCH)


def address(config: FeedConfig) -> object:
    """Feeds that agree in this share an input."""
    own_playlist = (config.track or 0) if scheme(config.url).startswith("http") else 0  # as each track of HLS has
    return config.url, own_playlist, config.raw, config.rate, config.channels


def check(config: FeedConfig) -> None:
    """Refuse what could never be heard. What may yet come right, such as a server that is down, is for an alarm."""
    key, url = f"feeds.{config.name}", config.url
    with blaming(f"{key}.url"):
        if is_url(url) and scheme(url) not in SCHEMES:
            raise ValueError(f"{scheme(url)} is not built in; have ffmpeg relay it, with `-c copy -f mpegts udp://...`")
        if scheme(url) in ("udp", "rtp"):
            port_of(url)
        if not is_url(url) and not os.path.exists(url) and re.search(r":\d+(/|$)", url):
            raise ValueError("an address starts with its protocol, as in udp://239.0.0.1:5000")
        if is_url(url) and config.raw:
            raise ValueError("raw PCM is read from a pipe, and not from the network")
        if not is_url(url) and url != "-" and stat.S_ISFIFO(os.stat(url).st_mode) == is_feed_file(url):
            raise ValueError("give an address, a named pipe, or an .sdp, .m3u or .pls file; `segment` reads recordings")
    if config.raw:
        if config.raw not in SAMPLE_BYTES:
            raise ValueError(f"{key}.raw: choose from {', '.join(SAMPLE_BYTES)}")
        with blaming(f"{key}.channel"):
            check_channel(config.channel, config.channels or 1)


class Input:
    """Keeps a receiver running. A named pipe is opened again for its next writer; a recording is heard once."""

    def __init__(self, config: FeedConfig, tuning: Tuning) -> None:
        self._config, self._tuning = config, tuning
        self._receiver = tuning(config)
        self.stations: dict[Station, Any] = {}  # each with its subscription
        self._lock, self._cancelled = threading.Lock(), threading.Event()
        self.thread = threading.Thread(target=self._run, name=f"feed {config.name}", daemon=True)

    def add(self, station: Station) -> None:
        with self._lock:
            self.stations[station] = self._listen(station)

    def remove(self, station: Station) -> None:
        with self._lock:
            self._receiver.drop(self.stations.pop(station))

    def cancel(self) -> None:
        with self._lock:
            self._cancelled.set()
            self._receiver.cancel()

    def join(self, seconds: float) -> None:
        if self.thread.is_alive() and not self._config.raw:  # which waits for its pipe, and holds nothing
            self.thread.join(seconds)

    def _listen(self, station: Station) -> Any:
        selection = Selection(station.config.program, station.config.track, station.config.channel)
        return self._receiver.listen(station.deliver, selection, station.feed.layout)

    def _run(self) -> None:
        url = self._config.url
        while True:
            cause, comes_back = "the input has ended", not (is_url(url) or is_feed_file(url) or url == "-")
            try:
                self._receiver.run()
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or str(error)
            except Exception as error:
                cause, comes_back = f"an internal error ({type(error).__name__})", url != "-"
                log.exception("%s", shown(url))
            with self._lock:
                if self._cancelled.is_set():
                    return
                for station in self.stations:
                    station.interrupt(cause)
            if not comes_back or self._cancelled.wait(RETRY):
                return
            with self._lock:
                if self._cancelled.is_set():
                    return
                self._receiver = self._tuning(self._config)
                self.stations = {station: self._listen(station) for station in self.stations}
