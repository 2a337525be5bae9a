"""A programme of many voices, made from the bulletin. tests/stored/ holds states from its middle: do not change it."""

import numpy as np
from signals import RATE, cut

SPEEDS = (1.0, 0.72, 1.3, 0.85, 1.5, 1.15, 0.62)
NAMES = {"Zoë O'Neill": (0, 1.0), "李 雷": (1, 1.0), "Low Voice": (5, 0.72)}  # each one's turn and speed


def voice(bulletin, turn, speed):
    """A turn played faster or slower, which makes another person of it."""
    samples = cut(bulletin, turn)
    return np.float32(np.interp(np.arange(0, len(samples) - 1, speed), np.arange(len(samples)), samples))


def halves(bulletin, truth):
    """The programme as 16-bit stereo, to be played at 16 kHz, cut in the middle of a turn."""
    order = [(index, speed) for turns in ((0, 1, 5), (2, 3, 5)) for speed in SPEEDS for index in turns]
    pieces = [np.pad(voice(bulletin, truth[index], speed)[: 6 * RATE], (0, RATE // 5)) for index, speed in order]
    pcm = np.int16(np.outer(np.concatenate(pieces), (20000, -15000)).round())
    return np.split(pcm, [sum(map(len, pieces[:22])) + 66_666])
