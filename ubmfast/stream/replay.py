"""The broadcast preset's decisions on an encoder's stored outputs, which cost far less than making those again."""

import numpy as np
from numpy.typing import NDArray

from ubmfast.models.encoder import Encoder
from ubmfast.native import core
from ubmfast.stream.events import Event, event_of
from ubmfast.stream.presets import BroadcastSettings, packed


def tracker(model: Encoder, settings: BroadcastSettings) -> "core.Stream":
    front_end = model.front_end
    return core.Stream(model._description.compiled, packed(settings), front_end.sample_rate, 1, front_end.frame_rate)


def replay(
    model: Encoder, settings: BroadcastSettings, voices: NDArray[np.float32], logits: NDArray[np.float32]
) -> list[Event]:
    """The events of a stream, from `model.encode` of its audio. Ticks carry no level, so none counts as silence."""
    stream = tracker(model, settings)
    return [event_of(*raw) for raw in stream.push_rows(voices, None, logits) + stream.finish()]
