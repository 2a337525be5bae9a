"""Who speaks in each step of a recording: by the encoder alone, or with a voice model's help."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ubmfast.models.encoder import Encoder
from ubmfast.native import core
from ubmfast.offline import boundaries
from ubmfast.offline.asking import Inquiry, grouper_of
from ubmfast.offline.grouping import Grouper, Rule, SpeakerCount, Vectors, pool
from ubmfast.offline.pieces import Section, cut
from ubmfast.offline.spool import Spool
from ubmfast.offline.steps import Indices, Steps
from ubmfast.speakers.voiceprints import lengths
from ubmfast.voices.voice_model import RATE, SHORTEST_CLIP, VoiceModel

CLIP_STEPS, MOST_CLIPS = 50, 30  # that make one person's voiceprint
LEAST_HEARD = 7.0  # seconds that the voice model may hear of however short a recording
HINDSIGHT = 0.05  # off the voice model's bar: a live stream leans to parting, as it can still join later
ALONE, HELPED = 1.3, 0.9  # the price of a piece, in the encoder's `spread`; a voice model can check shorter ones
HEARD = 3.0  # the length of a group that counts as a speaker
FEW, GROWTH = 6, 0.06  # each e-fold in the speakers beyond a few adds this to the encoder's bar


@dataclass(frozen=True, eq=False)
class Diarization:
    labels: Indices  # of each step
    voiceprints: Vectors  # of each label


def _group_by_encoder(voices: Vectors, encoder: Encoder, count: SpeakerCount) -> Indices:
    """The more speakers there are, the likelier two are to sound alike by chance, so the bar rises as for a name."""
    live = encoder.calibration
    rule = Rule(0.7 * live["run_noise"], live["same_speaker"], slack=0.55, coherence=0.7)
    grouper = Grouper(voices, rule, encoder.crowding)
    labels = grouper.speakers(count)
    if (n_speakers := (lengths(pool(voices, labels)) > HEARD).sum()) <= FEW:
        return labels
    return grouper.stricter(GROWTH * float(np.log(n_speakers / FEW))).speakers(count)


def _by_section(values: Indices, counts: list[int]) -> list[Indices]:
    return np.split(values, np.cumsum(counts)[:-1])


def _place_by_encoder(steps: Steps, sections: list[Section], encoder: Encoder, count: SpeakerCount) -> Indices:
    labels = _group_by_encoder(np.concatenate([section.voices for section in sections]), encoder, count)
    parts = zip(sections, _by_section(labels, [len(section.voices) for section in sections]), strict=True)
    return np.concatenate([boundaries.place(steps, *part, None, count.least > 1) for part in parts])


def by_encoder(steps: Steps, encoder: Encoder, count: SpeakerCount) -> Diarization:
    labels = _place_by_encoder(steps, cut(steps, ALONE * encoder.calibration["spread"]), encoder, count)
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    runs = [run.sum(0, np.float32) for run in np.split(steps.voices, starts[1:])]
    return Diarization(labels, pool(np.array(runs), labels[starts]))


def hear(steps: Steps, spool: Spool, model: VoiceModel, excerpts: list[slice]) -> tuple[Vectors, list[float]]:
    """The voiceprint of each stretch of steps, whose length is its seconds, and its crowding."""
    clips = [spool.join(steps.places[excerpt], round(steps.seconds * RATE)) for excerpt in excerpts]
    seconds = np.array([[len(clip) / RATE] for clip in clips], np.float32)
    return model.embed(clips) * seconds, list(map(core.line_crowding, clips))


def by_voice_model(
    steps: Steps, spool: Spool, encoder: Encoder, model: VoiceModel, share: float, count: SpeakerCount
) -> Diarization:
    """The voice model hears at most about `share` of the recording."""
    sections, rule = cut(steps, HELPED * encoder.calibration["spread"]), Rule(*model.host.rule)
    inquiries = [Inquiry(section, encoder.space, model.width) for section in sections]
    allowance = max(share * len(steps.speech) * steps.tick_seconds, LEAST_HEARD) / steps.seconds / len(sections)
    for inquiry in inquiries:
        inquiry.run(partial(hear, steps, spool, model), rule, allowance, -(-2 * count.least // len(sections)))
    grouper = grouper_of(inquiries, rule).stricter(-HINDSIGHT)
    if len(grouper.vectors) < count.least:  # too little speech for the voice model
        labels = _place_by_encoder(steps, sections, encoder, count)
        return Diarization(labels, np.zeros((labels.max() + 1, model.width)))
    speakers = grouper.speakers(count)
    voiceprints, placed = pool(grouper.vectors, speakers), []
    counts = [int(inquiry.asked.sum()) for inquiry in inquiries]
    for inquiry, known in zip(inquiries, _by_section(speakers, counts), strict=True):
        if not len(known):  # nothing but scraps, which go to whoever speaks most
            placed.append(np.full(inquiry.section.lengths.sum(), lengths(voiceprints).argmax()))
            continue
        present, local = np.unique(known, return_inverse=True)
        opinions = inquiry.voiceprints @ voiceprints.T / np.outer(lengths(inquiry.voiceprints), lengths(voiceprints))
        labels = present[inquiry.scores(local)[0]]
        placed.append(boundaries.place(steps, inquiry.section, labels, opinions, count.least > 1))
    return Diarization(np.concatenate(placed), voiceprints)


def as_one_voice(steps: Steps, spool: Spool, model: VoiceModel) -> NDArray[np.float64]:
    """The voice model's voiceprint of all the speech, or of excerpts spread evenly over a great deal of it."""
    if len(steps) * steps.seconds < SHORTEST_CLIP:
        return np.zeros(model.width)
    n_clips = -(-len(steps) // CLIP_STEPS)
    length, starts = len(steps) // n_clips, np.unique(np.linspace(0, n_clips - 1, MOST_CLIPS).astype(int))
    excerpts = [slice(start * length, (start + 1) * length) for start in starts]
    return np.asarray(hear(steps, spool, model, excerpts)[0].sum(0), np.float64)
