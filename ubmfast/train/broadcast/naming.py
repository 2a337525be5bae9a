"""How alike an encoder finds people that it never heard, and so the likeness that earns a name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ubmfast.models.encoder import N_VOICE, Encoder
from ubmfast.models.naming import Naming
from ubmfast.train.broadcast.voices import Voice

CLIP = 75  # ticks of speech: 3 s
ENROLLED_CLIPS = 5
BANK = 25  # people; `Naming` describes a bank of this size
BANKS = 20  # drawn at random
STRANGERS_NAMED = 0.05  # the share of their clips
SWAPPED = [*range(N_VOICE + 1), N_VOICE + 2, N_VOICE + 1]  # see `VoiceSpace.prepare`


def _clips(model: Encoder, voice: Voice) -> NDArray[np.float32]:
    """The voiceprint of each 3 s of a voice's speech."""
    voices, logits = model.encode(voice.samples)
    weighted = (voices * expit(voices[:, N_VOICE:]) * expit(logits[:, :1]))[logits[:, 0] > 0]
    weighted[:, N_VOICE] = 0
    return np.asarray(weighted[: len(weighted) // CLIP * CLIP].reshape(-1, CLIP, N_VOICE + 1).sum(1))


def unfamiliar(model: Encoder, voices: Sequence[Voice]) -> list[Voice]:
    """The two thirds that are least like the model's crowd.

    A corpus may record all its speakers in one studio. Those held out of it are then no strangers to the model,
    and score differently from the people that it will meet.
    """
    order = np.argsort(model.crowding([_clips(model, voice).sum(0) for voice in voices]), kind="stable")
    return [voices[index] for index in sorted(order[: len(voices) - len(voices) // 3])]


def measure_naming(rng: np.random.Generator, model: Encoder, voices: Sequence[Voice]) -> Naming:
    """With too few voices to fill a bank and leave some strangers, the model's own figures stay."""
    people = [clips for voice in voices if len(clips := _clips(model, voice)) > ENROLLED_CLIPS]
    if len(people) < BANK + 10:
        return model.naming
    enrolled = model.space.prepare(np.stack([clips[:ENROLLED_CLIPS].sum(0) for clips in people]))
    heard = [model.space.prepare(clips[ENROLLED_CLIPS:][:10]) for clips in people]
    orders = [rng.permutation(len(people)) for _ in range(BANKS)]
    # Each stranger's clip: its best likeness in a bank, and how close the bank's other people come to that pair.
    best, rivals = [], []
    for order in orders:
        bank = enrolled[order[:BANK]]
        among = bank @ bank[:, SWAPPED].T
        for likenesses in np.concatenate([heard[person] for person in order[BANK:]]) @ bank[:, SWAPPED].T:
            closest = likenesses.argmax()
            best.append(likenesses[closest])
            rivals.append(np.delete(likenesses + among[closest], closest) / 2)
    near, shared = float(np.median(np.sort(rivals)[:, -2:].mean(1))), float(np.mean(rivals))
    naming = replace(model.naming, near=round(near, 3), shared=round(shared, 3))
    space = replace(model, naming=naming).space
    margins = np.subtract(best, [space.raised(closeness) for closeness in rivals])
    return replace(naming, threshold=round(float(np.quantile(margins, 1 - STRANGERS_NAMED)), 3))
