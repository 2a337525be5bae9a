"""DiagGmm files. Those in kaldi/ were written by Kaldi 5.5's gmm-global programs, which conda-forge builds."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from signals import RATE, to_int16, write_wav

import ubmfast
from ubmfast.interop import kaldi

FILES = Path(__file__).parent / "kaldi"
needs_kaldi = pytest.mark.skipif(not shutil.which("gmm-global-copy"), reason="needs Kaldi's programs")


def matrix(text):
    return np.loadtxt(text.strip("a[] \n").splitlines())


def run(*command, text=""):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", ["binary.dubm", "text.dubm"])
def test_kaldis_files_score_as_in_kaldi(name):
    frames, expected = (matrix((FILES / file).read_text()) for file in ("frames.txt", "likelihoods.txt"))
    assert_allclose(kaldi.read_gmm(FILES / name).log_likelihood(frames), expected, rtol=1e-5)


def test_what_is_written_is_laid_out_as_kaldi_does_it(tmp_path):
    for name in ("binary.dubm", "text.dubm"):
        kaldi.write_gmm(kaldi.read_gmm(FILES / "binary.dubm"), tmp_path / name, binary=name == "binary.dubm")
    ours, theirs = ((folder / "binary.dubm").read_bytes() for folder in (tmp_path, FILES))
    constants = theirs.index(b"FV ") + 8  # which are computed afresh, and may round another way
    assert (ours[:constants], ours[constants + 12 :]) == (theirs[:constants], theirs[constants + 12 :])
    assert_allclose(*(np.frombuffer(data, "<f4", 3, constants) for data in (ours, theirs)), rtol=1e-6)
    ours, theirs = ((folder / "text.dubm").read_text() for folder in (tmp_path, FILES))
    assert ours.translate(dict.fromkeys(b"0123456789.-")) == theirs.translate(dict.fromkeys(b"0123456789.-"))


def test_other_spellings(tmp_path):
    text, expected = (FILES / "text.dubm").read_text(), kaldi.read_gmm(FILES / "text.dubm")
    doubles = b"\0B<DiagGMM> "
    for name, values in [
        (b"WEIGHTS> DV", expected.weights),
        (b"MEANS_INVVARS> DM", expected.means / expected.variances),
        (b"INV_VARS> DM", 1 / expected.variances),
    ]:
        doubles += b"<%s " % name + b"".join(b"\4" + n.to_bytes(4, "little") for n in values.shape) + values.tobytes()
    no_constants = "\n".join(line for line in text.splitlines() if "GCONSTS" not in line)
    for data in (doubles + b"</DiagGMM> ", no_constants.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        (tmp_path / "gmm").write_bytes(data)
        assert_allclose(kaldi.read_gmm(tmp_path / "gmm").means, expected.means)


@pytest.mark.parametrize("name", ["binary.dubm", "text.dubm"])
def test_damaged_and_other_files_are_refused(tmp_path, name):
    data = (FILES / name).read_bytes()
    for size in range(len(data) - 3):
        (tmp_path / "gmm").write_bytes(data[:size])
        with pytest.raises(ubmfast.FormatError, match="gmm: "):
            kaldi.read_gmm(tmp_path / "gmm")
    (tmp_path / "gmm").write_bytes(data.replace(b"DiagGMM", b"FullGMM"))
    with pytest.raises(ubmfast.FormatError, match="but a FullGMM"):
        kaldi.read_gmm(tmp_path / "gmm")


@needs_kaldi
@pytest.mark.parametrize("binary", [True, False])
def test_kaldi_reads_our_ubm(tmp_path, bulletin, binary):
    ubm, frames = ubmfast.shipped_model("ubm"), ubmfast.mfcc(bulletin)[200:300]
    kaldi.write_gmm(ubm, tmp_path / "gmm", binary)
    text = "a [\n" + "\n".join(" ".join(map(str, frame)) for frame in frames) + " ]\n"
    scores = matrix(run("gmm-global-get-frame-likes", tmp_path / "gmm", "ark:-", "ark,t:-", text=text))
    assert_allclose(scores, ubm.log_likelihood(frames), rtol=1e-5)


@needs_kaldi
def test_kaldis_own_mfcc(tmp_path, bulletin):
    samples = bulletin[3 * RATE : 6 * RATE]
    path = write_wav(tmp_path / "a.wav", samples)
    theirs = matrix(run("compute-mfcc-feats", "--dither=0", "scp:-", "ark,t:-", text=f"a {path}\n"))
    assert_allclose(ubmfast.mfcc(to_int16(samples), RATE, kaldi.front_end(gain=32768)), theirs, atol=0.01)
