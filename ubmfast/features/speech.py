"""The frames that a mixture trains or adapts on: a recording's, less the silent ones."""

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.opening import Audio, open_audio
from ubmfast.features.extraction import extract
from ubmfast.features.frontend import PAPER_FRONT_END, FrontEnd

STRETCH = 30  # seconds
SPEECH_RANGE = 11.5  # 50 dB below a stretch's loud frames. A UBM that knows the quiet between words scores better
SILENCE = -16  # log energy of a frame, about -95 dBFS


def speech_frames(
    audio: Audio, sample_rate: int | None = None, front_end: FrontEnd = PAPER_FRONT_END
) -> NDArray[np.float32]:
    """(n_frames, n_features) of a file, or of an array with its `sample_rate`, with silence removed by energy."""
    with open_audio(audio, sample_rate) as source:
        frames, energies = extract(source, front_end)
    length, kept = round(STRETCH * front_end.frame_rate), np.empty(len(frames), bool)
    for start in range(0, len(frames), length):
        stretch = energies[start : start + length]
        kept[start : start + length] = stretch > max(SILENCE, float(np.percentile(stretch, 95)) - SPEECH_RANGE)
    return frames[kept]
