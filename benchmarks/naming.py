"""Named speakers: how often a bank names the right person or a stranger, and what it costs.

    python benchmarks/naming.py [--write]

The two ways to enrol and the 3 s clips are those of identification.py. Exits with 1 if a target is missed.
"""

import sys
import tempfile
import time
from pathlib import Path

from timing import race

# isort: split
import numpy as np
from dataset import RATE, dev_set, dev_speakers
from identification import ENROLMENTS, divide
from report import Target, publish_targets

import ubmfast

SPLITS = 10  # random halves of the speakers; each half is enrolled in turn

Row = tuple[str, float, str, float]  # what, the figure, "at least" or "at most", the target


def accuracy(folder: Path, enrolment: str) -> list[Row]:
    speakers = {name: divide(samples, enrolment, 3) for name, samples in dev_speakers().items()}
    enrolments = {name: ubmfast.voiceprint(training, RATE) for name, (training, _) in speakers.items()}
    tests = [(name, ubmfast.voiceprint(clip, RATE)) for name, (_, clips) in speakers.items() for clip in clips]

    def bank_of(names: list[str]) -> ubmfast.SpeakerBank:
        bank = ubmfast.SpeakerBank(Path(tempfile.mkdtemp(dir=folder), "bank"), create=True)
        for name in names:
            bank.enroll(name, enrolments[name])
        return bank

    everyone = bank_of(list(speakers))
    closed = [everyone.identify(clip, threshold=-1).name == name for name, clip in tests]
    right, strangers = [], []
    for seed in range(SPLITS):
        for half in np.random.default_rng(seed).permutation(list(speakers)).reshape(2, -1).tolist():
            bank = bank_of(half)
            right += [bank.identify(clip).name == name for name, clip in tests if name in bank]
            strangers += [bank.identify(clip).name is not None for name, clip in tests if name not in bank]
    return [
        (f"{enrolment}: the closest of 50 speakers is right, %", 100 * np.mean(closed), "at least", 95),
        (f"{enrolment}, 25 enrolled: their clips named right, %", 100 * np.mean(right), "at least", 90),
        (f"{enrolment}, 25 enrolled: strangers' clips given a name, %", 100 * np.mean(strangers), "at most", 5),
    ]


def cost(folder: Path) -> list[Row]:
    samples, bank = dev_set("talk")[0].samples, ubmfast.SpeakerBank(folder / "large", create=True)
    walls = []
    for index in range(15):
        started = time.perf_counter()
        bank.enroll(f"voice {index}", samples[index * RATE :][: 30 * RATE], sample_rate=RATE)
        walls.append(time.perf_counter() - started)
    rng, model = np.random.default_rng(0), bank["voice 0"].model
    while len(bank) < 1000:  # the cost does not depend on whose voices these are
        bank.enroll(f"voice {len(bank)}", ubmfast.Voiceprint(rng.normal(size=64), 30, model))

    def stream(speakers: ubmfast.SpeakerBank | None) -> None:
        segmenter = ubmfast.Segmenter(speakers=speakers)
        for start in range(0, len(samples), RATE):
            segmenter.push(samples[start : start + RATE])

    seconds = race({"plain": lambda: stream(None), "named": lambda: stream(bank)}, 21)
    return [
        ("Enrolling 30 s, with the write to disk, ms", 1000 * np.median(walls), "at most", 20),
        (
            "A live stream's extra time with 1,000 names, %",
            100 * (seconds["named"] / seconds["plain"] - 1),
            "at most",
            10,
        ),
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for enrolment in ENROLMENTS for row in accuracy(Path(folder), enrolment)] + cost(Path(folder))
    return publish_targets("naming", [Target(*row) for row in rows])


if __name__ == "__main__":
    sys.exit(main())
