"""Files as stations get them. A tone that rises steadily tells which moment of the source is heard when."""

import io
import struct
import subprocess
import sys

import numpy as np
import pytest
from senders import Ear, Studio, rising

import ubmfast
from ubmfast.audio.clocks import Anchor
from ubmfast.audio.opening import open_audio

PICTURE = "-f", "lavfi", "-i", "color=s=32x32:r=5:d=16"
WRAP = 2**33 / 90_000


@pytest.fixture
def studio(tmp_path):
    with Studio(tmp_path) as studio:
        yield studio


class Pipe:
    def __init__(self, data):
        self.read = io.BytesIO(data).read


@pytest.fixture(params=["file", "pipe"])
def hear_bytes(request, tmp_path):
    def run(data, **choice):
        (tmp_path / "input").write_bytes(data)
        return hear(tmp_path / "input" if request.param == "file" else Pipe(data), **choice)

    return run


def hear(audio, **choice):
    ear = Ear()
    with open_audio(audio, **choice) as source:
        ear.rate, items = source.sample_rate, list(source.items)
    for item in items:
        ear(item)
    ear.anchors = [item for item in items if isinstance(item, Anchor)]
    return ear


def part(studio, start, end, *options):
    return studio.encode(*rising(end - start, start), *options, "-output_ts_offset", start + 1, "a.ts").read_bytes()


def assert_whole(ear, seconds, lost=0.0, offset=0.0):
    assert np.abs(ear.offsets() - offset).max() < 0.08, ear.notices
    assert (ear.seconds, ear.heard) == pytest.approx((seconds, seconds - lost), abs=0.15 + lost / 10), ear.notices


@pytest.mark.parametrize("at", [0.3, 5])
@pytest.mark.parametrize(
    "change",
    [
        ["-streamid", "0:0x201"],
        ["-c:a", "ac3"],
        ["-map", "0", "-map", "0"],
        ["-mpegts_service_id", "5", "-mpegts_pmt_start_pid", "0x500", "-streamid", "0:0x201"],
    ],
    ids=["pid", "codec", "tracks", "encoder"],
)
def test_a_change_is_followed_there_and_back(studio, hear_bytes, change, at):
    assert_whole(hear_bytes(part(studio, 0, at) + part(studio, at, 9, *change) + part(studio, 9, 12)), 12)


def test_a_track_that_appears_later_keeps_the_clock(studio, hear_bytes):
    ear = hear_bytes(part(studio, 0, 5) + part(studio, 5, 9, "-map", "0", "-map", "0"), track=1)
    assert_whole(ear, 9, lost=5)


def test_a_hole_is_passed(studio, hear_bytes):
    data = bytearray(part(studio, 0, 12))
    data[len(data) // 3 : len(data) // 3 * 2] = bytes(len(data) // 3)
    assert_whole(ear := hear_bytes(bytes(data)), 12, lost=4)
    assert sum(notice.seconds for notice in ear.notices) == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("where", [0, 0.4, 1], ids=["first", "middle", "last"])
@pytest.mark.parametrize("start", [0, 400], ids=["forwards", "backwards"])
def test_one_bad_timestamp_moves_nothing(studio, where, start):
    data = bytearray(studio.encode(*rising(6), "-output_ts_offset", start, "a.ts").read_bytes())
    found = data.find(b"\0\0\1\xc0", int(where * len(data))) if where < 1 else data.rfind(b"\0\0\1\xc0")
    data[found + 10] ^= 8  # 373 s
    assert_whole(ear := hear(io.BytesIO(data)), 6)
    assert ear.notices == []


def test_a_leap_that_later_timestamps_confirm_is_a_gap_and_a_step_back_has_no_length(studio):
    assert_whole(hear(io.BytesIO(part(studio, 0, 3) + part(studio, 40, 43))), 43, lost=37)
    ear = hear(io.BytesIO(part(studio, 40, 43) + part(studio, 0, 3)))
    assert [(notice.kind, notice.seconds) for notice in ear.notices] == [("jump", 0)]
    assert ear.seconds == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize("suffix", ["ts", "mpg"])
def test_audio_that_stops_long_before_the_rest_is_reported(studio, suffix):
    picture = "-f", "lavfi", "-i", "testsrc=s=160x120:r=25:d=60"
    assert hear(studio.encode(*picture, *rising(2), "-b:a", "32k", f"a.{suffix}")).kinds == ["no_audio"]


@pytest.mark.parametrize("options", [[], ["-rf64", "always"]], ids=["riff", "rf64"])
def test_a_wav_is_read_past_a_stale_header(studio, hear_bytes, options):
    short, whole = (studio.encode(*rising(seconds), *options, "a.wav").read_bytes() for seconds in (2, 8))
    assert_whole(hear_bytes(short + whole[len(short) :]), 8)


@pytest.mark.parametrize("suffix", ["aiff", "au", "caf", "w64"])
def test_other_pcm_files_are_read_past_a_stale_header(studio, suffix):
    short, whole = (studio.encode(*rising(seconds), f"a.{suffix}").read_bytes() for seconds in (2, 8))
    assert hear(io.BytesIO(short)).seconds == 2
    assert_whole(hear(io.BytesIO(short + whole[len(short) :])), 8)


def test_tags_after_the_samples_are_not_taken_for_sound(studio, hear_bytes):
    data = bytearray(studio.encode(*rising(2), "a.wav").read_bytes() + b"id3 " + struct.pack("<I", 9000) + b"x" * 9000)
    assert hear(io.BytesIO(data)).seconds == 2  # appended by a tagger that left the header as it was
    data[4:8] = struct.pack("<I", len(data) - 8)
    assert hear_bytes(bytes(data)).seconds == 2


def test_a_wav_on_a_pipe_goes_on_past_the_two_gibibytes_that_sox_declares(studio):
    header = bytearray(studio.encode("-f", "lavfi", "-i", "anullsrc=r=48000:d=0", "-bitexact", "a.wav").read_bytes())
    header[4:8], header[40:44] = struct.pack("<I", 0x7FFFF024), struct.pack("<I", 0x7FFFF000)
    (studio.folder / "header").write_bytes(header[:44])
    command = "cat header; head -c 2200000000 /dev/zero"
    with subprocess.Popen(command, shell=True, cwd=studio.folder, stdout=subprocess.PIPE) as sender:
        with open_audio(sender.stdout) as source:
            n_samples = sum(map(len, source.blocks()))
        sender.kill()
    assert n_samples == 2_200_000_000 // 4


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mov", "flv"])
def test_sound_that_starts_late_is_on_the_players_clock(studio, suffix):
    ear = hear(studio.encode(*PICTURE, "-itsoffset", 12, *rising(4), "-c:a", "aac", f"a.{suffix}"))
    assert np.abs(ear.offsets() + 12).max() < 0.08


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "opus", "ts"])
def test_audio_alone_starts_at_zero(studio, suffix):
    assert_whole(ear := hear(studio.encode(*rising(2), f"a.{suffix}")), 2)
    assert ear.heard == ear.seconds


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("joined_at", [0, 3, 200])
def test_a_station_is_chosen_by_what_it_is(studio, hear_bytes, order, joined_at):
    programmes = ["program_num=7:title=Talk:st=0:st=1", "program_num=9:title=Café 9:st=2"][::order]
    inputs = *rising(6), *rising(6, 20), *rising(6, 40), "-map", 0, "-map", 1, "-map", 2, "-sdt_period", 2
    data = studio.encode(*inputs, "-program", programmes[0], "-program", programmes[1], "a.ts").read_bytes()
    data = data[188 * joined_at :]
    for choice, start in [({}, 0), ({"track": 1}, 20), ({"track": 2}, 40), ({"program": 9}, 40)]:
        assert hear_bytes(data, **choice).offsets()[0] == pytest.approx(start, abs=0.5)
    assert hear_bytes(data, program="CAFÉ 9").heard == hear_bytes(data, program="9").heard
    assert "there is also 9" in hear_bytes(data).notices[0].detail
    with pytest.raises(ValueError, match=r"no programme 8; it has 7 \(Talk\), 9"):
        hear_bytes(data, program=8)


def test_a_programme_that_leaves_its_multiplex_is_not_replaced_by_another(studio):
    two = "-map", 0, "-map", 0, "-program", "program_num=7:st=0", "-program", "program_num=9:st=1"
    ear = hear(io.BytesIO(part(studio, 0, 3, *two) + part(studio, 3, 30, "-mpegts_service_id", 9)))
    assert ear.seconds == pytest.approx(3, abs=0.1)
    assert "programme 7 is gone" in ear.notices[-1].detail


def test_the_command_takes_a_programme(studio, cli, news):
    programmes = "-program", "program_num=7:title=Quiet:st=0", "-program", "program_num=9:title=Talk:st=1"
    inputs = "-f", "lavfi", "-i", "anullsrc", "-i", news, "-map", 0, "-map", 1, "-t", 20
    path = studio.encode(*inputs, *programmes, "a.ts")
    assert cli("segment", path)[1:] == (
        "",
        f"ubmfast: {path}, at 0.00 s: this is programme 7 (Quiet); there is also 9 (Talk)\n",
    )
    assert cli("segment", path, "--program", "Talk")[1].count("\n") == len(ubmfast.segment(path, program=9).turns) > 0
    assert "only MPEG-TS has programmes" in cli("segment", news, "--program", 1)[2]


def test_source_time_is_right_or_left_out(studio):
    bwf = studio.encode(*rising(2), "-write_bext", 1, "-metadata", f"time_reference={36000 * 48000}", "a.wav")
    assert ubmfast.segment(bwf).clock.stamp(1) == {"source_time": 36001}
    assert ubmfast.segment(studio.encode("-i", bwf, "-ar", 16000, "a.flac")).clock.stamp(1) == {}
    mxf = studio.encode(*rising(2), "-timecode", "10:00:00:05", "-f", "mxf_opatom", "a.mxf")
    assert ubmfast.segment(mxf).clock.stamp(1) == {"source_time": pytest.approx(36001.2), "timecode": "10:00:01:05"}


def test_timestamps_may_wrap(studio):
    path = studio.encode(*rising(8), "-muxdelay", 0, "-output_ts_offset", WRAP - 3, "a.ts")
    result = ubmfast.segment(path)
    assert (result.notices, result.duration) == ((), pytest.approx(8, abs=0.05))
    assert [result.clock.stamp(time)["source_time"] for time in (1, 5)] == pytest.approx([WRAP - 2, 2], abs=0.05)


def test_a_playlist_on_disk_is_followed_through_a_change(studio):
    for name, data in {"0.ts": part(studio, 0, 3), "é 1.ts": part(studio, 3, 6, "-streamid", "0:0x201")}.items():
        (studio.folder / name).write_bytes(data)
    (studio.folder / "a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n0.ts\n#EXTINF:3,\né 1.ts\n")
    assert_whole(hear(studio.folder / "a.m3u8"), 6)


def test_each_shared_fault_scores_like_the_clean_file(shared, studio):
    assert studio.run(sys.executable, shared / "cases" / "faults.py", "faults").wait(200) == 0
    errors = {}
    for reference in (studio.folder / "faults").glob("*.rttm"):
        (path,) = set(reference.parent.glob(f"{reference.stem}.*")) - {reference}
        errors[path.stem] = ubmfast.score(ubmfast.read_rttm(reference)[path.stem], ubmfast.segment(path).turns).der
    assert len(errors) == 10
    assert max(errors.values()) < errors["clean"] + 3, errors
