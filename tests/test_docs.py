"""The manual's examples run, each page's in order, in a folder with the files that they name."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import av
import numpy as np
import pytest
import soxr
from signals import RATE, cut, to_int16, write_wav

from ubmfast.cli import make_parser
from ubmfast.io.formats import FORMATS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HOSTS = {"archives.md": "distributed", "features.md": "librosa", "whisper.md": "whisperx"}
# The command under test, with benchmarks cut short; and a sound card that plays the bulletin once.
PRELUDE = """set -euo pipefail
ubmfast() { if [ "$1" = bench ]; then set -- "$@" --seconds 0.1; fi; "$PYTHON" -m ubmfast "$@"; }
cythonize() { "$PYTHON" -m Cython.Build.Cythonize "$@"; }
arecord() { cat card.raw; }
"""


def blocks(page, *kinds):
    return re.findall(rf"```({'|'.join(kinds)})\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory, bulletin, truth):
    folder = tmp_path_factory.mktemp("files")
    for name in ("news", "speech/news", "archive/2026/news"):
        write_wav(folder / f"{name}.wav", bulletin)
    for name, samples in {"anna": cut(bulletin, truth[0]), "ben": cut(bulletin, truth[1])}.items():
        write_wav(folder / f"{name}.wav", samples)
    write_wav(folder / "clip.wav", cut(bulletin, truth[2])[: 2 * RATE])
    first = np.arange(len(bulletin)) < truth[1].start * RATE
    write_wav(folder / "call.wav", np.stack([bulletin * first, bulletin * ~first], 1))
    with av.open(folder / "news.mp3", "w") as container:
        stream, frame = (
            container.add_stream("mp3", RATE, layout="mono"),
            av.AudioFrame.from_ndarray(bulletin[None], "flt", "mono"),
        )
        frame.sample_rate = RATE
        container.mux(stream.encode(frame) + stream.encode(None))
    np.repeat(to_int16(soxr.resample(bulletin, RATE, 48000)), 2).tofile(folder / "card.raw")
    (folder / "references" / "2026").mkdir(parents=True)
    for name in ("news.rttm", "references/2026/news.rttm"):
        (folder / name).write_text("".join(FORMATS["rttm"].lines("news", truth)))
    (folder / "news.srt").write_text("1\n00:00:03,000 --> 00:00:04,000\nGood evening.\n")
    (folder / "news.json").write_text('{"segments": [{"start": 3.0, "end": 4.0, "text": " Good evening."}]}')
    return folder


@pytest.fixture
def follow(files, tmp_path, monkeypatch, request):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    environment = {**os.environ, "PYTHON": sys.executable, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}

    def follow(page):
        if page.name in HOSTS and not importlib.util.find_spec(HOSTS[page.name]):
            pytest.skip(f"needs {HOSTS[page.name]}")
        if page.name == "whisper.md":
            request.getfixturevalue("whisperx")
        names = {"__name__": "__main__"}
        for kind, code in blocks(page, "python", "sh", "cython"):
            if code.count("ffmpeg ") and not shutil.which("ffmpeg"):
                pytest.skip("needs the ffmpeg program")
            if kind == "python":
                importlib.invalidate_caches()
                exec(code, names)
            elif kind == "cython":
                Path(code.split()[1]).write_text(code)
            else:
                run = subprocess.run(["bash", "-c", PRELUDE + code], env=environment, capture_output=True, text=True)
                assert run.returncode == 0, run.stderr

    return follow


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name)
def test_the_examples_run(page, follow):
    follow(page)


def test_the_appliance_names_its_presenters_across_a_restart(follow):
    for _ in range(2):
        follow(ROOT / "docs" / "appliance.md")
    turns = [line for line in map(json.loads, Path("events.jsonl").read_text().splitlines()) if line["type"] == "turn"]
    assert [turn["speaker"] for turn in turns] == [
        "Anna Lee",
        "Ben",
        "Anna Lee",
        "Ben",
        "Anna Lee",
        "SPEAKER_02",
        "Anna Lee",
    ] * 2
    assert turns[-1]["end"] > 120


def test_commands_that_cannot_run_here_name_real_options_and_extras():
    code = "\n".join(code for page in PAGES for _, code in blocks(page, "bash", "ini"))
    commands = re.findall(r"(?m)(?:^ *|[|&] |bin/)ubmfast ([^#&\n]+)", code)
    assert len(commands) >= 4
    for command in commands:
        make_parser().parse_args(shlex.split(command))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    named = ",".join(re.findall(r'"\.\[(.+?)\]"', "".join(page.read_text() for page in PAGES)))
    assert set(named.split(",")) <= set(extras)


def test_links_and_paths_lead_somewhere():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            if heading:
                text = re.sub(r"[,']", "", (page.parent / target).read_text()).lower().replace(" ", "-")
                assert f"#-{heading}\n" in text, f"{page.name}: {heading}"
        for path in re.findall(r"[` ]((?:src|ubmfast|tests|benchmarks|docs)/[\w/.]*)`", page.read_text()):
            assert (ROOT / path).exists(), f"{page.name}: {path}"
