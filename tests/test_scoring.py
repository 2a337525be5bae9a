import json
import runpy
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

import ubmfast
from ubmfast import Turn
from ubmfast.io.formats import FORMATS
from ubmfast.io.rttm import read_rttm

LINE = "SPEAKER news 1 1.5 2.0 <NA> <NA> anna <NA> <NA>"


def random_turns(rng):
    starts = np.round(rng.uniform(0, 100, rng.integers(40)), 3)
    return [Turn(start, round(start + rng.uniform(0.05, 9), 3), f"s{rng.integers(5)}") for start in sorted(starts)]


def test_a_worked_example():
    reference = [Turn(0, 10, "a"), Turn(10, 20, "b"), Turn(12, 13, "c"), Turn(20, 30, "a")]
    hypothesis = [Turn(0, 10.5, "x"), Turn(10.5, 25, "y"), Turn(25, 30, "x")]
    result = ubmfast.score(reference, hypothesis, collar=0)
    assert (result.hits, result.false_alarms, result.misses) == (1, 1, 1)
    assert (result.far, result.mdr, result.f1) == (50, 50, 0.5)
    assert result.der == pytest.approx(100 * (0.5 + 1 + 5) / 31)


def test_nothing_against_nothing_and_against_something():
    assert (ubmfast.score([], []).f1, ubmfast.score([], []).der) == (1, 0)
    assert ubmfast.score([], [Turn(0, 1, "x")]).der == ubmfast.score([Turn(0, 1, "x")], []).der == 100


@pytest.mark.parametrize("seed", range(10))
def test_the_command_agrees_with_the_reference_scorer(shared, cli, tmp_path, seed):
    rng = np.random.default_rng(seed)
    for side, count in [("true", 4), ("said", 3)]:
        (tmp_path / side).mkdir()
        for index in range(count):
            (tmp_path / side / f"{index}.rttm").write_text("".join(FORMATS["rttm"].lines(side, random_turns(rng))))
    expected = runpy.run_path(str(shared / "score.py"))["score"](tmp_path / "true", tmp_path / "said")
    status, out, err = cli("score", tmp_path / "true", tmp_path / "said", "--json")
    assert status == 0
    assert json.loads(out) == pytest.approx(expected)
    assert "1 of 4 recordings" in err


def test_folders_laid_out_differently_pair_by_stem_or_are_refused(cli, tmp_path):
    for name in ("true/2026/news", "flat/news", "other/sport"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / f"{name}.rttm").write_text(LINE)
    assert "DER 0.0%" in cli("score", tmp_path / "true", tmp_path / "flat")[1]
    assert cli("score", tmp_path / "true", tmp_path / "other")[::2] == (
        1,
        "ubmfast: no recording is on both sides: one has news, the other sport\n",
    )


def test_recordings_that_share_a_file_are_scored_apart(cli, tmp_path):
    both = tmp_path / "both.rttm"
    both.write_text(f"{LINE}\n{LINE.replace('news', 'sport').replace('anna', 'ben').replace('1.5', '9')}\n")
    assert cli("score", both, both)[1].startswith("changes 0 ")


@pytest.mark.parametrize(
    "text",
    [LINE, f"\ufeff{LINE}\r\n", f";; note\n\n  {LINE.replace(' ', chr(9))}  \n", LINE[:-5], f"SPKR-INFO news\n{LINE}"],
)
def test_rttm_as_people_save_it(tmp_path, text):
    (tmp_path / "a.rttm").write_bytes(text.encode())
    assert read_rttm(tmp_path / "a.rttm") == {"news": [Turn(1.5, 3.5, "anna")]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINE.replace("1.5", "1,5").encode(), "line 1: '1,5' is not a time"),
        (LINE.replace("1.5", "nan").encode(), "not a time"),
        (LINE.replace("2.0", "-2").encode(), "negative"),
        (LINE.replace("anna", "anna lee").encode(), "no spaces"),
        (LINE.replace("anna", "anna lee")[:-5].encode(), "no spaces"),
        (LINE[:20].encode(), "nine or ten fields"),
        (b"start,end\n", "starts with SPEAKER"),
        (LINE.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_rttm_names_the_cause(tmp_path, content, message):
    (tmp_path / "a.rttm").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_rttm(tmp_path / "a.rttm")


@pytest.mark.parametrize("seed", range(5))
def test_der_within_regions_agrees_with_pyannote(seed):
    metrics = pytest.importorskip("pyannote.metrics.diarization")
    from pyannote.core import Annotation, Segment, Timeline

    rng, sides, annotations = np.random.default_rng(seed), [], []
    for n_speakers in (4, 6):
        edges = np.unique(rng.integers(0, 1000, 40)) / 10
        sides.append([Turn(a, b, f"s{rng.integers(n_speakers)}") for a, b in pairwise(edges) if rng.random() < 0.8])
        annotations.append(Annotation())
        for turn in sides[-1]:
            annotations[-1][Segment(turn.start, turn.end)] = turn.speaker
    regions = [(60.0, 85.5), (10.0, 30.0), (20.0, 41.0)]
    uem = Timeline([Segment(*region) for region in regions]).support()
    expected = 100 * metrics.DiarizationErrorRate(collar=0.5)(*annotations, uem=uem)
    assert ubmfast.score(*sides, uem=regions).der == pytest.approx(expected)


def test_a_uem_leaves_out_errors_and_changes_beyond_it(cli, tmp_path):
    reference, hypothesis, uem = (tmp_path / name for name in ("true.rttm", "said.rttm", "all.uem"))
    reference.write_text(
        "".join(FORMATS["rttm"].lines("news", [Turn(0, 10, "a"), Turn(10, 20, "b"), Turn(20, 30, "a")]))
    )
    hypothesis.write_text("".join(FORMATS["rttm"].lines("news", [Turn(0, 10, "x"), Turn(10, 40, "y")])))
    assert "changes 2  FAR 0.0%  MDR 50.0%" in cli("score", reference, hypothesis)[1]
    for text, said in {
        "\ufeff;; the first half\r\nnews\t1\t0.0\t20.0\r\n": "changes 1  FAR 0.0%  MDR 0.0%  F1 1.000  DER 0.0%",
        "sport 1 0 20": "no region for 1 of 1 recordings, such as news",
        "news 1 20 5": "line 1: the region from 20 to 5 runs backwards",
        "news,1,0,20": "line 1: a UEM line has four fields",
    }.items():
        uem.write_bytes(text.encode())
        assert said in "".join(cli("score", reference, hypothesis, "--uem", uem)[1:])


def test_memory_follows_the_input_when_every_turn_has_a_new_label():
    reference, hypothesis = ([Turn(4 * n + late, 4 * n + 4 + late, f"s{n}") for n in range(20_000)] for late in (0, 1))
    ubmfast.score(reference[:9], hypothesis[:9])  # imports scipy
    tracemalloc.start()
    der = ubmfast.score(reference, hypothesis, collar=0).der
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert der == pytest.approx(25, abs=0.01)
    assert peak < 50e6
