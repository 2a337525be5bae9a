"""A real `ubmfast serve` on loopback, and a client for it. The benchmark uses them too."""

import http.client
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from signals import to_int16

ROOT = Path(__file__).parents[1]
PATIENCE = 60  # seconds, which only a failing test waits


def eventually(check):
    """The first true result of `check`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_ports(n):
    sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(n)]
    for each in sockets:
        each.bind(("127.0.0.1", 0))
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def pipe_feed(name, extra=""):
    return f'[feeds.{name}]\nurl = "{name}.pipe"\nraw = "s16le"\nrate = 16000\nfeed_lost = 0\n{extra}\n'


class Server:
    """Its feeds on named pipes are played to as fast as they will go."""

    def __init__(self, folder):
        self.folder, self.config, self.log = folder, folder / "box.toml", folder / "log"
        self.process, self.port, self.headers, self._pipes = None, 0, {}, {}

    def write(self, text):
        self.config.write_text(f'listen = "127.0.0.1:0"\ndata = "data"\n{text}')
        for name in re.findall(r"\w+\.pipe", text):
            if not (self.folder / name).exists():
                os.mkfifo(self.folder / name)

    def launch(self, *args, **options):
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "ubmfast", "serve", *(args or [self.config])]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, cwd=ROOT, **options)

    def start(self, *args, **options):
        self.launch(*args, **options)
        self.port = int(self.said(r"serving on http://127.0.0.1:(\d+)/")[1])
        return self

    def said(self, pattern):
        def look():
            is_running, text = self.process.poll() is None, self.log.read_text()
            found = re.search(pattern, text)
            assert found or is_running, text
            return found

        return eventually(look)

    def reload(self, text, expected="reloaded"):
        def count():
            return self.log.read_text().count(expected)

        before = count()
        self.write(text)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: count() > before)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        status = self.process.wait(PATIENCE)
        while self._pipes:
            os.close(self._pipes.popitem()[1])
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop(signal.SIGKILL)

    @contextmanager
    def open(self, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            usual = {"Content-Type": "application/json"} if body is not None else {}
            data = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request("GET" if body is None else "POST", path, data, usual | self.headers | (headers or {}))
            with connection.getresponse() as response:
                yield response

    def ask(self, path, body=None, headers=None):
        with self.open(path, body, headers) as response:
            data = response.read()
            return response.status, json.loads(data) if "json" in response.getheader("Content-Type") else data

    def get(self, path, body=None):
        status, answer = self.ask(path, body)
        assert status == 200, answer
        return answer

    def events(self, query=""):
        return self.get(f"/api/events?limit=10000&{query}")["events"]

    def feed(self, name):
        return next(feed for feed in self.get("/api/feeds")["feeds"] if feed["name"] == name)

    def metrics(self):
        lines = self.get("/metrics").decode().splitlines()
        return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}

    def heard(self, feed):
        return self.metrics()[f'ubmfast_audio_seconds_total{{feed="{feed}"}}']

    def play(self, feed, samples):
        """Returns once the server has heard it."""

        def connect():
            try:
                return os.open(self.folder / f"{feed}.pipe", os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return None

        if feed not in self._pipes:
            self._pipes[feed] = eventually(connect)
        goal, data = self.heard(feed) + len(samples) / 16000 - 1e-3, memoryview(to_int16(samples).tobytes())
        while data:
            assert select.select([], [self._pipes[feed]], [], PATIENCE)[1]
            data = data[os.write(self._pipes[feed], data) :]
        eventually(lambda: self.heard(feed) >= goal)

    def hang_up(self, feed):
        os.close(self._pipes.pop(feed))

    def turns(self, feed, n):
        """Once there are at least `n`."""
        return eventually(lambda: len(found := self.events(f"feed={feed}&type=turn")) >= n and found)


def sent_events(response):
    """The events of a stream of server-sent events, until it ends."""
    number = None
    for line in response:
        if line.startswith(b"id: "):
            number = int(line[4:])
        elif line.startswith(b"data: ") and line.endswith(b"\n"):
            event = json.loads(line[6:])
            assert event["id"] == number
            yield event
