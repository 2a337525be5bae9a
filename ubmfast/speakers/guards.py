"""Refusing voiceprints that would put two people under one name."""

from collections.abc import Iterator, Mapping

from ubmfast.native import core
from ubmfast.speakers.voiceprints import Voiceprint, likeness

# The likeness below which two voices are taken for two people. It is far below the one that earns a name, since the
# most useful audio to enrol is from another day and microphone.
UNLIKE = 0.4
NOTICED = 2.0  # seconds; a shorter voice may be a cough or a laugh
MOST_SHARE, MOST_SECONDS = 0.1, 10.0  # of other people in a person's audio
JUDGED_ALONE = 5.0  # seconds; shorter clips vary too much, and are judged together


class SeveralPeople(ValueError):
    """Audio that should hold one person, and does not."""


def _likeness(space: "core.VoiceSpace", one: Voiceprint, other: Voiceprint) -> float:
    return float(likeness(space, one.vector[None], other.vector[None])[0, 0])


def check_one_voice(space: "core.VoiceSpace", speakers: Mapping[str, Voiceprint]) -> None:
    """For the speakers that the offline pass found in some audio."""
    voices = sorted(speakers.values(), key=lambda voice: -voice.seconds)
    heard = (voice for voice in voices[1:] if voice.seconds >= NOTICED and voice.vector.any())
    others = sum(voice.seconds for voice in heard if _likeness(space, voice, voices[0]) < UNLIKE)
    total = sum(voice.seconds for voice in voices)
    if others > min(MOST_SHARE * total, MOST_SECONDS):
        raise SeveralPeople(f"several people speak ({others:.0f} s of {total:.0f} s are not the main voice)")


def misfits(
    space: "core.VoiceSpace", name: str, known: Voiceprint | None, clips: list[tuple[str, Voiceprint]]
) -> Iterator[str]:
    """What is wrong with adding these clips, each with its description, to what is `known` of a person."""
    new = sum((voice for _, voice in clips[1:]), clips[0][1])
    if known and (score := _likeness(space, new, known)) < UNLIKE:
        origin = clips[0][0] if len(clips) == 1 else "the new audio"
        yield f"{origin}: does not sound like {name} (score {score:.2f})"
    elif len(clips) > 1:
        whole = new + known if known else new
        for origin, voice in clips:
            rest = Voiceprint(whole.vector - voice.vector, whole.seconds - voice.seconds, whole.model)
            if min(voice.seconds, rest.seconds) >= JUDGED_ALONE and (score := _likeness(space, voice, rest)) < UNLIKE:
                yield f"{origin}: does not sound like the rest of {name} (score {score:.2f})"
