"""Named speakers: how often a bank names the right person or a stranger, and what it costs.

    python benchmarks/naming.py [--write]

Half of a set's people are enrolled and the others are strangers, and then the other way round. Clips last 3 s.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from timing import race

# isort: split
import numpy as np
from dataset import RATE, decode, dev_set, dev_speakers, folder, voice_model
from identification import Samples, divide
from report import figure, publish, table

import ubmfast
from ubmfast import SpeakerBank, Voiceprint
from ubmfast.audio.folders import find_audio
from ubmfast.recordings.whole import voiceprints

SPLITS = 10  # random halves of each set
CLIP = 3 * RATE

People = dict[str, tuple[Samples, list[Samples]]]  # what each is enrolled from, and their clips
Heard = dict[str, list[Voiceprint]]  # the voiceprint of the first, and then those of the clips


def clips(samples: Samples) -> list[Samples]:
    return list(samples[: len(samples) // CLIP * CLIP].reshape(-1, CLIP))


def recordings(name: str) -> dict[str, list[Samples]]:
    return {person.name: list(map(decode, find_audio(person))) for person in sorted(folder(f"dev/{name}").iterdir())}


def sets() -> Iterator[tuple[str, People]]:
    for enrolment, title in {"spread": "from all their recordings", "first": "from their first 30 s"}.items():
        yield f"50 readers, {title}", {name: divide(whole, enrolment, 3) for name, whole in dev_speakers().items()}
    yield (
        "10 readers, on other days",
        {
            name: (first, [clip for day in later for clip in clips(day)])
            for name, (first, *later) in recordings("days").items()
        },
    )
    booth = {name: np.concatenate(files) for name, files in recordings("booth").items()}
    for group, title in {"cr": "15 actors in six moods, in one studio", "so": "15 learners, on like equipment"}.items():
        yield (
            title,
            {
                name: (whole[: 20 * RATE], clips(whole[20 * RATE :]))
                for name, whole in booth.items()
                if name[:2] == group
            },
        )


def listen(people: People) -> list[Heard]:
    """For each preset. A clip with under 1 s of speech is left out."""
    models = ubmfast.shipped_model("encoder"), voice_model()
    both = {
        name: [voiceprints(audio, RATE, *models) for audio in (first, *rest)] for name, (first, rest) in people.items()
    }
    return [
        {name: [each[index] for each in heard if each[0].seconds >= 1] for name, heard in both.items()}
        for index in (0, 1)
    ]


def rates(heard: Heard, scratch: Path) -> tuple[float, float]:
    """The percentage of the enrolled people's clips that are named right, and of the strangers' that are named."""
    right, strangers = [], []
    for seed in range(SPLITS):
        for half in np.array_split(np.random.default_rng(seed).permutation(list(heard)), 2):
            bank = SpeakerBank(Path(tempfile.mkdtemp(dir=scratch), "bank"), create=True, voice_model=voice_model())
            for name in half:
                bank.enroll(name, heard[name][0], force=True)
            for name, (_, *tests) in heard.items():
                found = [bank.identify(test).name for test in tests]
                right += [each == name for each in found if name in bank]
                strangers += [each is not None for each in found if name not in bank]
    return 100 * float(np.mean(right)), 100 * float(np.mean(strangers))


def cost(scratch: Path) -> str:
    samples, bank = dev_set("talk")[0].samples, SpeakerBank(scratch / "large", create=True)
    walls = []
    for index in range(15):
        started = time.perf_counter()
        bank.enroll(f"voice {index}", samples[index * RATE :][: 30 * RATE], sample_rate=RATE, force=True)
        walls.append(time.perf_counter() - started)
    rng, model = np.random.default_rng(0), bank["voice 0"].model
    while len(bank) < 1000:  # the cost does not depend on whose voices these are
        bank.enroll(f"voice {len(bank)}", ubmfast.Voiceprint(rng.normal(size=64), 30, model))

    def stream(speakers: ubmfast.SpeakerBank | None) -> None:
        segmenter = ubmfast.Segmenter(speakers=speakers)
        for start in range(0, len(samples), RATE):
            segmenter.push(samples[start : start + RATE])

    seconds = race({"plain": lambda: stream(None), "named": lambda: stream(bank)}, 21)
    return (
        f"With `broadcast`, enrolling 30 s takes {figure(1000 * np.median(walls))} ms, with the write to disk.\n"
        f"A bank of 1,000 names adds {seconds['named'] / seconds['plain'] - 1:.0%} to a live stream's time."
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            [title, *(f"{rate:.1f}%" for heard in listen(people) for rate in rates(heard, Path(scratch)))]
            for title, people in sets()
        ]
        heading = "`broadcast`: right", "strangers named", "`precise`: right", "strangers named"
        publish("naming", f"{table(['Who is enrolled', *heading], rows)}\n{cost(Path(scratch))}")


if __name__ == "__main__":
    main()
