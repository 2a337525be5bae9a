import os
import subprocess
import sys
from pathlib import Path

import pytest

from ubmfast import native

TESTS = Path(__file__).parent
ON_EVERY_BUILD = ["test_kernels.py", "test_papers.py", "test_streaming.py", "test_encoder.py"]


def python(isa, *args):
    return subprocess.run(
        [sys.executable, *args], env={**os.environ, "UBMFAST_ISA": isa}, capture_output=True, text=True
    )


@pytest.mark.parametrize("isa", [isa for isa in native.AVAILABLE if isa != native.ISA])
def test_the_other_builds_pass_too(isa):
    lanes = python(isa, "-c", "from ubmfast.native import core; print(core.LANE_COUNT)").stdout
    assert int(lanes) == {"baseline": 4, "avx2": 8, "avx512": 16}[isa]
    run = python(isa, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *(str(TESTS / name) for name in ON_EVERY_BUILD))
    assert run.returncode == 0, run.stdout


def test_an_unknown_build_is_refused():
    assert "runs only: " in python("mmx", "-c", "import ubmfast").stderr


def test_pushing_pcm_needs_only_numpy():
    script = "import sys, numpy, ubmfast; ubmfast.segment(numpy.zeros(99999), 48000); print(*sys.modules)"
    loaded = set(python(native.ISA, "-c", script).stdout.split())
    assert "ubmfast.segmenter" in loaded
    assert not loaded & {"av", "scipy", "tqdm", "torch"}
