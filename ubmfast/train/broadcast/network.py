"""The frame encoder in torch. Every layer is a causal convolution, so the core can stream it."""

import torch
from torch import Tensor, nn

from ubmfast.models.encoder import DELAY, N_VOICE
from ubmfast.train.broadcast.examples import TICKS


class Layer(nn.Module):
    """A dense layer over earlier rows of its input, then ReLU, plus the row `skip` back.

    A tick is `rows` rows. With one row a tick this is a convolution over time; with more, each row is a slice of
    the spectrum, and the same weights slide along frequency too.
    """

    def __init__(self, rows: int, n_in: int, n_out: int, lags: tuple[int, ...] = (0,), skip: int | None = None) -> None:
        super().__init__()
        self.rows, self.n_in, self.lags, self.skip = rows, n_in, lags, skip
        self.linear = nn.Linear(n_in * len(lags), n_out, bias=False)
        self.norm = nn.BatchNorm1d(n_out)

    def forward(self, ticks: Tensor) -> Tensor:
        """(n_ticks, rows * n_in) to (n_ticks, rows * n_out)."""
        x, reach = ticks.reshape(-1, self.n_in), max(self.lags)
        padded = nn.functional.pad(x, (0, 0, reach, 0)) if reach else x
        taps = {lag: padded[reach - lag :][: len(x)] for lag in self.lags}
        stacked = torch.cat(list(taps.values()), 1) if len(taps) > 1 else taps[reach]
        y: Tensor = self.norm(self.linear(stacked)).relu()
        return (y if self.skip is None else y + taps[self.skip]).reshape(len(ticks), -1)


class Network(nn.Module):
    """Ticks of 80 bands by 2 frames in. Out: a voice vector with its weight, and speech, change and overlap logits."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            Layer(20, 8, 32, (22, 21, 20, 2, 1, 0)),  # 12 bands by 2 ticks, every 4 bands
            Layer(10, 64, 32, (11, 10, 1, 0)),
            Layer(1, 320, 160),
            Layer(1, 160, 160, (2, 1, 0), skip=1),
            Layer(1, 160, 160, (4, 2, 0), skip=2),
            Layer(1, 160, 160, (6, 3, 0), skip=3),
        )
        lag = DELAY - 7  # the trunk's own delay is 7 ticks
        self.voice = nn.Sequential(Layer(1, 160, 384, (lag,)), nn.Linear(384, N_VOICE + 1))
        self.activity = nn.Sequential(
            Layer(1, 160, 32),
            Layer(1, 32, 32, (8, 6, 4, lag, 2, 0), skip=lag),
            Layer(1, 32, 32, (10, 5, 0), skip=0),
            Layer(1, 32, 32, (28, 14, 0), skip=0),
            nn.Linear(32, 3),
        )

    def forward(self, ticks: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(ticks)
        wide = self.voice[0](hidden)
        if self.training:  # whole conversations lose the same units; dropout by tick would average out in pooling
            wide = nn.functional.dropout1d(wide.unflatten(0, (-1, TICKS)).mT, 0.15).mT.flatten(0, 1)
        return self.voice[1](wide), self.activity(hidden)
