"""MFCCs, and the divergence between windows of them."""

from collections.abc import Iterator
from functools import partial

import audioflux
import kaldi_native_fbank as knf
import librosa
import numpy as np
from baseline import scipy_mfcc
from contests import Contest, fastest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import ubmfast
from ubmfast.interop.librosa import front_end as like_librosa

RATE, SECONDS = 16000, 300
LIBROSA = {"sr": RATE, "n_fft": 512, "win_length": 400, "window": "hamming", "center": False}
LIBROSA |= {"n_mels": 32, "fmin": 60, "fmax": 7400, "n_mfcc": 17}


def _librosa(samples, hop):
    return librosa.feature.mfcc(y=samples, hop_length=hop, **LIBROSA).T[:, 1:]


def _kaldi(samples, hop):
    options = knf.MfccOptions()
    options.frame_opts.dither, options.frame_opts.frame_shift_ms, options.frame_opts.window_type = (
        0,
        hop / 16,
        "hamming",
    )
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 32, 60, 7400
    options.num_ceps, options.cepstral_lifter, options.use_energy = 17, 0, False
    extractor = knf.OnlineMfcc(options)
    extractor.accept_waveform(RATE, samples)
    return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])[:, 1:]


def _audioflux(samples, hop):
    kinds = audioflux.type
    bands = audioflux.BFT(
        32, 9, RATE, 60, 7400, window_type=kinds.WindowType.HAMM, slide_length=hop,
        scale_type=kinds.SpectralFilterBankScaleType.MEL, data_type=kinds.SpectralDataType.POWER,
    )  # fmt: skip
    power, cepstra = bands.bft(samples, result_type=1), audioflux.XXCC(32)
    cepstra.set_time_length(power.shape[-1])
    return cepstra.xxcc(power, 17).T[:, 1:]


def _check_mfcc(samples, hop, name, ours, theirs):
    """Each peer has conventions of its own, so ubmfast is set to those."""
    front_end = partial(ubmfast.FrontEnd, hop_length=hop)
    assert_allclose(ours, ubmfast.mfcc(samples, RATE, front_end()), atol=0.05)  # whichever build made them
    if name == "blocked scipy.fft":
        ours = ubmfast.mfcc(samples, RATE, front_end(preemphasis=0, remove_dc=False))
    elif name == "kaldi-native-fbank":
        ours = ubmfast.mfcc(samples, RATE, front_end(floor=2.0**-23))
    elif name == "librosa":
        ours = ubmfast.mfcc(samples, RATE, like_librosa(hop_length=hop, **LIBROSA))[:, 1:]
    else:  # audioflux's frames are as long as its FFT, and its bands are its own: the cepstra must move together
        ours = ubmfast.mfcc(samples, RATE, front_end(frame_length=512, preemphasis=0, floor=1e-8))
        assert np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True)]) > 0.95
        return
    assert_allclose(ours, theirs, atol=0.05)


def mfcc(speech) -> Iterator[Contest]:
    samples = speech[: SECONDS * RATE]
    for hop in (400, 160):
        front_end = ubmfast.FrontEnd(hop_length=hop)
        peers = {
            "blocked scipy.fft": fastest(partial(scipy_mfcc, samples, front_end), (32, 64, 128, 256, 512)),
            "audioflux": partial(_audioflux, samples, hop),
            "librosa": partial(_librosa, samples, hop),
            "kaldi-native-fbank": partial(_kaldi, samples.tolist(), hop),
        }
        # A real FFT of 512 takes 3,600 additions and multiplications with the split radix; the rest are dot products.
        per_frame = 3 * 400 + 3600 + 2 * 257 + np.count_nonzero(front_end.mel_filters()) + 16 * 32
        yield Contest(
            f"MFCC, {hop // 16} ms hop",
            lambda build, hop=hop: partial(build.mfcc, samples, RATE, build.FrontEnd(hop_length=hop)),
            peers,
            partial(_check_mfcc, samples, hop),
            3,
            SECONDS,
            "x",
            per_frame * len(samples) / hop,
        )


def _numpy_divergence(former, latter, block):
    def covariances(windows):
        centred = windows - (np.full((1, windows.shape[1]), 1 / windows.shape[1], np.float32) @ windows)
        return centred.swapaxes(1, 2) @ centred / np.float32(windows.shape[1])

    found = []
    for start in range(0, len(former), block):
        a, b = covariances(former[start : start + block]), covariances(latter[start : start + block])
        found.append(np.einsum("nij,nij->n", a - b, np.linalg.inv(b) - np.linalg.inv(a)) / 2)
    return np.concatenate(found)


def divergence(speech) -> Iterator[Contest]:
    frames = ubmfast.speech_frames(speech, RATE)
    for length in (40, 120):  # the windows of `paper` and of `lite`
        windows = sliding_window_view(frames, (length, 16))[::20, 0][:2006]
        former, latter = windows[:-6].copy(), windows[6:].copy()
        yield Contest(
            f"Covariance and divergence, {length} x 16",
            lambda build, pair=(former, latter): partial(build.divergence, *pair),
            {"batched numpy": fastest(partial(_numpy_divergence, former, latter), (32, 128, 2000))},
            lambda _, ours, theirs: assert_allclose(ours, theirs, rtol=5e-3),
            5,
            len(former) / 1e6,
            " M pairs/s",
            len(former) * 2 * (length * 16**2 + 16**3),
        )
