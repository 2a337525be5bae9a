"""Containers, codecs, tracks, timestamps and damage."""

import json
import socket
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from signals import RATE, assert_about_the_same, write_wav

import ubmfast
from ubmfast.audio.clocks import Anchor, format_timecode, parse_timecode
from ubmfast.audio.opening import open_audio
from ubmfast.audio.source import Filler

VIDEO = ["-f", "lavfi", "-i", "color=s=32x32:r=25", "-shortest", "-c:v", "mpeg2video"]
REFUSED = {
    "SOURCES.tsv": "not a known format",
    "test-44100Hz-be-1ch-4bytes.wav": "big-endian WAV",
    "test-44100Hz-le-1ch-4bytes-early-eof-no-data.wav": "cut short",
    "test-no-audio-segment.ts": "holds no samples",
}


@pytest.fixture(scope="module")
def expected(bulletin):
    return ubmfast.segment(bulletin, RATE)


@pytest.fixture
def encode(ffmpeg, bulletin, tmp_path):
    source = write_wav(tmp_path / "source.wav", bulletin)

    def run(name, *options):
        assert ffmpeg("-i", source, *options, tmp_path / name).wait() == 0
        return tmp_path / name

    return run


def records(cli, *args):
    status, out, _ = cli("segment", *args, "--format", "jsonl")
    assert status == 0
    return [json.loads(line) for line in out.splitlines()]


def as_floats(samples):
    return samples if samples.dtype.kind == "f" else samples / -float(np.iinfo(samples.dtype).min)


@pytest.mark.parametrize("channels", [1, 2, 6, 8])
@pytest.mark.parametrize("sample_format", ["s16p", "s32p", "fltp"])
def test_each_plane_is_read_as_its_own_channel(ffmpeg, rng, tmp_path, channels, sample_format):
    pcm = rng.integers(-9999, 9999, (150_000, channels), np.int16)
    wavfile.write(tmp_path / "a.wav", RATE, pcm)
    assert ffmpeg("-i", tmp_path / "a.wav", "-sample_fmt", sample_format, tmp_path / "a.wv").wait() == 0
    with open_audio(tmp_path / "a.wv") as source:  # WavPack is lossless, and decodes to planes
        blocks = list(source.blocks())
    assert_array_equal(as_floats(np.concatenate(blocks)), as_floats(pcm))


def test_every_shared_format_is_read_right_or_refused_with_its_cause(shared, ffmpeg):
    for path in (shared / "formats").iterdir():
        if path.name in REFUSED:
            with pytest.raises(ubmfast.AudioError, match=REFUSED[path.name]):
                ubmfast.segment(path)
            continue
        with open_audio(path) as source:
            blocks = list(source.blocks())
        found = np.concatenate([block for block in blocks if not isinstance(block, Filler)])
        try:  # scipy is an independent reader, for the files that it knows
            with warnings.catch_warnings(action="ignore"):
                wanted = wavfile.read(path)[1]
            scale = 1 if wanted.dtype.kind == "f" else 2.0 ** (8 * wanted.itemsize - 1)
            wanted = wanted / scale - (wanted.dtype.kind == "u")
        except ValueError:
            wanted = np.frombuffer(ffmpeg("-i", path, "-vn", "-f", "f32le", "-").communicate()[0], np.float32)
        assert_allclose(as_floats(found).ravel(), wanted.ravel(), atol=1e-4, err_msg=path.name)
        assert ubmfast.segment(path).duration == sum(map(len, blocks)) / source.sample_rate


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", ["-rf64", "always", "-c:a", "pcm_s24le"]),
        ("a.flac", []),
        ("a.ac3", ["-ar", "48000", "-af", "pan=5.1|FC=c0"]),
        ("a.aac", ["-ar", "44100"]),
        ("a.mka", ["-ar", "44100", "-c:a", "mp2"]),
        ("a.mp4", [*VIDEO, "-ar", "48000"]),
        ("a.ts", [*VIDEO, "-ar", "48000", "-af", "pan=stereo|c0=c0|c1=-1*c0"]),
    ],
)
def test_what_a_station_has(encode, expected, name, options):
    result = ubmfast.segment(encode(name, *options))
    assert_about_the_same(result, expected, 0.3)
    assert result.notices == ()


def test_a_track_or_a_channel_can_be_picked(encode, expected, cli):
    path = encode(
        "a.mka",
        "-filter_complex",
        "asplit[a][b];[a]volume=0[x];[b]pan=stereo|c1=c0[y]",
        "-map",
        "[x]",
        "-map",
        "[y]",
        "-c:a",
        "flac",
    )
    assert ubmfast.segment(path).turns == ubmfast.segment(path, track=1, channel=0).turns == ()
    assert_about_the_same(ubmfast.segment(path, track=1, channel=1), expected)
    assert "no audio track 2" in cli("segment", path, "--track", 2)[2]
    assert "no channel 1" in cli("segment", path, "--channel", 1)[2]


def test_events_carry_the_sources_own_clock(encode, cli):
    bwf = records(cli, encode("a.wav", "-write_bext", "1", "-metadata", f"time_reference={36000 * RATE}"))[1]
    assert bwf["source_time"] == pytest.approx(36000 + bwf["time"])
    ts = records(cli, encode("a.ts", "-output_ts_offset", "500", "-muxdelay", "0"))[1]
    assert ts["source_time"] == pytest.approx(500 + ts["time"], abs=0.05)
    mxf = records(cli, encode("a.mxf", *VIDEO, "-ar", "48000", "-timecode", "10:00:00:00"))[1]
    assert mxf["timecode"] == "10:00:{:02d}:{:02d}".format(*divmod(round(mxf["time"] * 25), 25))
    assert "source_time" not in records(cli, encode("a.flac"))[1]


def test_tags_need_not_be_utf8(encode, expected):
    path = encode("a.wav", "-metadata", "title=Caf?")
    path.write_bytes(path.read_bytes().replace(b"Caf?", b"Caf\xe9"))
    assert_about_the_same(ubmfast.segment(path), expected)


def test_drop_frame_timecode():
    rate = 30000 / 1001
    labels = {0: "00:00:00;00", 1799: "00:00:59;29", 1800: "00:01:00;02", 17982: "00:10:00;00", 107892: "01:00:00;00"}
    for frame, label in labels.items():
        assert format_timecode(Anchor(frame / rate, rate, True)) == label
        assert parse_timecode(label, rate).seconds == pytest.approx(frame / rate)


@pytest.mark.parametrize("harm", ["lose", "scramble"])
def test_lost_and_corrupt_packets_are_reported_and_keep_the_timeline(encode, rng, harm):
    path = encode("a.ts", "-ar", "48000", "-c:a", "aac")
    whole, packets = ubmfast.segment(path), np.fromfile(path, np.uint8).reshape(-1, 188)
    first, last = len(packets) * 30 // 100, len(packets) * 31 // 100
    packets[first:last, 30:] = rng.integers(256, size=(last - first, 158))
    (np.delete(packets, np.s_[first:last], 0) if harm == "lose" else packets).tofile(path)
    result = ubmfast.segment(path)
    assert "gap" in {notice.kind for notice in result.notices}
    assert result.duration == pytest.approx(whole.duration, abs=0.03)
    assert_about_the_same(result, whole, 0.15)


def test_a_change_of_rate_and_layout_is_reported_and_keeps_the_timeline(encode, expected, tmp_path, cli):
    halves = (
        encode("a.ts", "-t", "28", "-ar", "48000"),
        encode("b.ts", "-ss", "28", "-ar", "32000", "-af", "pan=stereo|c0=c0|c1=-1*c0"),
    )
    (tmp_path / "both.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    result = ubmfast.segment(tmp_path / "both.ts")
    assert {"format", "jump"} <= {notice.kind for notice in result.notices}
    assert_about_the_same(result, expected, 0.3)
    assert "32000 Hz, stereo" in cli("segment", tmp_path / "both.ts")[2]


def test_a_file_with_samples_that_are_not_finite_is_reported_and_read(bulletin, expected, tmp_path):
    samples = bulletin.copy()
    samples[100_000] = np.nan
    wavfile.write(tmp_path / "a.wav", RATE, samples)
    result = ubmfast.segment(tmp_path / "a.wav")
    assert [notice.kind for notice in result.notices] == ["corrupt"]
    assert_about_the_same(result, expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}/a.ts\n#EXT-X-ENDLIST\n"),
        ("a.wav", "ffconcat version 1.0\nfile {url}/a.wav\n"),
    ],
)
def test_a_local_file_never_opens_a_network_address(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (tmp_path / name).write_text(text.format(url=f"http://127.0.0.1:{server.getsockname()[1]}"))
        with pytest.raises(ubmfast.AudioError):
            ubmfast.segment(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()
