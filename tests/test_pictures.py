import pickle
import shutil

import numpy as np
import pytest
from signals import RATE

import ubmfast
from ubmfast import Result, Turn
from ubmfast.cli.demo import BULLETIN

PNG = b"\x89PNG"


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
def test_the_score_is_over_its_threshold_at_each_change_and_seldom_elsewhere(bulletin, preset):
    result = ubmfast.segment(bulletin, RATE, preset)
    times, _, scores, thresholds = result.trace.curves(10**6)
    above = times[scores > thresholds]
    assert all(np.abs(above - change.time).min() < 0.5 for change in result.changes)
    assert len(above) < len(times) * (0.1 if preset == "broadcast" else 0.4)


def test_the_level_is_in_dbfs_and_a_long_trace_stays_small():
    tone = np.float32(np.sin(np.arange(3600 * RATE // 8) / 3))
    trace = ubmfast.segment(np.concatenate([0.1 * tone, 0.01 * tone]), RATE, "lite").trace
    times, levels, *_ = trace.curves(1000)
    assert len(trace.bins) <= 4096
    assert times[-1] == pytest.approx(900, abs=2)
    assert (levels[times < 448], levels[times > 452]) == (pytest.approx(-23, abs=0.1), pytest.approx(-43, abs=0.1))


def test_a_result_draws_itself(bulletin, truth):
    result = pickle.loads(pickle.dumps(ubmfast.segment(bulletin, RATE, offline=True)))
    _, found, reference, score = result.plot(truth).axes
    assert [label.get_text() for label in found.get_yticklabels()] == ["SPEAKER_00", "SPEAKER_01", "SPEAKER_02"]
    assert {label.get_text() for label in reference.get_yticklabels()} == {turn.speaker for turn in truth}
    assert list(score.lines[2].get_xdata()) == [change.time for change in result.changes]
    assert result._repr_png_().startswith(PNG)


def test_no_audio_many_speakers_and_names_that_look_like_markup():
    assert ubmfast.segment(np.zeros(0), RATE)._repr_png_().startswith(PNG)
    picture = Result(tuple(Turn(i, i + 1, rf"$\bad{i}$ <b>") for i in range(300)), 300).plot(title=r"$\bad$")
    assert picture.axes[1].get_yticklabels()[-1].get_text() == "281 others"
    assert b"<b>" not in picture.encoded("svg")


def test_the_command_draws(cli, news, tmp_path):
    reference = shutil.copy(BULLETIN.with_suffix(".rttm"), tmp_path)
    assert cli("segment", news, "--plot", tmp_path / "a.svg", "--reference", reference) == cli("segment", news)
    assert "presenter" in (tmp_path / "a.svg").read_text()
    assert cli("segment", news, "--plot", "png", "--out-dir", tmp_path / "out")[0] == 0
    assert (tmp_path / "out" / "news.png").read_bytes().startswith(PNG)
    assert "--plot takes" in cli("segment", news, "--plot", tmp_path / "a.doc")[2]
    assert (
        "overwrite" in cli("segment", news, "--plot", tmp_path / "a.svg", "--reference", reference, "-o", reference)[2]
    )


def test_the_summary(cli, news):
    seconds = ubmfast.segment(news).speaking_time
    heading, *rows = (line.split("\t") for line in cli("segment", news, "--format", "summary")[1].splitlines())
    assert heading[:4] == ["recording", "speaker", "seconds", "share"]
    assert {row[1]: float(row[2]) for row in rows} == pytest.approx(seconds, abs=0.06)
    assert list(seconds.values()) == sorted(seconds.values(), reverse=True)
    assert sum(float(row[3][:-1]) for row in rows) == pytest.approx(100, abs=0.2)
