import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest.mock import MagicMock, patch

import numpy as np
import pytest
from signals import read_mono, write_wav
from stand_ins import calibrated_voice_model

from ubmfast import load_voice_model
from ubmfast.cli import main
from ubmfast.cli.demo import BULLETIN
from ubmfast.io.rttm import read_rttm


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech, odd formats and the reference scorer, which is not part of the repository."""
    folder = Path(os.environ.get("UBMFAST_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data" / "dev").is_dir():
        pytest.skip("needs the evaluation data in ../shared, or in UBMFAST_SHARED")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _no_download(tmp_path_factory):
    """In this process the default voice model is a small stand-in, so `precise` takes the tests of every preset."""
    stand_in = cache(lambda *_: calibrated_voice_model(tmp_path_factory.mktemp("voices") / "stand-in.onnx").path)
    with patch("ubmfast.voices.voice_model.download", stand_in):
        yield


@pytest.fixture(scope="session")
def campp():
    """The default voice model, which tests never download."""
    if not (path := os.environ.get("UBMFAST_VOICE_MODEL")):
        pytest.skip("needs the default voice model's file in UBMFAST_VOICE_MODEL")
    return load_voice_model(path)


@pytest.fixture(scope="session")
def bulletin():
    samples = read_mono(BULLETIN)
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def truth():
    return read_rttm(BULLETIN.with_suffix(".rttm"))["bulletin"]


@pytest.fixture
def news(tmp_path, bulletin):
    return write_wav(tmp_path / "news.wav", bulletin)


@pytest.fixture
def whisperx(monkeypatch):
    """The real package, less the heavy ones that `assign_word_speakers` imports and does not use."""
    module = pytest.importorskip("whisperx")
    for name in ("torch", "torch.nn", "torch.nn.functional", "pyannote.audio"):
        if name not in sys.modules:
            monkeypatch.setitem(sys.modules, name, MagicMock(Tensor=type("Tensor", (), {}), device=str))
    return module


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys):
    """Runs the command line, and returns its status, output and messages."""

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def ffmpeg():
    """Starts the ffmpeg program, and ends whatever is left of it after the test."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    processes = []

    def start(*args):
        processes.append(
            subprocess.Popen(["ffmpeg", "-nostdin", "-v", "error", *map(str, args)], stdout=subprocess.PIPE)
        )
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
