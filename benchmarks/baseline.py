"""The fastest MFCCs that numpy and scipy allow."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft


def scipy_mfcc(samples, front_end, block=128):
    """In blocks that fit the cache. It leaves out pre-emphasis and DC removal, which flatters it."""
    window, filters, cosines = front_end.window_weights(), front_end.mel_filters(), front_end.cosines().T.copy()
    filters = np.repeat(filters.T, 2, 0)  # so that the product also adds the real and imaginary squares
    frames = sliding_window_view(samples, front_end.frame_length)[:: front_end.hop_length]
    out, padded = (
        np.empty((len(frames), front_end.n_mfcc), np.float32),
        np.zeros((block, front_end.fft_size), np.float32),
    )
    for start in range(0, len(frames), block):
        rows = frames[start : start + block]
        np.multiply(rows, window, out=padded[: len(rows), : len(window)])
        parts = fft.rfft(padded[: len(rows)]).view(np.float32)
        bands = np.square(parts, out=parts) @ filters
        np.matmul(
            np.log(np.maximum(bands, front_end.floor, out=bands), out=bands), cosines, out=out[start : start + block]
        )
    return out
