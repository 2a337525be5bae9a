import shutil
import subprocess
import sys

import numpy as np
import pytest
import soxr
from signals import RATE, write_wav

import ubmfast
from ubmfast.cli.demo import BULLETIN
from ubmfast.io.formats import FORMATS
from ubmfast.io.rttm import read_rttm


def test_the_demo_runs_as_a_program_and_says_that_it_is_synthetic():
    run = subprocess.run([sys.executable, "-m", "ubmfast", "demo"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert all(word in run.stdout for word in ("synthetic", "presenter", "SPEAKER_01", "F1 1.000"))
    assert BULLETIN.stat().st_size < 300_000


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_goes_to_standard_output_a_file_or_a_folder(cli, news, tmp_path, name):
    expected = "".join(FORMATS[name].lines("news", (result := ubmfast.segment(news)).events, None, result.duration))
    assert "SPEAKER_01" in expected
    assert cli("segment", news, "--format", name) == (0, expected, "")
    assert cli("segment", news, "--format", name, "-o", tmp_path / "out") == (0, "", "")
    assert cli("segment", news, "--format", name, "--out-dir", tmp_path / "new") == (0, "", "")
    assert (tmp_path / "out").read_text() == (tmp_path / "new" / f"news{FORMATS[name].suffix}").read_text() == expected


def test_the_outputs_suffix_picks_the_format(cli, news, tmp_path):
    cli("segment", news, shutil.copy(news, tmp_path / "other.wav"), "-o", tmp_path / "turns.CSV")
    text = (tmp_path / "turns.CSV").read_text()
    assert text.count("recording,start") == 1
    assert "\nother," in text


def test_any_rate_and_layout(cli, bulletin, truth, tmp_path):
    path = write_wav(tmp_path / "a:b.wav", np.tile(soxr.resample(bulletin, RATE, 37800)[:, None], 3), 37800)
    cli("segment", path, "-o", tmp_path / "a.rttm")
    assert ubmfast.score(truth, read_rttm(tmp_path / "a.rttm")["a:b"]).f1 == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"", "empty"), (b"Dear listener,\n" * 99, "cannot be read as audio")],
)
def test_a_bad_file_gets_one_line_and_spares_the_old_output(cli, tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad.mp3").write_bytes(content)
    (tmp_path / "out.rttm").write_text("old")
    status, out, err = cli("segment", tmp_path / "bad.mp3", "-o", tmp_path / "out.rttm")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "bad.mp3" in err
    assert message in err
    assert (tmp_path / "out.rttm").read_text() == "old"


@pytest.mark.parametrize("name", ["feed", "feed.raw"])
def test_bare_pcm_without_its_options_is_refused(cli, bulletin, tmp_path, name):
    np.repeat(np.int16(bulletin * 9999), 6).tofile(tmp_path / name)
    status, _, err = cli("segment", tmp_path / name)
    assert (status, "give --raw" in err) == (1, True)


def test_a_private_output_stays_private(cli, news, tmp_path):
    (tmp_path / "out.rttm").touch(0o600)
    assert cli("segment", news, "-o", tmp_path / "out.rttm")[0] == 0
    assert (tmp_path / "out.rttm").stat().st_mode & 0o777 == 0o600


def test_silence_gets_an_empty_result(cli, tmp_path):
    assert cli("segment", write_wav(tmp_path / "quiet.wav", np.zeros(10 * RATE))) == (0, "", "")


def test_one_bad_file_does_not_stop_a_batch(cli, news, tmp_path):
    status, _, err = cli("segment", tmp_path / "missing.wav", news, "--out-dir", tmp_path / "out")
    assert (status, err.count("\n")) == (1, 1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["news.rttm"]


def test_no_output_overwrites_an_input_or_another_result(cli, news, tmp_path):
    before = news.read_bytes()
    (tmp_path / "link.rttm").symlink_to(news)
    for output in (news, tmp_path / "link.rttm"):
        assert "overwrite an input" in cli("segment", news, "-o", output)[2]
    assert news.read_bytes() == before
    assert "same stem" in cli("segment", news, tmp_path / "sub" / "news.mp3", "--out-dir", tmp_path)[2]
    assert "one recording" in cli("segment", news, tmp_path / "b.wav", "--format", "vtt")[2]


@pytest.mark.parametrize(
    ("given", "meant"), [(["--speakers", 2], "--num-speakers 2"), (["--model", "cam.onnx"], "use --voice-model")]
)
def test_an_option_that_is_taken_for_another_names_it(cli, capsys, news, given, meant):
    with pytest.raises(SystemExit):
        cli("segment", news, *given)
    assert meant in capsys.readouterr().err


def test_a_missing_package_names_its_extra(cli, news, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert '".[precise]"' in cli("segment", news, "--voice-model", "some/where/voices.onnx")[2]


def test_exporting_never_replaces_its_input(cli, tmp_path):
    ubmfast.save_model(ubmfast.shipped_model("ubm"), path := tmp_path / "ubm.npz")
    before = path.read_bytes()
    assert "overwrite an input" in cli("export", path, "-o", path)[2]
    assert path.read_bytes() == before
