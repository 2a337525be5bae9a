import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from signals import read_mono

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


@pytest.fixture(scope="session")
def bulletin():
    samples = read_mono(BULLETIN)
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def truth():
    return read_rttm(BULLETIN.with_suffix(".rttm"))["bulletin"]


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
