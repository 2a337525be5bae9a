"""`ubmfast demo`"""

import argparse
import time
from pathlib import Path

import numpy as np

from ubmfast.audio.opening import open_audio
from ubmfast.cli.options import Commands
from ubmfast.io.rttm import read_rttm
from ubmfast.recordings.whole import segment
from ubmfast.scoring import score
from ubmfast.storage.files import write_bytes
from ubmfast.stream.events import Turn
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS

BULLETIN = Path(__file__).parent.parent / "demo" / "bulletin.opus"


def register(commands: Commands) -> None:
    parser = commands.add_parser("demo", help="segment a bundled synthetic bulletin, beside its true turns")
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw it too, as .png, .svg or .pdf")
    parser.set_defaults(run=run)


def _describe(turn: Turn) -> str:
    return f"{turn.start:6.2f} {turn.end:6.2f}  {turn.speaker}"


def run(args: argparse.Namespace) -> int:
    (truth,) = read_rttm(BULLETIN.with_suffix(".rttm")).values()
    with open_audio(BULLETIN) as source:
        samples = np.concatenate(list(source.mono(16000)))
    segment(samples[:0], 16000, args.preset)  # loads the model, which is not what is timed
    started = time.process_time()
    result = segment(samples, 16000, args.preset)
    seconds = max(time.process_time() - started, 1e-6)

    print(f"A synthetic news bulletin of {result.duration:.0f} s, read by text-to-speech voices:\n{BULLETIN}\n")
    print(f"{'  True turns':<32}  Found by `{args.preset}`")
    found: dict[Turn, list[str]] = {true: [] for true in truth}
    for turn in result.turns:
        found[max(truth, key=lambda true: min(true.end, turn.end) - max(true.start, turn.start))].append(
            _describe(turn)
        )
    for true, lines in found.items():
        print(f"{_describe(true):<32}" + f"\n{'':<32}".join(lines or ["  -"]))
    print(f"\n{score(truth, result.turns)}")
    print(f"Segmenting took {1000 * seconds:.1f} ms: {result.duration / seconds:,.0f} times real time.")
    if args.plot:
        write_bytes(args.plot, result.plot(truth, "A synthetic news bulletin").encoded(args.plot.suffix[1:]))
    return 0
