"""The frames that a mixture trains or adapts on: a recording's, less the silent ones."""

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.opening import Audio, open_audio
from ubmfast.features.extraction import analyser, stretches
from ubmfast.features.frontend import PAPER_FRONT_END, FrontEnd

SPEECH_RANGE = 11.5  # 50 dB below a stretch's loud frames. A UBM that knows the quiet between words scores better
SILENCE = -16  # log energy of a frame, about -95 dBFS


def speech_frames(
    audio: Audio, sample_rate: int | None = None, front_end: FrontEnd = PAPER_FRONT_END
) -> NDArray[np.float32]:
    """(n_frames, n_features) of a file, or of an array with its `sample_rate`, with silence removed by energy."""
    kept = []
    with open_audio(audio, sample_rate) as source:
        for samples in stretches(source, front_end):
            frames, energies = analyser(front_end).analyse(samples)
            loud = np.percentile(energies, 95) if len(frames) else 0
            kept.append(frames[energies > max(SILENCE, loud - SPEECH_RANGE)])
    return np.concatenate(kept)
