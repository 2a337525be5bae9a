"""How fast each preset runs on one core, beside blocked float32 scipy.fft making the MFCCs alone.

    python benchmarks/speed.py [AUDIO]

Without a file it plays the demo bulletin. Exits with 1 if a target is missed.
"""

import sys
from functools import partial

from timing import machine, race, table

# isort: split
import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

import ubmfast
from ubmfast.audio.opening import open_audio
from ubmfast.cli.demo import BULLETIN

SECONDS = 600
TARGETS = {"broadcast": (2500, 10), "lite": (25_000, 1), "paper": (25_000, 1)}  # times real time; times the baseline


def scipy_mfcc(pcm: NDArray[np.int16]) -> NDArray[np.float32]:
    """The papers' MFCCs in blocks that fit the cache. It skips pre-emphasis and DC removal, which flatters it."""
    front_end = ubmfast.FrontEnd()
    window, filters, cosines = (
        front_end.window_weights(),
        front_end.mel_filters().T.copy(),
        front_end.cosines().T.copy(),
    )
    frames, blocks = pcm.reshape(-1, 400), []
    for start in range(0, len(frames), 128):
        spectra = fft.rfft(frames[start : start + 128] * window, 512)
        blocks.append(np.log((spectra.real**2 + spectra.imag**2) @ filters + 1e-13) @ cosines)
    return np.concatenate(blocks)


def stream(preset: str, rate: int, chunks: list[NDArray[np.int16]]) -> None:
    segmenter = ubmfast.Segmenter(rate, chunks[0].shape[1], preset)
    for chunk in chunks:
        segmenter.push(chunk)
    segmenter.finish()


def main() -> int:
    with open_audio(sys.argv[1] if sys.argv[1:] else BULLETIN) as source:
        samples = np.resize(np.concatenate(list(source.mono(16000))), SECONDS * 16000) * 16000
    mono = samples.astype(np.int16)[:, None]
    stereo = np.outer(signal.resample_poly(samples, 3, 1), (1, 0.8)).astype(np.int16)
    feeds = {"second": (16000, np.split(mono, SECONDS)), "live": (48000, np.split(stereo, SECONDS * 50))}
    entrants = {
        f"{preset} {name}": partial(stream, preset, *feed) for preset in TARGETS for name, feed in feeds.items()
    }
    seconds = race({"baseline": partial(scipy_mfcc, mono), **entrants})

    rows, missed = [], False
    for preset, (least_speed, most_ratio) in TARGETS.items():
        speed, ratio = SECONDS / seconds[f"{preset} second"], seconds[f"{preset} second"] / seconds["baseline"]
        missed |= speed < least_speed or ratio > most_ratio
        live = SECONDS / seconds[f"{preset} live"]
        rows.append(
            [f"`{preset}`", f"{speed:,.0f}x ({least_speed:,}x)", f"{ratio:.2f} ({most_ratio})", f"{live:,.0f}x"]
        )
    print(f"{machine()}. The baseline runs at {SECONDS / seconds['baseline']:,.0f}x real time. Targets in brackets.\n")
    print(
        table(["Preset", "16 kHz mono, 1 s pushes", "Time against the baseline", "48 kHz stereo, 20 ms pushes"], rows)
    )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
