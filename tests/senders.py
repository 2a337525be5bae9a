"""Real senders on loopback, and a listener that can tell which moment of the source it is hearing.

The source is a tone that rises steadily, so its pitch is a clock that survives any codec.
"""

import os
import select
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import numpy as np
import pytest

from ubmfast.audio.receiver import Receiver
from ubmfast.audio.source import Filler, Layout, Notice

LOWEST, RISE = 300, 25  # Hz, and Hz a second
LONGEST_WAIT = 60  # seconds
_ports = count(20_000 + os.getpid() % 100 * 100, 2)  # below those that the kernel hands out by itself


def rising(seconds=120, start=0):
    """ffmpeg's options for the source."""
    tone = f"0.3*sin(2*PI*(t+{start})*({LOWEST}+{RISE / 2}*(t+{start})))"
    return ["-f", "lavfi", "-i", f"aevalsrc={tone}:s=48000:d={seconds}"]


def source_time(samples, rate):
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 2 * rate))
    return (spectrum.argmax() / 2 - LOWEST) / RISE


def wait_for(condition):
    deadline = time.monotonic() + LONGEST_WAIT
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


def free_port():
    """An even port that is free for TCP and UDP, as is the next."""
    for port in _ports:
        with suppress(OSError), socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            tcp.bind(("127.0.0.1", port))
            udp.bind(("127.0.0.1", port))
            return port
    raise AssertionError


def is_bound(port, protocol="udp"):
    with open(f"/proc/net/{protocol}") as table:
        return any(line.split()[1].endswith(f":{port:04X}") for line in table)


class Ear:
    """Keeps all that is delivered to it."""

    def __init__(self):
        self.rate, self.blocks, self.notices = 48000, [], []
        self.seconds = self.heard = 0.0  # with filler, and without
        self.delays = []  # of each block: when it came, less its time in the stream

    def __call__(self, item):
        if isinstance(item, Layout):
            self.rate = item.sample_rate
        elif isinstance(item, Notice):
            self.notices.append(Notice(item.kind, item.detail, item.seconds, self.seconds))
        elif isinstance(item, np.ndarray):
            self.blocks.append(item[:, 0].astype(np.float32))
            self.seconds += len(item) / self.rate
            if not isinstance(item, Filler):
                self.heard += len(item) / self.rate
                self.delays.append((self.seconds, time.monotonic() - self.seconds))

    @property
    def kinds(self):
        return [notice.kind for notice in self.notices]

    def hear(self, seconds):
        """Wait for this much more audio."""
        until = self.heard + seconds
        wait_for(lambda: self.heard >= until)

    def notice(self, kind):
        return wait_for(lambda: next((notice for notice in self.notices if notice.kind == kind), None))

    def offsets(self, start=0.0, end=np.inf):
        """The source's time less the stream's, for each quarter of a second that is all sound."""
        samples, size = np.concatenate(self.blocks), self.rate // 4
        windows = {at: samples[at : at + size] for at in range(int(start * self.rate), len(samples) - size, size)}
        loud = 0.2 * np.abs(samples).max()
        return np.array([
            source_time(window, self.rate) - (at + size / 2) / self.rate
            for at, window in windows.items()
            if at + size <= end * self.rate and np.abs(window).reshape(10, -1).max(1).min() > loud
        ])  # fmt: skip

    def assert_true_times(self, tolerance=0.1):
        assert np.ptp(self.offsets()) < tolerance, self.notices

    def assert_kept_to_wall_clock(self, outage):
        before, after = (min(d for at, d in self.delays if (at > outage.time + 0.01) == side) for side in (False, True))
        assert after == pytest.approx(before, abs=1), self.notices


class Files(SimpleHTTPRequestHandler):
    """It knows no Range. Its server's `requests` are the paths asked for, and `answer` may take a request over."""

    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(ConnectionError):
            if not self.server.answer(self):
                super().do_GET()

    def log_message(self, *_):
        pass


class Relay:
    """Passes TCP connections on, and can stall, cut or refuse them."""

    def __init__(self, port, tls=None):
        self.stalled = self.down = self.closed = False
        self.target, self.tls, self.n_cuts = port, tls, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pass, args=(self.listener.accept()[0],), daemon=True).start()

    def _pass(self, client):
        n_cuts = self.n_cuts
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(client)
            client = stack.enter_context(self.tls.wrap_socket(client, server_side=True)) if self.tls else client
            server = stack.enter_context(socket.create_connection(("127.0.0.1", self.target)))
            while not (self.down or self.closed) and n_cuts == self.n_cuts:
                for side in select.select([client] + [server] * (not self.stalled), [], [], 0.05)[0]:
                    if not (data := side.recv(1 << 16)):
                        return
                    (server if side is client else client).sendall(data)

    def close(self):
        self.closed = True
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Studio(ExitStack):
    """Starts senders, servers and listeners in a folder, and ends them all on leaving."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def run(self, program, *args):
        if not shutil.which(program):
            pytest.skip(f"needs the {program} program")
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = self.enter_context(subprocess.Popen([program, *map(str, args)], cwd=self.folder, **quiet))
        self.callback(process.kill)
        return process

    def ffmpeg(self, *args):
        return self.run("ffmpeg", "-y", *args)

    def encode(self, *args):
        assert self.ffmpeg(*args).wait(LONGEST_WAIT) == 0
        return self.folder / args[-1]

    def serve(self, answer=lambda request: False, tls=None):
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=self.folder)))
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        server.requests, server.answer = [], answer
        server.url = f"https://localhost:{server.server_port}" if tls else f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.callback(server.shutdown)
        return server

    def relay(self, port, tls=None):
        self.callback((relay := Relay(port, tls)).close)
        return relay

    def icecast(self, mount, *encoding, burst=65535):
        """Returns its port, once ffmpeg is sending to it."""
        port = free_port()
        owner = "<changeowner><user>nobody</user><group>nogroup</group></changeowner>" * (os.getuid() == 0)
        (self.folder / "icecast.xml").write_text(
            f"<icecast><hostname>127.0.0.1</hostname><limits><burst-size>{burst}</burst-size></limits>"
            "<authentication><source-password>key</source-password></authentication>"
            f"<listen-socket><port>{port}</port><bind-address>127.0.0.1</bind-address></listen-socket>"
            "<paths><logdir>.</logdir><webroot>.</webroot></paths>"
            f"<logging><accesslog>-</accesslog><errorlog>-</errorlog></logging><security>{owner}</security></icecast>"
        )
        self.run("icecast2", "-c", "icecast.xml")
        wait_for(lambda: is_bound(port, "tcp"))
        self.ffmpeg("-re", *rising(), *encoding, f"icecast://source:key@127.0.0.1:{port}/{mount}")
        return port

    def listen(self, address, *selections, **options):
        """An ear for each selection, all on one receiver."""
        self.receiver = receiver = Receiver(str(address), **options)
        ears = [Ear() for _ in selections or [None]]
        for ear, selection in zip(ears, selections or [None], strict=True):
            ear.subscription = receiver.listen(ear, selection)
        self.thread = threading.Thread(target=receiver.run, daemon=True)
        self.thread.start()
        self.callback(self.thread.join, 20)
        self.callback(receiver.cancel)
        return ears if len(ears) > 1 else ears[0]


def side_by_side(request, tmp_path_factory):
    """Starts at once each chosen test's `scenario`, as they spend their time waiting. Yields their futures."""

    def play(scenario, folder):
        with Studio(folder) as studio:
            scenario(studio)

    items = [item for item in request.session.items if item.module is request.module and hasattr(item, "callspec")]
    chosen = [item.callspec.params["scenario"] for item in items if "scenario" in item.callspec.params]
    with ThreadPoolExecutor(len(chosen)) as pool:
        futures = {}
        for scenario in chosen:
            futures[scenario] = pool.submit(play, scenario, tmp_path_factory.mktemp("feed"))
            time.sleep(0.3)  # so that they do not all start their programs at once
        yield futures
