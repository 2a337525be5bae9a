import json
import subprocess
import sys

import pytest

import ubmfast
from ubmfast.bench.feed import EXCERPT
from ubmfast.native import ISA


def test_it_needs_only_numpy_and_its_figures_agree_with_each_other():
    code = "import sys; sys.modules.update(av=None, scipy=None, tqdm=None); from ubmfast.cli import main; main()"
    report = json.loads(subprocess.check_output([sys.executable, "-c", code, "bench", "--json", "--seconds", "0.1"]))
    assert (report["instruction_set"], list(report["presets"])) == (ISA, ["broadcast", "lite", "paper"])
    for name, costs in report["presets"].items():
        stages, pushes = costs["stage_seconds"], list(costs["push_seconds"].values())
        assert sum(stages.values()) == pytest.approx(costs["real_time_factor"])
        assert [seconds > 0 for seconds in stages.values()] == [True, True, name == "broadcast", True, True]
        assert pushes == sorted(pushes)
        assert min(costs["load"], costs["streams_per_core"], costs["model_bytes"], costs["stream_bytes"]) > 0


def test_its_audio_keeps_the_detector_busy():
    assert len(ubmfast.segment(EXCERPT).speaking_time) == 3


def test_a_users_model_audio_and_format(cli, news, tmp_path):
    ubmfast.save_model(ubmfast.shipped_model("ubm"), tmp_path / "ubm")
    options = "--model", tmp_path / "ubm", "--rate", 16000, "--channels", 1, "--push", 100, "--seconds", 0.1
    status, out, _ = cli("bench", news, *options)
    assert (status, out.splitlines()[3].split()) == (0, ["lite", "paper"])
    assert all(text in out for text in ("16,000 Hz mono", "100 ms", "the paper: 20%", "Streams per core"))
    assert "a push must be" in cli("bench", "--push", 0)[2]
