"""The C library, built and installed as the manual says, against the Python package.

.ci/arm and .ci/sanitize run these too, with the variables below.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from itertools import count
from pathlib import Path

import crowds
import numpy as np
import pytest
import soxr
from signals import RATE, cut, push_all, to_int16, write_wav
from stand_ins import calibrated_voice_model

import ubmfast
from ubmfast import Segmenter, Turn, native
from ubmfast.models.files import shipped_file

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
MESON_OPTIONS = shlex.split(os.environ.get("LIBRARY_MESON_OPTIONS", ""))
COMPILER = shlex.split(os.environ.get("LIBRARY_CC", "cc"))
EMULATOR = shlex.split(os.environ.get("LIBRARY_EMULATOR", ""))
FUZZ_ROUNDS = int(os.environ.get("LIBRARY_FUZZ_ROUNDS", "150"))
as_shipped = pytest.mark.skipif(bool(MESON_OPTIONS), reason="is about the usual build")


def run(*command, given=None, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, env=env, timeout=900)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not shutil.which("pkg-config"):
        pytest.skip("needs pkg-config")
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("prefix")
    run("meson", "setup", build, ROOT, "-Dpython=false", "--prefix", prefix, "--libdir", "lib", *MESON_OPTIONS)
    run("meson", "install", "-C", build)
    return prefix


@pytest.fixture
def compiled(prefix, tmp_path):
    """Compiles a program against the installed library, and returns the command that runs it."""

    def make(source, *packages, static=False):
        flags = run("pkg-config", "--cflags", "--libs", "ubmfast", *packages, PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
        link = ["-l:libubmfast.a", "-Wl,--wrap=calloc,--as-needed", "-pthread"] if static else []
        link = [f"-Wl,-rpath,{prefix / 'lib'}", *link, *flags.split(), "-lm"]
        run(*COMPILER, "-O1", "-Wall", "-Wextra", "-Werror", ROOT / source, "-o", tmp_path / "program", *link)
        return [*EMULATOR, tmp_path / "program"]

    return make


@pytest.fixture
def speech(bulletin, tmp_path):
    to_int16(bulletin).tofile(tmp_path / "speech")
    return tmp_path / "speech"


def test_the_header_keeps_its_promises(compiled, speech):
    release, isa = run(*compiled("tests/library/promises.c", static=True), speech).split()
    assert release == version("ubmfast")
    assert EMULATOR or isa == native.ISA


@pytest.mark.parametrize(
    ("preset", "rate", "channels"),
    [("broadcast", 48000, 2), ("broadcast", 16000, 1), ("lite", 44100, 2), ("paper", 8000, 1)],
)
def test_the_example_gives_pythons_turns(prefix, bulletin, preset, rate, channels):
    pcm = to_int16(np.outer(soxr.resample(bulletin, RATE, rate), [0.9, 0.5][:channels]))
    lines = [
        f"SPEAKER stdin 1 {turn.start:.3f} {turn.duration:.3f} <NA> <NA> {turn.speaker} <NA> <NA>"
        for turn in ubmfast.segment(pcm, rate, preset).turns
    ]
    assert len(lines) > 1
    for isa in native.AVAILABLE[: 1 if EMULATOR else None]:
        command = *EMULATOR, prefix / "bin/ubmfast-listen", rate, channels, preset
        assert run(*command, given=pcm.tobytes(), UBMFAST_ISA=isa).splitlines() == lines


def test_the_example_says_what_its_arguments_may_be(prefix):
    done = subprocess.run(
        [*EMULATOR, prefix / "bin/ubmfast-listen", "48", "2"], input=b"", capture_output=True, timeout=60
    )
    assert (done.returncode, b"RATE is in Hz" in done.stderr) == (2, True)


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
def test_a_state_and_a_bank_go_from_python_to_c_and_back(compiled, cli, bulletin, truth, tmp_path, preset):
    bank, state = STORED / "crowd-bank-1.npz" if preset == "broadcast" else None, STORED / f"crowd-state-1-{preset}.npz"
    for stored, pack in [(state, "state"), (bank, "bank")][: 1 + bool(bank)]:
        assert cli("export", stored, "-o", tmp_path / pack)[0] == 0
        assert (tmp_path / pack).stat().st_mode & 0o777 == 0o600
    middle, last = np.array_split(crowds.halves(bulletin, truth)[1], 2)
    middle.tofile(tmp_path / "samples")
    files = tmp_path / "state", tmp_path / "bank" if bank else "", tmp_path / "samples", tmp_path / "next"
    rows = [line.split("\t") for line in run(*compiled("tests/library/resume.c"), preset, *files).splitlines()]
    turns = [
        Turn(float(start), float(end), name or f"SPEAKER_{int(number):02d}", float(decided_at))
        for kind, start, end, number, name, decided_at in rows
        if kind == "3"
    ]
    unbroken = Segmenter.load(state, speakers=bank)
    assert turns == [event for event in unbroken.push(middle) if isinstance(event, Turn)]
    assert not bank or "Low Voice" in [turn.speaker for turn in turns]
    resumed = Segmenter.load(tmp_path / "next", speakers=bank and tmp_path / "bank")
    assert list(resumed.voiceprints) == list(unbroken.voiceprints)
    found, wanted = ([e for e in push_all(each, last) if isinstance(e, Turn)] for each in (resumed, unbroken))
    assert found == wanted


@pytest.mark.parametrize("name", ["encoder", "ubm"])
def test_forged_packs_are_refused_or_run(compiled, cli, speech, bulletin, truth, tmp_path, name):
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True)
    for index in (0, 1):
        bank.enroll(truth[index].speaker, cut(bulletin, truth[index]), sample_rate=RATE)
    cli("export", bank.path, "-o", tmp_path / "pack")
    packs = [shipped_file(name), tmp_path / "pack"][: 1 + (name == "encoder")]
    accepted = run(*compiled("tests/library/fuzz.c"), FUZZ_ROUNDS, speech, *packs).split()[: 1 + len(packs)]
    assert all(0 < int(count) < FUZZ_ROUNDS for count in accepted)


def test_forged_states_of_precise_are_refused_or_run(compiled, speech):
    accepted = run(*compiled("tests/library/fuzz.c"), FUZZ_ROUNDS, speech, shipped_file("encoder"), FUZZ_PRECISE=1)
    assert 0 < int(accepted.split()[1]) < FUZZ_ROUNDS


def test_precise_asks_its_host_and_gives_pythons_events(compiled, cli, speech, bulletin, tmp_path):
    voice_model, numbers = calibrated_voice_model(tmp_path / "m.onnx", width=512), count()
    voice_model.embed = lambda clips: np.eye(512)[[next(numbers) // 3 for _ in clips]]
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True, voice_model=voice_model)
    bank.enroll("First", ubmfast.Voiceprint(20 * np.eye(512)[0], 20, voice_model.fingerprint))
    assert cli("export", bank.path, "-o", tmp_path / "pack")[0] == 0
    lines = run(
        *compiled("tests/library/precise.c"), voice_model.fingerprint, speech, tmp_path / "pack", tmp_path / "state"
    )
    turns = [
        Turn(float(start), float(end), name or f"SPEAKER_{int(number):02d}", float(decided_at))
        for kind, start, end, number, name, decided_at in (line.split("\t") for line in lines.splitlines())
        if kind == "3"
    ]
    segmenter = Segmenter(voice_model=voice_model, speakers=bank, max_speakers=3, overlap=True)
    assert turns == [event for event in push_all(segmenter, to_int16(bulletin)) if isinstance(event, Turn)]
    assert {"First", "SPEAKER_01"} <= {turn.speaker for turn in turns}
    assert Segmenter.load(tmp_path / "state", voice_model=voice_model).n_speakers > 0


@as_shipped
def test_it_is_small_needs_only_libc_and_shows_only_its_header(prefix):
    library = prefix / "lib/libubmfast.so"
    assert library.stat().st_size < 3_000_000
    assert all(
        name.startswith(("libc.", "libm.", "ld-"))
        for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library))
    )
    declared = set(re.findall(r"\b(ubmfast_\w+)\(", (prefix / "include/ubmfast.h").read_text()))
    assert set(run("nm", "-Dj", "--defined-only", library).split()) == declared
    assert not {"abort", "exit", "malloc", "realloc"} & set(re.findall(r"\w+", run("nm", "-Duj", library)))


def test_the_manuals_program_runs(compiled, bulletin, truth, tmp_path):
    (tmp_path / "turns.c").write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)[1])
    pcm = np.repeat(to_int16(soxr.resample(bulletin, RATE, 48000)), 2)
    assert len(run(*compiled(tmp_path / "turns.c"), given=pcm.tobytes()).splitlines()) == len(truth)


@as_shipped
def test_gstreamer_feeds_it(compiled, bulletin, truth, tmp_path):
    if subprocess.run(["pkg-config", "--exists", "gstreamer-app-1.0"], timeout=60).returncode:
        pytest.skip("needs GStreamer's headers")
    recording = write_wav(tmp_path / "news.wav", soxr.resample(bulletin, RATE, 48000), 48000)
    lines = run(*compiled("examples/gstreamer.c", "gstreamer-app-1.0"), f"filesrc location={recording} ! decodebin")
    turns = [Turn(float(start), float(end), speaker) for start, end, speaker in map(str.split, lines.splitlines())]
    assert ubmfast.score(truth, turns).der < 0.02
