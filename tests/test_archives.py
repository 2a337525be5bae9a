import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from signals import RATE, write_wav

import ubmfast
from ubmfast.train import ubm

NAMES = ["2026/may/late news", "2026/news", "news", "twice.flac", "twice.wav"]


@pytest.fixture
def archive(tmp_path, bulletin):
    for index, name in enumerate(NAMES):
        write_wav(tmp_path / "in" / (name if "." in name else f"{name}.wav"), bulletin[index * 5 * RATE :][: 30 * RATE])
    (tmp_path / "in" / "notes.txt").write_text("not audio")
    return tmp_path / "in"


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.rttm")}


def inodes(folder):
    return {path.relative_to(folder).as_posix(): path.stat().st_ino for path in folder.rglob("*.rttm")}


def test_a_folder_is_mirrored_and_jobs_change_nothing(cli, archive, tmp_path):
    status, out, err = cli("segment", archive, "--out-dir", tmp_path / "one")
    assert (status, out) == (0, "")
    assert "5/5" in err
    assert cli("segment", archive, "--out-dir", tmp_path / "two", "--jobs", 2, "-q") == (0, "", "")
    written = contents(tmp_path / "one")
    assert written == contents(tmp_path / "two")
    assert cli("segment", archive)[1] == "".join(written[f"{name}.rttm"] for name in NAMES)
    assert written["2026/may/late news.rttm"].startswith("SPEAKER 2026/may/late_news 1 ")
    cli("segment", archive, "-o", tmp_path / "all.rttm")
    assert "F1 1.000  DER 0.0%" in cli("score", tmp_path / "one", tmp_path / "all.rttm")[1]


def test_only_what_is_missing_or_stale_is_done_again(cli, archive, tmp_path, bulletin):
    out = tmp_path / "out"
    cli("segment", archive, "--out-dir", out)
    before, texts = inodes(out), contents(out)
    (out / "news.rttm").rename(tmp_path / "moved")
    write_wav(archive / "twice.wav", bulletin)
    assert "3 of 5 recordings are already done" in cli("segment", archive, "--out-dir", out)[2]
    assert {name for name, inode in inodes(out).items() if inode != before[name]} == {"news.rttm", "twice.wav.rttm"}
    assert "already" not in cli("segment", archive, "--out-dir", out, "--preset", "paper")[2]
    assert contents(out)["news.rttm"] != texts["news.rttm"]
    cli("segment", archive, "--out-dir", out)
    assert contents(out)["news.rttm"] == texts["news.rttm"]


def test_references_and_corrections_are_never_overwritten(cli, archive):
    (archive / "news.rttm").write_text("a reference")
    status, _, err = cli("segment", archive, "--out-dir", archive)
    assert status == 1
    assert "news.rttm: kept" in err
    (archive / "2026" / "news.rttm").write_text("a correction")
    assert "4 of 5" in cli("segment", archive, "--out-dir", archive)[2]
    assert cli("segment", archive, "--out-dir", archive, "--latency", 2)[2].count("kept") == 2
    assert {"a reference", "a correction"} < {*contents(archive).values()}


def test_pictures_resume_too_and_spare_other_images(cli, archive):
    (archive / "2026" / "news.png").write_text("cover art")
    command = "segment", archive / "2026", "--out-dir", archive / "2026"
    assert "news.png: kept" in cli(*command, "--plot", "png")[2]
    first = (archive / "2026" / "may" / "late news.png").read_bytes()
    assert "1 of 2" in cli(*command, "--plot", "png")[2]
    cli(*command, "--preset", "lite")
    cli(*command, "--preset", "lite", "--plot", "png")
    assert (archive / "2026" / "may" / "late news.png").read_bytes() != first
    assert (archive / "2026" / "news.png").read_text() == "cover art"


def test_every_message_names_its_file(cli, archive):
    assert cli("segment", archive, "--channel", 1, "-q")[2].count(f"ubmfast: {archive}/") == 5


def test_a_bad_file_is_reported_each_time_and_the_rest_finish(cli, archive, tmp_path):
    (archive / "broken.mp3").write_text("not audio")
    for _ in range(2):
        status, _, err = cli("segment", archive, "--out-dir", tmp_path / "out")
        assert (status, err.count("broken.mp3"), len(contents(tmp_path / "out"))) == (1, 1, 5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_goes_on(cli, news, tmp_path, number):
    (tmp_path / "in").mkdir()
    for index in range(30):
        (tmp_path / "in" / f"{index}.wav").symlink_to(news)
    arguments = "segment", tmp_path / "in", "--out-dir", tmp_path / "out", "-q"
    command = [sys.executable, "-m", "ubmfast", *arguments, "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while not list(tmp_path.glob("out/*.rttm")) and process.poll() is None:
            time.sleep(0.005)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert "Traceback" not in process.communicate(timeout=30)[1]  # which ends only once the workers have
    status, _, err = cli(*arguments)
    assert (status, "already done" in err) == (0, True)
    assert len({text.replace(f" {name[:-5]} 1 ", "") for name, text in contents(tmp_path / "out").items()}) == 1
    assert len(contents(tmp_path / "out")) == 30


@pytest.fixture(params=["threads", "dask"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(3) as pool:
            yield pool
    else:
        distributed = pytest.importorskip("distributed")
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
        with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
            yield client.get_executor()


def test_any_executor_gives_the_results_of_one_process(archive, executor, tmp_path, monkeypatch):
    monkeypatch.setattr(ubm, "CHUNK", 20_000)
    alone, spread = (ubm.train_ubm(archive, 4, iterations=2, **how) for how in ({"jobs": 1}, {"executor": executor}))
    assert_array_equal([alone.means, alone.variances], [spread.means, spread.variances])
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True)
    bank.enroll("Anna", archive / "news.wav", force=True)
    for options in ({"model": spread}, {"speakers": bank, "offline": True}):
        found = dict(ubmfast.segment_all(archive, executor, **options))
        assert len(found) == 5
        assert found == {path: ubmfast.segment(path, **options) for path in found}
    ((_, error),) = ubmfast.segment_all([archive / "notes.txt"], executor)
    assert isinstance(error, ubmfast.AudioError)
