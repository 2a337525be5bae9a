"""Silencing, in each channel of a call, what is only another channel's voice leaking in.

All levels are whole numbers of `STEP` decibels, so no sum depends on how the audio was cut into chunks.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.int64]

STEP = 0.1  # dB
FRAME_RATE = 50  # a second; each frame of a channel passes or is silenced whole
BLOCK, PERIOD = 25, 100  # frames: leaks are measured on the peaks of blocks, and measured again each period
REMEMBERED, LOUDEST = 240, 12  # blocks: a leak is measured on the source's loudest of the last two minutes
RANGE = 120  # below the very loudest, a block is not used
SILENCE = -1200
FALL = 6  # a frame, of a channel's envelope: slow enough to cover a room's reverberation and a line's echo
MARGIN = 100  # by which a channel's own sound must exceed the leak that is expected in it
FAINTEST = -250  # anything this far below another channel is taken for a leak, measured or not
HEADROOM = 120  # above the level at which a leak was measured, it is not relied on
MOST_IMBALANCE = 120  # between two channels' gains, that is corrected
APART = 30  # by which some channel must at some time lead another, or they all carry one mix
ARRAYS = ("envelope", "peaks", "leak_limits", "measured_up_to", "imbalance")  # of a gate's state


class CrosstalkGate:
    """A channel passes while it is the loudest, or while it is well above what the others are known to leak into it.

    The second rule keeps a person who talks over another, or over the music of another channel.
    """

    def __init__(self, sample_rate: int, channels: int) -> None:
        self.frame_length, self.n_frames = sample_rate // FRAME_RATE, 0
        self.envelope: Levels = np.full(channels, SILENCE)
        self.peaks: Levels = np.full((channels, REMEMBERED), SILENCE)  # a ring of blocks
        self.were_apart = False
        self._measure_leaks()

    def _measure_leaks(self) -> None:
        """Each matrix is indexed by the channel that hears the leak, and then by its source."""
        loudest = np.argsort(self.peaks, 1, kind="stable")[:, -LOUDEST:]
        own = np.take_along_axis(self.peaks, loudest, 1)
        own_enough = own >= own[:, -1:] - RANGE  # a source that has said little has fewer blocks to go by

        def leaks_in(heard: Levels) -> Levels:
            # Both people speak in some of these blocks, so one of the least leaks is taken, and not the mean.
            ranked = np.sort(np.where(own_enough, heard[:, loudest] - own, -SILENCE), 2)
            return ranked[:, np.arange(len(own)), own_enough.sum(1) // 4]

        self.were_apart |= bool((leaks_in(self.peaks) < -APART).any())
        leaks = leaks_in(np.maximum(self.peaks, np.roll(self.peaks, -1, 1)))  # an echo may fall in the next block
        self.leak_limits = np.maximum(leaks + MARGIN, FAINTEST)
        self.measured_up_to = np.where(own_enough, own, -SILENCE).min(1) + HEADROOM
        # Once both have spoken, the leaks both ways add up to a loss, and their difference is that of the gains.
        imbalance = np.clip((leaks - leaks.T) // 2, -MOST_IMBALANCE, MOST_IMBALANCE)
        self.imbalance = np.where(leaks + leaks.T < -MARGIN, imbalance, 0)

    def _passing(self, levels: Levels) -> NDArray[np.bool_]:
        """For (channels, frames) that lie within one period."""
        ticks = np.arange(1, levels.shape[1] + 1)
        raised = np.maximum(levels + FALL * ticks, self.envelope[:, None])
        envelopes = np.maximum.accumulate(raised, 1) - FALL * ticks
        self.envelope = envelopes[:, -1]
        leads = envelopes[:, None] - envelopes >= self.imbalance[:, :, None]
        stands_out = levels[:, None] - envelopes > self.leak_limits[:, :, None]
        return np.asarray((leads | (stands_out & (envelopes <= self.measured_up_to[:, None]))).all(1))

    def _remember(self, levels: Levels) -> None:
        frames = np.arange(self.n_frames, self.n_frames + levels.shape[1])
        blocks = frames // BLOCK % REMEMBERED
        self.peaks[:, blocks[frames % BLOCK == 0]] = SILENCE
        np.maximum.at(self.peaks.T, blocks, levels.T)
        self.n_frames += levels.shape[1]
        if self.n_frames % PERIOD == 0:
            self._measure_leaks()

    @property
    def hears_one_mix(self) -> bool:
        """Whether there has been sound, and it was about as loud on every channel."""
        return not self.were_apart and self.n_frames >= 5 * PERIOD and bool(self.peaks.max() > SILENCE // 2)

    def state(self) -> tuple[list[int], dict[str, Levels]]:
        return [self.n_frames, self.were_apart], {name: getattr(self, name).copy() for name in ARRAYS}

    def restore(self, numbers: list[int], arrays: Mapping[str, Levels]) -> None:
        self.n_frames, self.were_apart = int(numbers[0]), bool(numbers[1])
        for name in ARRAYS:
            getattr(self, name)[...] = arrays[name]

    def silence_leaks(self, tracks: NDArray[np.float32]) -> None:
        """In place, on contiguous (channels, samples) that are a whole number of frames long."""
        frames = tracks.reshape(len(tracks), -1, self.frame_length)
        mean = np.einsum("cfs->cf", frames).astype(np.float64) / self.frame_length
        power = np.einsum("cfs,cfs->cf", frames, frames) / self.frame_length - mean**2
        levels = np.rint(10 / STEP * np.log10(np.maximum(power, 10 ** (SILENCE * STEP / 10)))).astype(np.int64)
        passing, start = np.empty(levels.shape, bool), 0
        while start < levels.shape[1]:
            part = np.s_[:, start : start + PERIOD - self.n_frames % PERIOD]
            passing[part] = self._passing(levels[part])
            self._remember(levels[part])
            start += levels[part].shape[1]
        frames[~passing] = 0
