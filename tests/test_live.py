"""The command on live inputs, as a real process. Senders and servers are the tests' own, on loopback."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from subprocess import PIPE

import numpy as np
import pytest
from senders import Studio, free_port, wait_for
from signals import RATE, to_int16, write_wav

import ubmfast
from ubmfast import Turn

RAW = ["-", "--raw", "s16le", "--rate", "16000"]


@pytest.fixture
def start():
    processes = []

    def run(*args, before="", **streams):
        command = [sys.executable, "-c", f"{before}\nimport ubmfast.__main__", "segment", *map(str, args)]
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
        processes.append(process := subprocess.Popen(command, bufsize=0, **streams))
        process.watchdog = threading.Timer(60, process.kill)  # a hang fails the test, and no more
        process.watchdog.start()
        return process

    yield run
    for process in processes:
        process.watchdog.cancel()
        with process:
            process.kill()


@pytest.fixture(scope="module")
def pcm(bulletin):
    return to_int16(bulletin)


@pytest.fixture
def server(tmp_path):
    with Studio(tmp_path) as studio:
        yield studio.serve().url.removeprefix("http://")


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


def turns(records):
    return [Turn(r["start"], r["end"], r["speaker"], r["decided_at"]) for r in records if r["type"] == "turn"]


def read_until(stream, wanted):
    records = [json.loads(stream.readline())]
    while not wanted(records[-1]):
        records.append(json.loads(stream.readline()))
    return records


def send(process, data):
    view = memoryview(data).cast("B")
    while view:
        view = view[process.stdin.write(view) :]


def await_audio(process, seconds):
    return read_until(process.stderr, lambda status: status["audio_seconds"] >= seconds)[-1]


@pytest.mark.parametrize("encoding", ["s16le", "s16be", "s24le", "s24be", "s32le", "f32be"])
def test_raw_pcm_in_reads_that_split_samples(start, pcm, encoding):
    order = "<" if encoding.endswith("le") else ">"
    wide = (np.int32(np.repeat(pcm, 2)) << 16).astype(f"{order}i4")
    data = {"s16": (wide >> 16).astype(f"{order}i2"), "s32": wide, "f32": (wide / 2**31).astype(f"{order}f4")}.get(
        encoding[:3]
    )
    data = (np.delete(wide.view("u1").reshape(-1, 4), 0 if order == "<" else 3, 1) if data is None else data).tobytes()
    process = start("-", "--raw", encoding, "--rate", RATE, "--channels", 2)
    for at in range(0, len(data), 4001):
        send(process, data[at : at + 4001])
    found = turns(parse(process.communicate()[0]))
    assert [(t.start, t.end, t.speaker) for t in found] == [
        (t.start, t.end, t.speaker) for t in ubmfast.segment(pcm, RATE).turns
    ]


def test_a_wav_of_unknown_length_on_a_pipe_is_decoded_whole(start, bulletin, pcm, tmp_path):
    data = bytearray(write_wav(tmp_path / "a.wav", bulletin).read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    assert turns(parse(start("-").communicate(data)[0]))[-1].end == ubmfast.segment(pcm, RATE).turns[-1].end


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_events_are_flushed_at_once_and_a_signal_closes_the_last_turn(start, pcm, number):
    process = start(*RAW, "--status", 0.05)
    send(process, pcm[: 20 * RATE])
    change = read_until(process.stdout, lambda record: record["type"] == "change")[-1]
    assert abs((datetime.now(UTC) - datetime.fromisoformat(change["wall_time"])).total_seconds()) < 60
    status = await_audio(process, 20)
    assert (status["speakers"], status["gaps"]) == (1, 0)
    process.send_signal(number)
    assert process.wait() == 0
    assert turns(parse(process.stdout.read()))[-1].end == pytest.approx(20, abs=0.4)


def test_a_closed_output_pipe_ends_it_quietly(start, pcm):
    process = start(*RAW)
    process.stdout.readline()
    process.stdout.close()
    send(process, pcm[: 2 * RATE])
    with pytest.raises(BrokenPipeError):
        send(process, np.tile(pcm, 20))
    assert (process.wait(), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize("seconds", [16, 20, 33.01])
def test_a_restart_keeps_the_clock_and_the_speakers(start, pcm, tmp_path, seconds):
    for part in np.split(pcm, [round(seconds * RATE)]):
        process = start(*RAW, "--state", tmp_path / "state", "-o", tmp_path / "log.jsonl")
        assert (process.communicate(part.tobytes()), process.returncode) == ((b"", b""), 0)
    records = parse((tmp_path / "log.jsonl").read_text())
    found, unbroken = turns(records), ubmfast.segment(pcm, RATE).turns
    assert all(a.end <= b.start for a, b in pairwise(found))
    agreement = ubmfast.score(unbroken, found, tolerance=0.1, collar=0)
    assert (agreement.f1, agreement.der) == (1, pytest.approx(0, abs=1))
    assert found[-1].speaker == found[0].speaker
    active = [record["active"] for record in records if record["type"] == "speech"]
    assert active == [True, False] * (len(active) // 2)


def test_a_kill_in_a_long_turn_loses_a_few_seconds_and_nothing_repeats(start, pcm, tmp_path):
    options = *RAW, "--state", tmp_path / "state", "-o", (log := tmp_path / "log.jsonl"), "--status", 0.05
    process = start(*options)
    send(process, pcm[: 39 * RATE])  # its second speaker has had the floor for 9 s
    await_audio(process, 39)
    wait_for(lambda: any(b'"time": 39.0' in note.read_bytes() for note in tmp_path.glob(".*.progress")))
    assert b"in use" in start(*options).communicate(b"")[1]
    process.kill()
    process.wait()
    before = turns(parse(log.read_text()))
    start(*options).communicate(pcm[39 * RATE :].tobytes())
    records = parse(log.read_text())
    closed, *later = turns(records)[len(before) :]
    assert (closed.start, closed.end, closed.speaker) == (pytest.approx(30.4, abs=0.4), 36, "SPEAKER_01")
    assert [(r["kind"], r["time"], r["seconds"]) for r in records if r["type"] == "notice"] == [("restart", 39, 0)]
    assert later[0].start >= 39
    assert not {turn.speaker for turn in later} & {turn.speaker for turn in before}  # no checkpoint had their voices


def test_a_full_disk_tears_no_line_and_loses_none(start, pcm, tmp_path):
    process = start(*RAW, "-o", (log := tmp_path / "log.jsonl"))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (300, resource.RLIM_INFINITY))
    send(process, pcm)
    assert b"lines wait in memory" in process.stderr.readline()
    assert 0 < len(parse(wait_for(lambda: (text := log.read_text()).endswith("\n") and text))) < 4
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    process.communicate()
    assert (process.returncode, len(turns(parse(log.read_text())))) == (0, len(ubmfast.segment(pcm, RATE).turns))


@pytest.mark.parametrize(("tail", "n_lines"), [('{"type": "tu', 2), ("\0" * 50, 2), ('{"type": "mine"}', 3)])
def test_a_restart_is_not_joined_to_a_torn_line(start, tmp_path, tail, n_lines):
    (log := tmp_path / "log.jsonl").write_text('{"type": "header"}\n' + tail)
    start(*RAW, "-o", log).communicate(bytes(4000))
    assert len([line for line in parse(log.read_text()) if line["type"] != "content"]) == n_lines


def filled_pipe():
    """Both ends of a pipe that has no room."""
    ends = os.pipe2(os.O_NONBLOCK)
    with suppress(BlockingIOError):
        while True:
            os.write(ends[1], b"\n" * 4096)
    os.set_blocking(ends[1], True)
    return open(ends[0], "rb"), open(ends[1], "wb")


@pytest.mark.parametrize("fault", ["closed", "no reader", "full disk", "blocked"])
def test_the_run_goes_on_without_standard_error(start, pcm, fault):
    reader, writer = filled_pipe()
    with reader, writer, open("/dev/full", "wb") as full:
        streams = {"closed": {"preexec_fn": lambda: os.close(2)}, "full disk": {"stderr": full}}
        process = start(*RAW, "--status", 1e-6, **streams.get(fault, {"stderr": writer}))
        if fault == "no reader":
            reader.close()
        found = turns(parse(process.communicate(pcm.tobytes())[0]))
    assert (process.returncode, len(found)) == (0, len(ubmfast.segment(pcm, RATE).turns))


def test_a_batch_goes_on_without_standard_error(start, news):
    with open("/dev/full", "wb") as full:
        process = start(news.with_name("gone.wav"), news, stderr=full)
    assert (b"SPEAKER news" in process.communicate()[0], process.returncode) == (True, 1)


def test_a_blocked_output_stops_neither_checkpoints_nor_a_signal(start, pcm, tmp_path):
    reader, writer = filled_pipe()
    with reader, writer:
        options = *RAW, "--state", (state := tmp_path / "state"), "--status", 0.05
        process = start(*options, stdout=writer, before="import ubmfast.cli.statefile as s; s.CHECKPOINT_EVERY = 0.1")
        send(process, pcm[: 20 * RATE])
        wait_for(lambda: state.exists() and ubmfast.Segmenter.load(state).time == 20)
        process.terminate()
        assert process.wait() == 1
    assert b"the next run with this --state will write them" in process.stderr.read()
    found = turns(parse(start(*options).communicate(pcm[20 * RATE :].tobytes())[0]))
    assert ubmfast.score(ubmfast.segment(pcm, RATE).turns, found).der < 1


def test_a_batch_with_a_blocked_output_ends_on_a_signal(start, news):
    reader, writer = filled_pipe()
    with reader, writer:
        process = start(news.with_name("gone.wav"), news, stdout=writer)
        process.stderr.readline()
        time.sleep(0.5)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM


@pytest.mark.parametrize(("suffix", "hangs_up"), [("jsonl", True), ("csv", False)])
def test_a_log_that_is_moved_is_begun_anew(start, pcm, tmp_path, suffix, hangs_up):
    process = start(*RAW, "-o", (log := tmp_path / f"log.{suffix}"))
    send(process, pcm[: 20 * RATE])
    wait_for(lambda: log.exists() and "SPEAKER_00" in log.read_text())
    moved = log.rename(tmp_path / "log.1")
    if hangs_up:
        process.send_signal(signal.SIGHUP)
    process.communicate(pcm[20 * RATE :].tobytes())
    old, new = moved.read_text().splitlines(), log.read_text().splitlines()
    assert (process.returncode, new[0]) == (0, old[0])
    assert ("SPEAKER_02" in "".join(old), "SPEAKER_02" in "".join(new)) == (False, True)


def test_a_pipe_that_brings_no_more_audio_closes_the_turn_and_says_why(start, ffmpeg, news):
    picture = "-f", "lavfi", "-i", "testsrc=s=160x120:r=25:d=60"
    data = ffmpeg(*picture, "-t", 10, "-i", news, "-f", "mpegts", "-").communicate()[0]
    process = start("-")
    send(process, data[: len(data) // 2])
    for at in range(len(data) // 2, len(data) // 2 + 35 * 1880, 1880):
        send(process, data[at : at + 1880])
        time.sleep(0.2)
    records = read_until(process.stdout, lambda record: record.get("kind") == "no_audio")
    assert turns(records)[-1].end == pytest.approx(10, abs=0.5)


def test_a_state_that_does_not_fit_is_refused_and_kept(start, tmp_path):
    state = tmp_path / "state"
    start(*RAW, "--state", state).communicate(bytes(4000))
    before = state.read_bytes()
    for options, message in [
        (["--rate", 8000], b"16000 Hz"),
        (["--latency", 2], b"another preset or latency"),
        (["-o", state], b"overwrite"),
    ]:
        assert message in start(*RAW, "--state", state, *options).communicate(bytes(4000))[1]
    assert state.read_bytes() == before


@pytest.mark.parametrize(("scheme", "muxer"), [("udp", "mpegts"), ("rtp", "rtp_mpegts")])
def test_udp_and_rtp(start, ffmpeg, bulletin, tmp_path, scheme, muxer):
    url = f"{scheme}://127.0.0.1:{free_port()}"
    process = start(url)
    source = write_wav(tmp_path / "a.wav", bulletin)
    ffmpeg("-readrate", 12, "-stream_loop", 5, "-i", source, "-ar", 48000, "-f", muxer, f"{url}?pkt_size=1328")
    records = read_until(process.stdout, lambda record: record["type"] == "change")
    assert records[-1]["source_time"] > records[-1]["time"]
    process.terminate()
    assert process.wait() == 0


@pytest.mark.parametrize("name", ["a.mp3", "a.m3u8"])
def test_a_recording_over_http_or_hls_is_read_once_and_its_secrets_stay_out(
    start, ffmpeg, server, bulletin, truth, tmp_path, name
):
    options = ["-hls_playlist_type", "vod"] * name.endswith("m3u8")
    ffmpeg("-i", write_wav(tmp_path / "a.wav", bulletin), "-ar", 48000, *options, tmp_path / name).wait()
    out, _ = start(f"http://user:secret@{server}/{name}?token=secret").communicate()
    assert ubmfast.score(truth, turns(parse(out))).f1 == 1
    process = start(f"http://user:secret@{server}/missing?token=secret")
    assert b"secret" not in out + (err := process.communicate()[1])
    assert (process.returncode, b"404" in err) == (1, True)
