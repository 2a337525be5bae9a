"""Results, and what was there before them, survive."""

import json
import os
from xml.etree import ElementTree

import pytest
from signals import RATE, read_mono, write_wav

import ubmfast
from ubmfast.cli.workers import workers
from ubmfast.speakers.gallery import new_name


@pytest.mark.parametrize(
    ("suffix", "start"), [("srt", "1\n00:"), ("json", "{"), ("TextGrid", "File"), ("log", "SPEAKER")]
)
def test_a_suffix_gives_its_format(cli, news, suffix, start):
    assert cli("segment", news, "-o", news.with_suffix(f".{suffix}"))[0] == 0
    assert news.with_suffix(f".{suffix}").read_text().startswith(start)


def test_a_suffix_whose_format_cannot_be_given_is_refused(cli, news, tmp_path):
    assert "is not a format that is written" in cli("segment", news, "-o", tmp_path / "a.eaf")[2]
    assert "use .jsonl" in cli("segment", "-", "-o", tmp_path / "a.json")[2]
    assert list(tmp_path.iterdir()) == [news]


def test_half_a_result_does_not_replace_a_whole_one(cli, news, tmp_path):
    (both := tmp_path / "both.rttm").write_text("whole")
    status, _, err = cli("segment", news, tmp_path / "gone.wav", "-o", both)
    assert (status, both.read_text(), "both.partial.rttm" in err) == (1, "whole", True)
    assert (tmp_path / "both.partial.rttm").read_text() == cli("segment", news)[1]


def test_a_bank_keeps_its_owner_and_mode(cli, news, tmp_path):
    cli(
        "enroll", bank := tmp_path / "bank", "Anna", clip := write_wav(tmp_path / "a.wav", read_mono(news)[: 14 * RATE])
    )
    owner = (12, 34) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(bank, *owner)
    bank.chmod(0o640)
    before = bank.read_bytes()
    assert cli("enroll", bank, "\u200bAnna\u200b\u200d", clip)[0] == 0
    assert bank.read_bytes() != before
    assert (bank.stat().st_uid, bank.stat().st_gid, bank.stat().st_mode & 0o777) == (*owner, 0o640)
    assert list(ubmfast.SpeakerBank(bank)) == ["Anna"]


def test_a_joiner_that_shapes_letters_stays_in_a_name():
    assert new_name(name := "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627", {}) == name


def test_an_odd_file_name_stays_text(cli, news, tmp_path):
    odd, escaped = news.rename(tmp_path / os.fsdecode(b"a\x1b[2J\x07\xff.wav")), r"a\x1b[2J\x07\xff"
    assert cli("segment", odd)[1].split()[1] == escaped
    assert cli("segment", odd, "--format", "csv")[1].splitlines()[1].startswith(escaped)
    assert json.loads(cli("segment", odd, "--format", "json")[1])["recording"] == escaped
    assert escaped in cli("segment", odd.with_suffix(".gone"))[2]
    assert escaped in cli("segment", odd, "--channel", 1)[2]
    pytest.importorskip("matplotlib")
    assert cli("segment", odd, "--plot", tmp_path / "a.svg")[0] == 0
    assert escaped in (tmp_path / "a.svg").read_text()
    ElementTree.parse(tmp_path / "a.svg")


def test_a_worker_that_dies_is_an_error_and_no_hang():
    with workers(2) as pool, pytest.raises(OSError, match="a worker process died"):
        pool.submit(os._exit, 1).result(45)
