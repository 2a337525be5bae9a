"""Resemblyzer's speaker encoder as a teacher: it says where each training voice lies among the others.

Only its weights are read (`pretrained.pt` in its wheel); the package need not be installed.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft, signal
from torch import nn
from tqdm import tqdm

from ubmfast.features.frontend import FrontEnd
from ubmfast.train.broadcast.conversations import SPEEDS
from ubmfast.train.broadcast.voices import STEP, Voice

WINDOW = 25920  # samples; it was trained on 1.6 s
WINDOWS_PER_VOICE = 4
MEAN_POWER = 1.0  # summed over the mel bands, near the level that it was trained at
MELS = FrontEnd(fft_size=400, n_mels=40, low_hz=0, high_hz=8000, mel_scale="slaney", equal_area=True)  # librosa's


class Teacher(nn.Module):
    def __init__(self, weights: Path, dtype: torch.dtype) -> None:
        super().__init__()
        self.lstm, self.linear = nn.LSTM(40, 256, 3, batch_first=True), nn.Linear(256, 256)
        with weights.open("rb") as file:
            try:
                state = torch.load(file, map_location="cpu", weights_only=True)["model_state"]
                self.load_state_dict({name: state[name] for name in self.state_dict()})
            except Exception as error:
                raise ValueError(f"{weights}: not Resemblyzer's pretrained.pt ({type(error).__name__})") from None
        self.to(dtype)
        self.filters, self.window = MELS.mel_filters().T, signal.get_window("hann", 400).astype(np.float32)

    @torch.no_grad()
    def forward(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        """(n, WINDOW) samples to (n, 256) unit vectors."""
        frames = np.lib.stride_tricks.sliding_window_view(windows, 400, 1)[:, ::160]
        mels = np.abs(fft.rfft(frames * self.window)) ** 2 @ self.filters
        mels *= MEAN_POWER / mels.sum(2).mean(1)[:, None, None]
        _, (hidden, _) = self.lstm(torch.from_numpy(mels).to(self.linear.weight.dtype))
        return nn.functional.normalize(self.linear(hidden[-1]).relu().float()).numpy()


def describe_voices(teacher: Teacher, voices: Sequence[Voice], progress: bool) -> NDArray[np.float32]:
    """The teacher's mean vector for each voice at each speed."""
    means = []
    for voice in tqdm(voices, "Teacher", disable=not progress):
        speech = voice.samples.reshape(-1, STEP)[voice.speech].ravel().astype(np.float32)
        starts = np.linspace(0, len(speech), WINDOWS_PER_VOICE * len(SPEEDS), endpoint=False).astype(int)
        windows = [
            signal.resample(speech.take(start + np.arange(round(WINDOW * speed)), mode="wrap"), WINDOW)
            for index, speed in enumerate(SPEEDS)
            for start in starts[index :: len(SPEEDS)]
        ]
        means.append(teacher(np.stack(windows)).reshape(len(SPEEDS), WINDOWS_PER_VOICE, -1).mean(1))
    return np.concatenate(means)
