"""What `precise` and the offline passes cost, on a short recording and on long ones.

    python benchmarks/precise.py [--write] [HOURS]

The long recordings are the spliced dev sets, repeated. Each runs in a process of its own.
"""

import multiprocessing
import time
from typing import Any

from timing import race

# isort: split
import numpy as np
from dataset import RATE, as_stereo, dev_set, spliced_speech, voice_model
from report import ARGUMENTS, MACHINE, figure, publish, table

import ubmfast

HOURS = float(ARGUMENTS[0]) if ARGUMENTS else 10


def measure(way: str, hours: float | None) -> list[str]:
    """`hours` is None for one programme of five minutes."""
    samples = (
        dev_set("bulletin")[0].samples if hours is None else np.resize(spliced_speech(), round(hours * 3600 * RATE))
    )
    options: dict[str, Any] = {"offline": True} if "offline" in way else {}
    heard = [0]
    if "precise" in way:
        model = options["voice_model"] = voice_model()
        embed = model.embed

        def counting(clips: list[np.ndarray]) -> np.ndarray:
            heard[0] += sum(map(len, clips))
            return embed(clips)

        model.embed = counting
    chunks = (
        as_stereo(samples).reshape(-1, 2)[: len(samples) // 320 * 960].reshape(-1, 960, 2) if "pushes" in way else ()
    )
    started = time.process_time()
    if "pushes" in way:
        segmenter = ubmfast.Segmenter(48000, 2, **options)
        for chunk in chunks:
            segmenter.push(chunk)
    else:
        ubmfast.segment(samples, RATE, **options)
    speed = len(samples) / RATE / (time.process_time() - started)
    length, share = "5 minutes" if hours is None else f"{hours:g} h", f"{heard[0] / len(samples):.0%}" * bool(heard[0])
    return [way, length, figure(speed), share]


def main() -> None:
    runs = [
        ("`precise`", None),
        ("`precise`, 48 kHz stereo in 20 ms pushes", None),
        ("`precise`", 1),
        ("`precise --offline`", None),
        ("`precise --offline`", 1),
        ("`precise --offline`", HOURS),
        ("`broadcast --offline`", 1),
        ("`broadcast --offline`", HOURS),
    ]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(measure, run) for run in runs]
    clips = dev_set("bulletin")[0].samples[: 60 * RATE].reshape(-1, 1, 3 * RATE)
    seconds = race({"alone": lambda: [voice_model().embed(clip) for clip in clips]}, 3)["alone"]
    rows.append(["The voice model alone, in clips of 3 s", "1 minute", figure(60 / seconds), "100%"])
    heading = ["", "Audio", "Times real time", "Share"]
    publish("precise", f"{table(heading, rows)}\n{MACHINE}.")


if __name__ == "__main__":
    main()
