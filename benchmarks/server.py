"""`ubmfast serve`, sent to by ffmpeg on loopback: the cost of 64 feeds, and a record after 30 kills. Linux only.

    python benchmarks/server.py [load | kills | --write]

Exits with 1 if a target is missed.
"""

import http.client
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from timing import USERS_ENVIRONMENT

# isort: split
import av
import numpy as np
from report import ARGUMENTS, MACHINE, Target, figure, publish, table

from ubmfast.cli.demo import BULLETIN
from ubmfast.serve.record import moment

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import Server, eventually, free_ports, sent_events

N_FEEDS, N_SENDERS = 64, 8
WARM_UP, MEASURED = 15, 60  # seconds
N_KILLS, N_KILLED_FEEDS = 30, 4


def encode(path: Path, seconds: float, variant: int, gaps: bool = False) -> Path:
    """The bulletin as 48 kHz stereo MP2 in MPEG-TS, from another place and at another speed for each variant."""
    sound = f"aresample=48000,asetrate={48000 + 1500 * (variant - 3)},aresample=48000,atrim=start={7 * variant}"
    sound += ",asetpts=N/SR/TB" + ",volume=0:enable='gt(mod(t,40),28)'" * gaps
    command = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", BULLETIN, "-af", sound, "-t", str(seconds)]
    subprocess.run([*command, "-ac", "2", "-c:a", "mp2", "-b:a", "192k", path], check=True)
    return path


@contextmanager
def sending(path: Path, ports: list[int]) -> Iterator[subprocess.Popen]:
    outputs = [word for port in ports for word in f"-c copy -f mpegts udp://127.0.0.1:{port}?pkt_size=1316".split()]
    with subprocess.Popen(["ffmpeg", "-nostdin", "-v", "error", "-re", "-i", path, *outputs]) as sender:
        try:
            yield sender
        finally:
            sender.kill()


def feeds(ports: list[int]) -> str:
    return "".join(f'[feeds.f{n}]\nurl = "udp://127.0.0.1:{port}"\n' for n, port in enumerate(ports))


class Client(threading.Thread):
    """Follows /events as a browser would: it reconnects, and gives the last id that it had."""

    def __init__(self, server: Server) -> None:
        super().__init__(daemon=True)
        self.server, self.events, self.arrivals, self.is_done = server, [], [], False
        self.start()

    def run(self) -> None:
        while not self.is_done:
            headers = {"Last-Event-ID": self.events[-1]["id"] if self.events else 0}
            with suppress(OSError, http.client.HTTPException), self.server.open("/events", None, headers) as stream:
                for event in sent_events(stream):
                    self.arrivals.append(time.time())
                    self.events.append(event)
            time.sleep(0.2)


def process_figure(server: Server, file: str, key: str) -> int:
    lines = Path(f"/proc/{server.process.pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))


def load(server: Server) -> list[Target]:
    files = [encode(server.folder / f"{n}.ts", WARM_UP + MEASURED + 3, n) for n in range(N_SENDERS)]
    with av.open(files[0]) as container:
        sent = sum(frame.samples for frame in container.decode(audio=0)) / 48000
    server.write(feeds(ports := free_ports(N_FEEDS)))
    client = Client(server.start(env=USERS_ENVIRONMENT))
    with ExitStack() as stack:
        senders = [stack.enter_context(sending(path, ports[n::N_SENDERS])) for n, path in enumerate(files)]
        time.sleep(WARM_UP)
        began, cpu = time.time(), server.metrics()["process_cpu_seconds_total"]
        for _ in range(MEASURED // 15):  # as Prometheus would
            time.sleep(15)
            used, ended = server.metrics()["process_cpu_seconds_total"] - cpu, time.time()
        for sender in senders:
            sender.wait()
    time.sleep(7)  # in which the receivers give up waiting for more, and let go of their last frames
    client.is_done = True
    lost = max(sent - server.heard(f"f{n}") for n in range(N_FEEDS))
    # From when the audio that settled an event reached the server, so the decoding and the deciding count too.
    delays = [
        arrival - (moment(event) + event["decided_at"] - event.get("start", event.get("time")))
        for event, arrival in zip(client.events, client.arrivals, strict=False)
        if "decided_at" in event and began < arrival < ended
    ]
    assert len(delays) > 5 * N_FEEDS
    written = process_figure(server, "io", "write_bytes") / 1e6
    print(f"{len(delays)} events; median delay {np.median(delays):.3f} s; {written:.0f} MB written", file=sys.stderr)
    return [
        Target(f"CPU for {N_FEEDS} feeds, % of one core", 100 * used / (ended - began), "under", 20),
        Target("Peak memory, MB", process_figure(server, "status", "VmHWM") * 1024 / 1e6, "under", 250),
        Target("Audio lost on the worst feed, s", max(0, round(lost, 3)), "at most", 0),
        Target("From a decision to a client, the slowest event, s", max(delays), "under", 0.3),
    ]


def count_doubled(events: list[dict]) -> int:
    """Turns that cover the same audio, by either clock, and states that are announced twice running."""
    doubled = 0
    for feed in {event["feed"] for event in events}:
        own = [event for event in events if event["feed"] == feed]
        for before, after in pairwise(event for event in own if event["type"] == "turn"):
            length = before["end"] - before["start"]
            doubled += after["start"] < before["end"] - 1e-6 or moment(after) < moment(before) + length - 1
        for kind in ({"type": "speech"}, {"type": "alarm", "kind": "dead_air"}):
            states = [event["active"] for event in own if kind.items() <= event.items()]
            doubled += sum(before == after for before, after in pairwise(states))
    return doubled


def kills(server: Server) -> list[Target]:
    lives = [random.uniform(0, 2) if n % 5 == 4 else random.uniform(2, 11) for n in range(N_KILLS)]
    path = encode(server.folder / "long.ts", sum(lives) + 5 * N_KILLS, 3, gaps=True)
    server.write("[defaults]\ndead_air = 2\n" + feeds(ports := free_ports(N_KILLED_FEEDS)))
    client, cuts = Client(server.start()), []
    with sending(path, ports):
        for n, life in enumerate(lives):
            time.sleep(life)
            speaking = [] if n % 5 == 4 else [feed for feed in server.get("/api/feeds")["feeds"] if feed["speaker"]]
            cuts += [(feed["name"], moment({"wall_time": feed["turn_since"]}), time.time()) for feed in speaking]
            # Some runs end in good order first, so that later ones have a stale state to start from.
            if n % 10 == 5:
                server.stop()
                server.start()
            server.stop(signal.SIGKILL)
            server.launch() if n % 5 == 3 else server.start()  # some are killed as they start
        time.sleep(8)
    server.stop()
    events = server.start().events()
    eventually(lambda: len(client.events) >= len(events))
    client.is_done = True
    turns = [event for event in events if event["type"] == "turn"]
    assert len(turns) > N_KILLS
    ends = [(turn["feed"], moment(turn), moment(turn) + turn["end"] - turn["start"]) for turn in turns]
    unrecorded = [
        when - max([began, *(end for other, start, end in ends if other == feed and start < when)])
        for feed, began, when in cuts
    ]
    days = server.get("/api/airtime?from=2000-01-01")["days"]
    excess = sum(sum(day["speakers"].values()) for day in days) - sum(turn["end"] - turn["start"] for turn in turns)
    with closing(sqlite3.connect(server.folder / "data/record.sqlite")) as record:
        assert record.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    print(f"{len(events)} events, {len(turns)} turns, {len(cuts)} of them cut by a kill", file=sys.stderr)
    differences = sum(ours != theirs for ours, theirs in zip(events, client.events, strict=False))
    return [
        Target(f"Events doubled by {N_KILLS} kills", count_doubled(events), "at most", 0),
        Target("Events that a resuming client missed, or got twice", differences, "at most", 0),
        Target("Difference between the airtime and the sum of the turns, s", abs(excess), "under", 0.1),
        Target("The most that a kill took off an open turn, s", max(unrecorded), "under", 6),
    ]


def main() -> int:
    targets = []
    for part in (load, kills):
        if part.__name__ in (ARGUMENTS or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
                targets += part(server)
    rows = [[target.what, figure(target.found).removesuffix(".00")] for target in targets]
    publish("server", table(["", MACHINE], rows))
    for target in (missed := [target for target in targets if not target.holds]):
        print(f"Missed: {target.what}, which should be {target.side} {target.limit}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
