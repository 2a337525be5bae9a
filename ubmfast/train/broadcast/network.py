"""The frame encoder in torch. Every layer is causal, so the core can stream it."""

from torch import Tensor, nn

from ubmfast.models.encoder import N_VOICE
from ubmfast.train.broadcast.bands import TICKS
from ubmfast.train.broadcast.batches import HEADS
from ubmfast.train.broadcast.layers import Gated, Layer

DELAY = 12  # ticks from a sound to the output that describes it


class Network(nn.Module):
    """Ticks of 80 bands by 2 frames in. Out: a voice vector with its weight, and a logit for each of HEADS.

    Only the logits draw on memory. A voice vector describes its own sixth of a second, so that a turn is the sum of
    its ticks. For the same cost, wide layers on so short a view tell new voices apart better than deep ones on a long.
    """

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            Layer(8, 32, (22, 21, 20, 2, 1, 0)),  # 20 rows a tick: 12 bands by 2 ticks, every 4 bands
            Layer(64, 32, (11, 10, 1, 0)),  # 10 rows a tick
            Layer(320, 256, (1, 0)),
        )
        lag = DELAY - 2  # the trunk's own delay is 2 ticks
        self.voice = nn.Sequential(Layer(256, 480, (lag,)), nn.Linear(480, N_VOICE + 1))
        self.activity = nn.Sequential(
            Layer(256, 64),
            Layer(64, 64, (4, 2, 0), skip=2),
            Layer(64, 64, (12, 8, 4, 0), skip=8),
            Gated(64, 48),
            Layer(48, 64, (12, 4, 0)),
            Gated(64, 32),
            Layer(32, 32, (6, 0), skip=0),
            nn.Linear(32, len(HEADS)),
        )

    def forward(self, ticks: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(ticks)
        wide = self.voice[0](hidden)
        if self.training:  # whole scenes lose the same units; dropout by tick would average out in pooling
            scenes = wide.unflatten(0, (-1, TICKS))
            wide = (scenes * nn.functional.dropout(scenes.new_ones(len(scenes), 1, wide.shape[1]), 0.1)).flatten(0, 1)
        return self.voice[1](wide), self.activity(hidden)


def lined_up(outputs: Tensor) -> Tensor:
    """A batch's outputs as (n_scenes, TICKS, width), each at the tick that it describes; zeros for the last few."""
    return nn.functional.pad(outputs.float(), (0, 0, -DELAY, DELAY)).reshape(-1, TICKS, outputs.shape[1])
