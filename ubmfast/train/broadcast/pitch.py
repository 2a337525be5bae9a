"""The pitch of speech, by autocorrelation."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from ubmfast.train.broadcast.bands import RATE, Signal

WINDOW = signal.get_window("hann", 640).astype(np.float32)
FFT_SIZE = 1024
PERIODS = np.arange(RATE // 450, RATE // 65)  # in samples


def spectra(samples: Signal | NDArray[np.int16], hop: int) -> NDArray[np.float32]:
    """The power spectra of frames centred on every `hop`-th sample."""
    padded = np.pad(samples.astype(np.float32), len(WINDOW) // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(WINDOW))[: len(samples) : hop]
    return np.asarray(np.abs(fft.rfft(frames * WINDOW, FFT_SIZE)) ** 2)


def track_pitch(powers: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each frame's pitch in hertz, and whether it is voiced. The pitch glides across the frames that are not."""
    # The square root keeps one strong harmonic from passing for the fundamental.
    likeness = fft.irfft(np.sqrt(powers[:, : FFT_SIZE // 8]), FFT_SIZE)
    likeness = likeness[:, PERIODS] / (likeness[:, :1] + 1e-9)
    voiced = ndimage.median_filter(likeness.max(1), 3) > 0.27
    if not voiced.any():
        return np.full(len(powers), 150.0), voiced
    hertz = ndimage.median_filter(RATE / PERIODS[likeness.argmax(1)][voiced], 5)
    return np.interp(np.arange(len(powers)), np.flatnonzero(voiced), hertz), voiced
