"""The command on live inputs, as a real process. Senders and servers are the tests' own, on loopback."""

import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from subprocess import PIPE

import numpy as np
import pytest
from signals import RATE, to_int16, write_wav

import ubmfast
from ubmfast import Turn

RAW = ["-", "--raw", "s16le", "--rate", "16000"]


@pytest.fixture
def start():
    processes = []

    def run(*args):
        command = [sys.executable, "-m", "ubmfast", "segment", *map(str, args)]
        processes.append(process := subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0))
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


@contextmanager
def serving(folder, tls=None):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as httpd:
        httpd.socket = tls.wrap_socket(httpd.socket, server_side=True) if tls else httpd.socket
        threading.Thread(target=httpd.serve_forever, args=(0.02,)).start()
        try:
            yield httpd.server_port
        finally:
            httpd.shutdown()


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path) as port:
        yield f"127.0.0.1:{port}"


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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


def test_a_restart_after_a_kill_says_so_and_keeps_the_speakers(start, pcm, tmp_path):
    start(*RAW, "--state", tmp_path / "state").communicate(pcm[: 30 * RATE].tobytes())
    process = start(*RAW, "--state", tmp_path / "state", "--status", 0.05)
    send(process, pcm[:RATE])
    await_audio(process, 31)
    assert b"in use" in start(*RAW, "--state", tmp_path / "state").communicate(b"")[1]
    process.kill()
    process.wait()
    records = parse(start(*RAW, "--state", tmp_path / "state").communicate(pcm[31 * RATE :].tobytes())[0])
    assert (records[1]["kind"], records[1]["time"]) == ("restart", 30)
    labels = [int(turn.speaker[-2:]) for turn in turns(records)]
    assert labels == [1, 0, 2 + int(records[1]["seconds"]), 0]  # past any that the killed run could have given out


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
    url = f"{scheme}://127.0.0.1:{free_port(socket.SOCK_DGRAM) & ~1}"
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


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program, to make a certificate")
def test_https_needs_a_trusted_certificate(start, bulletin, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        *subject,
        "-out",
        certificate,
        "-keyout",
        key,
    ]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    write_wav(tmp_path / "a.wav", bulletin)
    with serving(tmp_path, context) as port:
        assert b"cannot be read" in start(f"https://localhost:{port}/a.wav").communicate()[1]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert turns(parse(start(f"https://localhost:{port}/a.wav").communicate()[0]))
