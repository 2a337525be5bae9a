"""Linking an archive: how well, and how fast; and how often enrolling refuses the right or the wrong audio.

    python benchmarks/linking.py [--write] [VOICE_MODEL]

Without a file, `precise` downloads its default voice model. Exits with 1 if a target is missed.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from dataset import RATE, decode, dev_set, folder
from report import ARGUMENTS, MACHINE, Target, figure, publish, table

import ubmfast
from ubmfast import Turn
from ubmfast.audio.folders import find_audio

PRESETS: dict[str, dict[str, Any]] = {
    "`broadcast`": {},
    "`precise`": {"preset": "precise", "voice_model": next(iter(ARGUMENTS), None)},
}
N_VOICES, VOICES_EACH, N_REGULARS = 100_000, 8, 1000


def as_one_recording(name: str, options: dict[str, Any]) -> ubmfast.Score:
    """A set's programmes end to end, so that a person must have one label throughout."""
    true, found, offset = [], [], 0.0
    with ubmfast.VoiceIndex() as index:
        for number, programme in enumerate(dev_set(name)):
            result = index.link(
                str(number), ubmfast.segment(programme.samples, RATE, offline=True, **options), **options
            )
            for joined, turns in ((true, programme.turns), (found, result.turns)):
                joined += [Turn(turn.start + offset, turn.end + offset, turn.speaker) for turn in turns]
            offset += result.duration + 10
    return ubmfast.score(true, found)


def sessions(name: str) -> dict[str, list[np.ndarray]]:
    """From 5 to 30 s of each of a person's recordings, for those with two or more. A single long one counts as two."""
    people = {}
    for person in sorted(folder(f"dev/{name}").iterdir()):
        heard = [samples for samples in map(decode, find_audio(person)) if len(samples) >= 5 * RATE]
        if len(heard) == 1 and len(heard[0]) >= 60 * RATE:
            heard.append(heard[0][-30 * RATE :])
        if len(heard) > 1:
            people[person.name] = [samples[: 30 * RATE] for samples in heard]
    return people


def linked_people(people: dict[str, list[np.ndarray]], options: dict[str, Any]) -> str:
    """Each recording holds one person. How many returns get an earlier label of theirs, and how many someone else's."""
    owners: dict[str, str] = {}
    right = wrong = 0
    in_turn = sorted((number, person) for person, heard in people.items() for number in range(len(heard)))
    with ubmfast.VoiceIndex() as index:
        for number, person in in_turn:
            result = ubmfast.segment(people[person][number], RATE, num_speakers=1, **options)
            (label,) = index.link(f"{person} {number}", result, **options).speaking_time
            right += owners.get(label) == person
            wrong += owners.setdefault(label, person) != person
    return f"{right / (len(in_turn) - len(people)):.0%} / {wrong / len(in_turn):.0%}"


def refusals(people: dict[str, list[np.ndarray]], options: dict[str, Any]) -> list[str]:
    """How often a person is refused their own second recording, the next person's, and a clip of the two of them."""
    refused = []
    for own, other in zip(people.values(), [*people.values()][1:], strict=False):
        with tempfile.TemporaryDirectory() as scratch:
            bank = ubmfast.SpeakerBank(Path(scratch, "bank"), create=True, **options)
            both = np.concatenate([own[1][: 20 * RATE], other[1][: 10 * RATE]])
            for name, clip in {"own": own[1], "other": other[1], "both": both}.items():
                if name != "both":
                    bank.enroll(name, own[0], sample_rate=RATE, force=True)
                refused.append(True)
                with suppress(ValueError):
                    bank.enroll(name, clip, sample_rate=RATE)
                    refused[-1] = False
    return [f"{share:.0%}" for share in np.reshape(refused, (-1, 3)).mean(0)]


def made_up_results(like: ubmfast.Voiceprint) -> Iterator[ubmfast.Result]:
    """Two regulars and six people who never return, in each. The cost depends on their number, not on their sound."""
    rng, width = np.random.default_rng(0), len(like.vector)
    regulars = rng.normal(size=(N_REGULARS, width))
    turns = tuple(Turn(9.0 * n, 9.0 * n + 8, f"SPEAKER_{n % VOICES_EACH:02d}") for n in range(5 * VOICES_EACH))
    for _ in range(N_VOICES // VOICES_EACH):
        voices = rng.normal(size=(VOICES_EACH, width))
        voices[:2] = regulars[rng.choice(N_REGULARS, 2, replace=False)] + 0.2 * voices[:2]
        voiceprints = (ubmfast.Voiceprint(voice * 20 / width**0.5, 40, like.model) for voice in voices)
        yield ubmfast.Result(turns, 360, {turn.speaker: each for turn, each in zip(turns, voiceprints, strict=False)})


def at_scale(options: dict[str, Any]) -> Target:
    clip = dev_set("studio")[0].samples[: 5 * RATE]
    with tempfile.TemporaryDirectory() as scratch:
        path, started = Path(scratch, "voices.db"), time.process_time()
        with ubmfast.VoiceIndex(path, create=True) as index:
            for number, result in enumerate(made_up_results(ubmfast.voiceprint(clip, RATE, **options))):
                index.link(str(number), result, **options)
            linking, n_people = time.process_time() - started, len(index.speakers())
        with ubmfast.VoiceIndex(path) as index:
            started = time.process_time()
            index.find(clip, RATE, force=True)
            finding, started = time.process_time() - started, time.process_time()
            index.link("one more", result, **options)
            adding = time.process_time() - started
        publish(
            "scale",
            f"With `precise`, linking {N_VOICES:,} made-up voices of {n_people:,} people takes {figure(linking)} s "
            f"of one core,\nbesides hearing them. The index is then {path.stat().st_size / 1e6:.0f} MB. `find` takes "
            f"{finding:.1f} s, and adding one recording in a new run {adding:.1f} s\n({MACHINE}).",
        )
    return Target("Minutes to link 100,000 voices", linking / 60, "at most", 10)


def main() -> int:
    people = {name: sessions(name) for name in ("days", "booth")}
    ders = {
        row: [as_one_recording(name, options).der for name in ("studio", "bulletin")]
        for row, options in PRESETS.items()
    }
    rows = [
        [row, *(f"{der:.1f}%" for der in ders[row]), *(linked_people(each, options) for each in people.values())]
        for row, options in PRESETS.items()
    ]
    publish("linking", table(["", "DER, studio", "DER, bulletin", "Other days", "One booth"], rows))
    rows = [[row, name, *refusals(each, options)] for row, options in PRESETS.items() for name, each in people.items()]
    publish("refusals", table(["Refused", "Voices", "Their own audio", "Someone else's", "Two people"], rows))
    targets = [
        Target("DER of the linked studio set", ders["`precise`"][0], "at most", 5),
        at_scale(PRESETS["`precise`"]),
    ]
    print(*(f"{each.what}: {each.found:.1f}, {each.side} {each.limit}" for each in targets), sep="\n")
    return int(not all(target.holds for target in targets))


if __name__ == "__main__":
    sys.exit(main())
