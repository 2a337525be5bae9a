"""The `cimport` API, through an extension that is built away from the checkout, against the installed package."""

import importlib
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from signals import RATE, push_all, to_int16

import ubmfast
from ubmfast import Segmenter
from ubmfast.stream.events import event_of


@pytest.fixture(scope="module")
def listen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    shutil.copy(Path(__file__).parent / "outside" / "listener.pyx", folder)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "listener.pyx"]
    build = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert build.returncode == 0, build.stdout + build.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("listener").listen


def as_python(kind, start, end, decided_at, speaker, confidence, content):
    return event_of(kind, start, end, speaker, confidence, content, decided_at)


@pytest.mark.parametrize("chunk", [960, 10**9])
@pytest.mark.parametrize("convert", [to_int16, np.float32])
@pytest.mark.parametrize("preset", ubmfast.PRESETS)
def test_it_gives_pythons_events(listen, bulletin, preset, convert, chunk):
    pcm = convert(np.outer(soxr.resample(bulletin, RATE, 48000), (1, 0.5)))
    _, events = listen(Segmenter(48000, 2, preset), pcm, chunk)
    assert [as_python(**event) for event in events] == push_all(Segmenter(48000, 2, preset), pcm)


def test_a_push_stops_for_a_backlog_of_events(listen, rng):
    twitchy = replace(ubmfast.PRESETS["lite"], step=0.1, window_steps=2, peak_reach=1, alpha1=0, alpha2=0, beta=None)
    pcm = to_int16(rng.normal(0, 0.1, (20 * 8000, 1)) * np.resize(np.repeat([1, 0.01], [1600, 200]), (20 * 8000, 1)))
    _, events = listen(Segmenter(8000, preset=twitchy), pcm, 10**9)
    assert len(events) > 80
    assert [as_python(**event) for event in events] == push_all(Segmenter(8000, preset=twitchy), pcm, (160,))


def test_python_and_c_take_turns_on_one_segmenter(listen, bulletin, tmp_path):
    segmenter, pcm = Segmenter(), bulletin[:, None]
    events = segmenter.push(pcm[: 20 * RATE])
    events += [as_python(**event) for event in listen(segmenter, pcm[20 * RATE : 40 * RATE], 320, False)[1]]
    segmenter.save(tmp_path / "state")
    assert events + push_all(Segmenter.load(tmp_path / "state"), pcm[40 * RATE :]) == push_all(Segmenter(), pcm)
    with pytest.raises(RuntimeError, match="in use"):
        listen(segmenter, pcm, 320, meanwhile=segmenter.finish)


def test_misuse_is_refused(listen):
    segmenter = Segmenter()
    assert listen(segmenter, np.full((99, 1), np.nan, np.float32), 99) == (-1, [])
    assert segmenter.time == 0
    segmenter.finish()
    assert listen(segmenter, np.zeros((99, 1), np.float32), 99) == (-2, [])
    for other in (None, Segmenter(preset="lite", frame_rate=40)):
        with pytest.raises(TypeError, match="takes samples"):
            listen(other, np.zeros((1, 1), np.float32), 1)
