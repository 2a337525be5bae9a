"""`ubmfast serve`, as a process: its feeds, its restarts and its reloads."""

import json
import os
import re
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from serving import ROOT, Server, eventually, free_ports, pipe_feed, sent_events
from signals import RATE, push_all, write_wav

import ubmfast

pytest.importorskip("aiohttp")
pytest.importorskip("prometheus_client")


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server
    assert "Traceback" not in (server.log.read_text() if server.log.exists() else "")


def alarms(server, n):
    found = eventually(lambda: len(found := server.events("type=alarm")) >= n and found)
    return [(alarm["feed"], alarm["kind"], alarm["active"]) for alarm in found]


def test_each_feed_gives_the_events_of_its_preset_and_the_report_adds_them_up(server, bulletin, cli):
    server.write(pipe_feed("one") + pipe_feed("two", 'preset = "lite"'))
    with server.start().open("/events") as stream:
        server.play("one", bulletin)
        server.play("two", bulletin)
        assert server.stop() == 0
        sent = list(sent_events(stream))
    report = cli("report", server.config, "--format", "csv")[1]
    for feed, preset in (("one", "broadcast"), ("two", "lite")):
        expected = [e for e in push_all(ubmfast.Segmenter(preset=preset), bulletin) if isinstance(e, ubmfast.Turn)]
        turns = [event for event in sent if (event["feed"], event["type"]) == (feed, "turn")]
        assert ubmfast.score(expected, [ubmfast.Turn(t["start"], t["end"], t["speaker"]) for t in turns]).der < 1
        totals = [line.split(",")[2:5] for line in report.splitlines() if f",{feed}," in line]
        heard, spoken = (sum(float(row[2]) for row in totals if row[0] == kind) for kind in ("heard", "speaker"))
        assert heard == pytest.approx(len(bulletin) / RATE, abs=0.2)
        assert spoken == pytest.approx(sum(turn.duration for turn in expected) * (feed == "one"), abs=0.5)
    assert server.start().events() == sent


def test_shares_of_what_is_on_air_go_on_across_a_restart(server, bulletin):
    model = replace(ubmfast.shipped_model("encoder-1"), n_logits=5)  # an encoder of the user's own, which tells content
    ubmfast.save_model(model, server.folder / "own.npz")
    samples = np.concatenate([bulletin[2 * RATE : 30 * RATE], np.zeros(12 * RATE, np.float32)])
    server.write(pipe_feed("one", 'model = "own.npz"'))
    for part in (samples[: 20 * RATE], samples[20 * RATE :]):
        server.start().play("one", part)
        server.stop()
    days = server.start().get("/api/airtime?from=2000-01-01")["days"]
    for kind, share in ubmfast.segment(samples, RATE, model=model).shares.items():
        assert sum(day["content"].get(kind, 0) for day in days) == pytest.approx(40 * share, abs=1.5)
    assert sum(sum(day["content"].values()) for day in days) == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize("preset", ["broadcast", "paper"])
def test_alarms_are_raised_once_and_cleared_across_a_kill(server, bulletin, preset):
    server.write(pipe_feed("one", f'preset = "{preset}"'))
    tone = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(12 * RATE) / RATE)
    server.start().play("one", np.concatenate([bulletin[: 8 * RATE], tone, np.zeros(12 * RATE)]))
    expected = [("one", "tone", True), ("one", "tone", False), ("one", "dead_air", True)]
    assert alarms(server, 3) == expected
    assert server.metrics()['ubmfast_alarm{feed="one",kind="dead_air"}'] == 1
    server.stop(signal.SIGKILL)
    server.start().play("one", np.concatenate([np.zeros(12 * RATE), bulletin[: 8 * RATE]]))
    assert alarms(server, 4) == [*expected, ("one", "dead_air", False)]
    assert server.feed("one")["alarms"] == []


def test_kills_close_the_open_turn_and_repeat_nothing(server, bulletin):
    server.write(pipe_feed("one"))
    seen = []
    for run, number in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]):
        server.start().play("one", bulletin[: 24 * RATE])  # which ends nine seconds into the second turn
        server.turns("one", 2 * run + 1)
        with closing(sqlite3.connect(server.folder / "data/record.sqlite")) as record:
            query = f"SELECT 1 FROM marks WHERE json_extract(mark, '$.feed.time') >= {24 * (run + 1)}"
            eventually(lambda: record.execute(query).fetchone())  # noqa: B023
        with server.open("/events", headers={"Last-Event-ID": seen[-1]["id"] if seen else 0}) as stream:
            seen += islice(sent_events(stream), len(server.events()) - len(seen))
        server.stop(number)
    turns = server.start().turns("one", 6)
    assert server.events()[: len(seen)] == seen
    assert all(before["end"] <= after["start"] for before, after in pairwise(turns))
    for run in range(3):
        assert 20.5 <= max(turn["end"] - 24 * run for turn in turns if turn["start"] < 24 * run + 20) <= 24.5
    assert not {turn["speaker"] for turn in turns[:2]} & {
        turn["speaker"] for turn in turns[2:]
    }  # no state was saved yet
    lost = {"feed": "one", "label": turns[0]["speaker"], "name": "Anna"}
    assert "only be given a known name" in server.ask("/api/speakers/name", lost)[1]["error"]
    server.play("one", bulletin[: 20 * RATE])
    turns = server.turns("one", len(turns) + 1)
    for label in (turns[-1]["speaker"], lost["label"]):
        server.get("/api/speakers/name", lost | {"label": label})
    assert server.turns("one", 1)[0]["speaker"] == "Anna"
    counted = sum(sum(day["speakers"].values()) for day in server.get("/api/airtime?from=2000-01-01")["days"])
    assert counted == pytest.approx(sum(turn["end"] - turn["start"] for turn in turns), abs=0.5)


def test_a_full_disk_stops_nothing_and_loses_nothing(server, bulletin):
    server.write(pipe_feed("one"))
    server.start()
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2048, resource.RLIM_INFINITY))
    server.play("one", bulletin)
    turns = server.turns("one", 6)
    assert [alarm["kind"] for alarm in server.get("/api/feeds")["alarms"]] == ["record"]
    assert server.ask("/api/speakers/name", {"feed": "one", "label": turns[0]["speaker"], "name": "A" * 200})[0] in (
        200,
        503,
    )
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    eventually(lambda: server.metrics()["ubmfast_record_up"])
    server.stop()
    assert [turn["id"] for turn in server.start().turns("one", 7)[:6]] == [turn["id"] for turn in turns[:6]]
    assert alarms(server, 2) == [(None, "record", True), (None, "record", False)]


def test_a_reload_changes_only_what_changed_and_a_mistake_nothing(server, bulletin):
    server.write(pipe_feed("one") + pipe_feed("two") + pipe_feed("three"))
    server.start().play("one", bulletin[: 8 * RATE])
    server.play("two", bulletin[: 8 * RATE])
    server.play("three", np.zeros(12 * RATE))
    for mistake, key in (("latency = 99", "feeds.two.latency"), ('model = "gone.npz"', "feeds.two.model")):
        server.reload(pipe_feed("two", mistake), expected=key)
        assert server.metrics()["ubmfast_reload_ok"] == 0
    assert [feed["name"] for feed in server.get("/api/feeds")["feeds"]] == ["one", "two", "three"]
    server.reload(pipe_feed("four") + pipe_feed("one") + pipe_feed("two", 'preset = "lite"'))
    assert [(feed["name"], feed["preset"]) for feed in server.get("/api/feeds")["feeds"]] == [
        ("four", "broadcast"),
        ("one", "broadcast"),
        ("two", "lite"),
    ]
    assert server.heard("one") == pytest.approx(8)
    for feed in ("two", "four"):
        server.play(feed, bulletin)
    turns = server.turns("two", 3)
    assert all(before["end"] <= after["start"] for before, after in pairwise(turns))
    assert turns[0]["speaker"] not in [turn["speaker"] for turn in turns[1:]]
    assert alarms(server, 2) == [("three", "dead_air", True), ("three", "dead_air", False)]


def test_a_pipe_is_lost_with_its_writer_and_found_with_the_next(server, bulletin):
    server.write(pipe_feed("one").replace("feed_lost = 0", "feed_lost = 0.1"))
    (server.folder / "data/states").mkdir(parents=True)
    (server.folder / "data/states/one.state").write_bytes(b"damaged")
    server.start().play("one", bulletin[: 8 * RATE])
    server.hang_up("one")
    eventually(lambda: server.turns("one", 1)[-1]["end"] > 7.5 and server.feed("one")["alarms"])
    server.play("one", bulletin[: 8 * RATE])
    eventually(lambda: alarms(server, 2)[-2:] == [("one", "feed_lost", True), ("one", "feed_lost", False)])


def test_programmes_share_a_socket_and_faults_stay_with_their_feed(server, ffmpeg, news, tmp_path):
    (port,) = free_ports(1)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        feeds = {"talk": '"Radio 1"', "tone": "2", "absent": '"Radio 9"'}
        server.write(
            "[defaults]\ntone = 2\nfeed_lost = 1\n"
            + "".join(f'[feeds.{n}]\nurl = "udp://127.0.0.1:{port}"\nprogram = {p}\n' for n, p in feeds.items())
            + f'[feeds.down]\nurl = "http://me:secret@127.0.0.1:{refusing.getsockname()[1]}/live?key=secret"\n'
        )
        server.start()
        ffmpeg(
            *("-re", "-stream_loop", -1, "-i", news, "-re", "-f", "lavfi", "-i", "sine=1000", "-map", 0, "-map", 1),
            *(
                "-ar",
                48000,
                "-ac",
                2,
                "-c:a",
                "mp2",
                "-program",
                "title=Radio 1:st=0",
                "-program",
                "title=Radio 2:st=1",
            ),
            *("-f", "mpegts", f"udp://127.0.0.1:{port}?pkt_size=1316"),
        )
        expected = {("tone", "tone", True), ("absent", "feed_lost", True), ("down", "feed_lost", True)}
        eventually(lambda: expected <= set(alarms(server, 3)) and server.feed("talk")["speaker"])
        eventually(lambda: "Radio 9" in json.dumps(server.events("feed=absent")))
    assert server.feed("talk")["alarms"] == []
    assert "secret" not in json.dumps([server.events(), server.get("/api/feeds")]) + server.log.read_text()


def test_a_feed_that_fails_is_started_again_and_its_neighbour_goes_on(server, monkeypatch):
    from ubmfast.serve import box, config, recorder, station

    monkeypatch.setattr(station, "RESTART_AFTER", 0)
    monkeypatch.setattr(box, "CHORES_EVERY", 0.05)
    server.write(
        "".join(
            pipe_feed(name, f"channels = 2\nchannel = {n}").replace(f"{name}.", "both.", 1)
            for n, name in enumerate(["left", "right"])
        )
    )
    settings = config.read(server.config)
    settings.data.mkdir()
    with closing(recorder.Recorder(settings.data, list)) as record, closing(box.Box(settings, record)) as running:
        running.start()
        broken = running.stations["left"]
        monkeypatch.setattr(broken.feed, "take", lambda *_: 1 / 0)
        with open(os.open(server.folder / "both.pipe", os.O_RDWR), "wb", 0) as pipe:
            pipe.write(bytes(RATE))
            eventually(lambda: running.stations["left"] is not broken)
            pipe.write(bytes(RATE))
            eventually(lambda: running.stations["right"].seconds["audio"] == 0.5)
        assert "ZeroDivisionError" in broken.failure
        assert running.stations["left"].seconds["audio"] == 0.25


def test_silence_that_stands_in_for_lost_audio_is_neither_dead_air_nor_airtime(tmp_path, bulletin):
    from ubmfast.audio.source import Layout, silence
    from ubmfast.serve import config, hearing, station

    bank, reports = ubmfast.SpeakerBank(tmp_path / "bank", create=True), []
    how = hearing.Hearing(config.FeedConfig("one", "-"), bank, tmp_path)
    one = station.Station(how, how.resume(None), {}, reports.append)
    for item in (
        Layout(RATE, 1),
        bulletin[: 8 * RATE, None],
        *silence(30, RATE, 1),
        np.zeros((11 * RATE, 1), np.int16),
    ):
        one.deliver(item)
    one.close()
    raised = [event for report in reports for event in report.events if event["type"] == "alarm"]
    assert [(alarm["kind"], alarm["time"]) for alarm in raised] == [("dead_air", 38)]
    heard = [seconds for report in reports for slot, seconds in report.airtime.items() if slot.kind == "heard"]
    assert sum(heard) == pytest.approx(19)


def test_mistakes_stop_the_start(server, cli, news):
    for feed, message in [
        (f'url = "{news}"', "feeds.one.url: give an address"),
        ('url = "srt://127.0.0.1:9?passphrase=secret"', "feeds.one.url: srt is not built in"),
        ('url = "udp://127.0.0.1"', "feeds.one.url: no port"),
        ('url = "127.0.0.1:5000"', "feeds.one.url: an address starts with its protocol"),
        ('url = "missing.sdp"', "feeds.one.url: .*No such file"),
        ('url = "-"\nraw = "s8"\nrate = 8000', "feeds.one.raw: choose from"),
    ]:
        server.write(f"[feeds.one]\n{feed}")
        status, _, messages = cli("serve", server.config, "--check")
        assert status == 1
        assert re.search(message, messages)
    server.write(pipe_feed("one"))
    assert cli("serve", server.config, "--check")[0] == 0
    with Server(server.start().folder) as second:
        second.log = second.folder / "second.log"
        second.launch()
        second.said("in use by another process")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as both the administrator and the service")
def test_the_service_can_read_a_bank_that_root_enrols_into(server, bulletin, cli, tmp_path):
    server.write(pipe_feed("one"))
    bank = server.start().folder / "data/speakers.bank"
    os.chown(bank, 12345, 12345)  # as the service made it
    assert cli("enroll", bank, "Anna", write_wav(tmp_path / "anna.wav", bulletin[2 * RATE : 14 * RATE]))[0] == 0
    assert (bank.stat().st_uid, bank.stat().st_mode & 0o777) == (12345, 0o600)
    eventually(lambda: server.get("/api/speakers")["speakers"])
    server.play("one", bulletin)
    assert server.turns("one", 1)[0]["speaker"] == "Anna"


def test_the_manuals_files_are_valid(tmp_path, cli):
    page = (ROOT / "docs/server.md").read_text()
    (tmp_path / "box.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].replace("/var/lib/", ""))
    assert cli("serve", tmp_path / "box.toml", "--check")[0] == 0
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = re.search(r"```ini\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "ubmfast.service").write_text(unit.replace("/opt/ubmfast/bin/ubmfast", "/bin/true"))
    verdict = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "ubmfast.service"], capture_output=True, timeout=60
    )
    assert (verdict.returncode, verdict.stderr) == (0, b"")
