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
    assert int(lanes) == {"baseline": 4, "dotprod": 4, "avx2": 8, "avx512": 16}[isa]
    run = python(isa, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *(str(TESTS / name) for name in ON_EVERY_BUILD))
    assert run.returncode == 0, run.stdout


def test_an_unknown_build_is_refused():
    assert "runs only: " in python("mmx", "-c", "import ubmfast").stderr


def test_raw_pcm_needs_only_numpy(tmp_path, bulletin):
    without = (
        "import sys; sys.modules.update(av=None, scipy=None, tqdm=None); from ubmfast.cli import main; sys.exit(main())"
    )
    bulletin.tofile(tmp_path / "a.raw")
    command = "-c", without, "segment", str(tmp_path / "a.raw")
    assert "SPEAKER_02" in python(native.ISA, *command, "--raw", "f32le", "--rate", "16000").stdout
    assert python(native.ISA, *command).stderr.startswith("ubmfast: this needs the package av, which is not")
