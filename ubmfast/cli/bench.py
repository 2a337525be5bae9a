"""`ubmfast bench`"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ubmfast.cli.options import Commands
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import load_model
from ubmfast.native import ISA
from ubmfast.stream.presets import PRESETS, BroadcastSettings
from ubmfast.stream.segmenter import Segmenter


def register(commands: Commands) -> None:
    parser = commands.add_parser("bench", help="measure each preset's speed and memory on this machine")
    add = parser.add_argument
    add("audio", nargs="?", type=Path, metavar="AUDIO", help="loop its first minute (default: bundled speech)")
    add("--preset", choices=PRESETS, help="default: each that suits the model; precise only with --voice-model")
    add("--voice-model", metavar="MODEL", help="for precise: an ONNX file or its name on Hugging Face")
    add("--model", type=Path, metavar="FILE", help="a model from `ubmfast train`")
    add("--rate", type=int, default=48000, metavar="HZ", help="of the PCM pushed (default: %(default)s)")
    add("--channels", type=int, default=2, metavar="N", help="default: %(default)s")
    add("--push", type=float, default=20, metavar="MS", help="milliseconds in a push (default: %(default)s)")
    add("--seconds", type=float, default=4, metavar="S", help="to spend on each preset (default: %(default)s)")
    add("--json", action="store_true", help="print the figures as JSON")
    parser.set_defaults(run=run)


def _rows(costs: dict[str, Any], paper_load: float) -> Iterator[tuple[str, str]]:
    yield "Real-time factor", f"{costs['real_time_factor']:.6f}"
    yield "  times real time", f"{1 / costs['real_time_factor']:,.0f}"
    yield f"Load at real-time pace (the paper: {paper_load:.0%})", f"{costs['load']:.2%}"
    yield "Streams per core", f"{costs['streams_per_core']:,}"
    yield "Microseconds for a second of audio", ""
    for stage, seconds in costs["stage_seconds"].items():
        yield f"  {stage}", f"{1e6 * seconds:.1f}" if seconds else "-"
    yield "Microseconds for a push", ""
    for percentile, seconds in costs["push_seconds"].items():
        name = {"50": "median", "100": "slowest"}.get(percentile, f"{percentile}th percentile")
        yield f"  {name}", f"{1e6 * seconds:,.1f}"
    yield "Memory, kB", ""
    yield "  the model, shared", f"{costs['model_bytes'] / 1000:,.0f}"
    yield "  each stream", f"{costs['stream_bytes'] / 1000:,.0f}"


def _text(report: dict[str, Any]) -> Iterator[str]:
    yield f"{report['cpu']}, {report['cores']} cores, {report['instruction_set']} build. All figures are for one core."
    layout = {1: "mono", 2: "stereo"}.get(report["channels"], f"{report['channels']}-channel")
    yield f"Pushing {report['sample_rate']:,} Hz {layout} int16, {1000 * report['push_seconds']:g} ms at a time.\n"
    yield " " * 40 + "".join(f"{name:>12}" for name in report["presets"])
    for cells in zip(*(_rows(costs, report["paper_load"]) for costs in report["presets"].values()), strict=True):
        yield (f"{cells[0][0]:<40}" + "".join(f"{value:>12}" for _, value in cells)).rstrip()
    yield f"\nThe process took {report['process_bytes'] / 1e6:.0f} MB with one stream."


def run(args: argparse.Namespace) -> int:
    from ubmfast.bench import feed, machine, measures

    if not 0 < args.seconds <= 3600:
        raise ValueError("--seconds must be above 0 and at most 3600")
    model = args.model and load_model(args.model)
    suited = [name for name in PRESETS if isinstance(PRESETS[name], BroadcastSettings) == isinstance(model, Encoder)]
    usual = [name for name in (suited if model else PRESETS) if name != "precise" or args.voice_model]
    names = [args.preset] if args.preset else usual
    makers = {name: partial(Segmenter, args.rate, args.channels, name, model=model) for name in names}
    if "precise" in makers:
        makers["precise"] = partial(makers["precise"], voice_model=args.voice_model)
    makers[names[0]]()
    process_bytes = machine.peak_memory()
    audio = feed.make_feed(args.rate, args.channels, args.push / 1000, args.audio)
    report = {
        "cpu": machine.cpu_name(),
        "cores": machine.n_cores(),
        "instruction_set": ISA,
        "sample_rate": args.rate,
        "channels": args.channels,
        "push_seconds": audio.chunk_seconds,
        "paper_load": measures.PAPER_LOAD,
        "process_bytes": process_bytes,
        "presets": {name: asdict(measures.measure(new, audio, args.seconds)) for name, new in makers.items()},
    }
    print(json.dumps(report, indent=2) if args.json else "\n".join(_text(report)))
    return 0
