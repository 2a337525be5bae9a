"""Refusing voiceprints that would put two people under one name."""

from collections.abc import Iterator, Mapping

from ubmfast.models.encoder import Encoder
from ubmfast.speakers.voiceprints import Voiceprint, likeness
from ubmfast.voices.voice_model import VoiceModel

# The likeness below which two voices are taken for two people. It is below the one that earns a name, since the most
# useful audio to enrol is from another day and microphone, and that moves an encoder's voiceprint the further.
UNLIKE_BY_ENCODER, UNLIKE_BY_VOICE_MODEL = 0.4, 0.5
NOTICED = 2.0  # seconds; a shorter voice may be a cough or a laugh
MOST_SHARE, MOST_SECONDS = 0.1, 10.0  # of other people in a person's audio
JUDGED_ALONE = 5.0  # seconds; shorter clips vary too much, and are judged together


class SeveralPeople(ValueError):
    """Audio that should hold one person, and does not."""


def _unlike(model: Encoder | VoiceModel) -> float:
    return UNLIKE_BY_ENCODER if isinstance(model, Encoder) else UNLIKE_BY_VOICE_MODEL


def _likeness(model: Encoder | VoiceModel, one: Voiceprint, other: Voiceprint) -> float:
    return float(likeness(model.space, one.vector[None], other.vector[None])[0, 0])


def check_one_voice(model: Encoder | VoiceModel, speakers: Mapping[str, Voiceprint]) -> None:
    """For the speakers that the offline pass found in some audio."""
    voices = sorted(speakers.values(), key=lambda voice: -voice.seconds)
    heard = (voice for voice in voices[1:] if voice.seconds >= NOTICED and voice.vector.any())
    others = sum(voice.seconds for voice in heard if _likeness(model, voice, voices[0]) < _unlike(model))
    total = sum(voice.seconds for voice in voices)
    if others > min(MOST_SHARE * total, MOST_SECONDS):
        raise SeveralPeople(f"several people speak ({others:.0f} s of {total:.0f} s are not the main voice)")


def misfits(
    model: Encoder | VoiceModel, name: str, known: Voiceprint | None, clips: list[tuple[str, Voiceprint]]
) -> Iterator[str]:
    """What is wrong with adding these clips, each with its description, to what is `known` of a person."""
    new = sum((voice for _, voice in clips[1:]), clips[0][1])
    if known and (score := _likeness(model, new, known)) < _unlike(model):
        origin = clips[0][0] if len(clips) == 1 else "the new audio"
        yield f"{origin}: does not sound like {name} (score {score:.2f})"
    elif len(clips) > 1:
        whole = new + known if known else new
        for origin, voice in clips:
            rest = Voiceprint(whole.vector - voice.vector, whole.seconds - voice.seconds, whole.model)
            score = _likeness(model, voice, rest)
            if min(voice.seconds, rest.seconds) >= JUDGED_ALONE and score < _unlike(model):
                yield f"{origin}: does not sound like the rest of {name} (score {score:.2f})"
