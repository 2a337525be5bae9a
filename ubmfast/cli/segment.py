"""`ubmfast segment`"""

import argparse
import sys
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ubmfast.audio.opening import is_url, shown
from ubmfast.audio.raw import SAMPLE_BYTES
from ubmfast.cli.messages import EXPECTED_ERRORS, complain
from ubmfast.io.formats import FORMATS, Format, rttm_field
from ubmfast.recordings.whole import second_pass, segment
from ubmfast.storage.files import check_outputs, replacing
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS
from ubmfast.stream.segmenter import Segmenter, configure

MOST_NOTICES = 10  # shown on standard error for one file


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("segment", help="print the speaker turns of recordings, or of a live feed")
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="files; or - for standard input; or an HTTP, HLS, UDP or RTP URL")
    add("--preset", choices=PRESETS, help=f"default: {DEFAULT_PRESET}, or lite for a UBM")
    add("--model", type=Path, metavar="FILE", help="a model from `ubmfast train`")
    add("--latency", type=float, metavar="S", help="seconds to decide a change, from 1 to 10 (default: 3)")
    add("--speakers", type=Path, metavar="BANK", help="name the speakers that this bank knows")
    add("--format", choices=FORMATS, help="default: by the suffix of -o; else jsonl when live, and rttm for files")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--out-dir", type=Path, metavar="DIR", help="write a file for each input, named by its stem")
    add = parser.add_argument_group("input").add_argument
    add("--track", type=int, metavar="N", help="the audio track, counted from 0 (default: 0)")
    add("--channel", type=int, metavar="N", help="listen to this channel alone, counted from 0 (default: all)")
    add("--raw", choices=SAMPLE_BYTES, metavar="ENCODING", help=f"the input is bare PCM: {', '.join(SAMPLE_BYTES)}")
    add("--rate", type=int, metavar="HZ", help="of --raw")
    add("--channels", type=int, metavar="N", help="of --raw (default: 1)")
    add = parser.add_argument_group("live").add_argument
    add("--state", type=Path, metavar="FILE", help="keep the clock and the speakers here, across restarts")
    add("--status", type=float, default=60, metavar="S", help="seconds between status lines; 0 for none (default: 60)")
    add = parser.add_argument_group("second pass", "Any number of speakers implies --offline.").add_argument
    add("--offline", action="store_true", help="relabel the turns once the whole file is heard")
    add("--num-speakers", type=int, metavar="N", help="exactly this many")
    add("--min-speakers", type=int, metavar="N", help="at least this many")
    add("--max-speakers", type=int, metavar="N", help="at most this many")
    parser.set_defaults(run=run)


def _stem(source: str) -> str:
    return (
        "stdin"
        if source == "-"
        else Path(shown(source)).name
        if source[:4].lower() in ("udp:", "rtp:")
        else Path(shown(source)).stem
    )


def _destinations(args: argparse.Namespace, layout: Format) -> dict[Path | None, list[str]]:
    """The inputs that go to each file, or to standard output (None). Refuses any plan that would lose a result."""
    stems: dict[str, int] = {}
    for index, source in enumerate(args.inputs):
        first = stems.setdefault(rttm_field(_stem(source)).casefold(), index)
        if first != index:
            raise ValueError(
                f"{shown(args.inputs[first])} and {shown(source)} have the same stem, so results would mix"
            )
    if args.out_dir:
        args.out_dir.mkdir(parents=True, exist_ok=True)
        plan = {args.out_dir / (_stem(source) + layout.suffix): [source] for source in args.inputs}
    elif len(args.inputs) > 1 and not layout.names_recording:
        raise ValueError("this format holds one recording; use --out-dir for several")
    else:
        plan = {args.output: args.inputs}
    inputs = ["/dev/stdin" if source == "-" else source for source in args.inputs]
    check_outputs([*filter(None, [*plan, args.state])], [*inputs, *filter(None, [args.model, args.speakers])])
    return plan


def _run_files(plan: dict[Path | None, list[str]], layout: Format, options: dict[str, Any]) -> int:
    failed = False
    for destination, sources in plan.items():
        texts: list[str] = []
        for source in sources:
            try:
                result = segment(source, **options)
            except EXPECTED_ERRORS as error:
                complain(error)
                failed = True
                continue
            for notice in result.notices[:MOST_NOTICES]:
                complain(f"{shown(source)}, {notice}")
            if len(result.notices) > MOST_NOTICES:
                complain(f"{shown(source)}: {len(result.notices) - MOST_NOTICES} more notices; jsonl lists them all")
            lines = layout.lines(_stem(source), (*result.events, *result.notices), result.clock.stamp)
            texts.append("".join(islice(lines, layout.heading_lines if texts else 0, None)))
            if not destination:
                print(texts[-1], end="", flush=True)
                texts[-1] = ""
        if destination and texts:
            with replacing(destination) as file:
                file.write("".join(texts).encode(errors="backslashreplace"))
    return int(failed)


def _run_live(args: argparse.Namespace, destination: Path | None, layout: Format, options: dict[str, Any]) -> int:
    from ubmfast.cli.live import Listener, stopping_on_signals

    listener = Listener(args, partial(Segmenter, **options))
    # A feed cannot be replayed, so what an earlier run wrote is never thrown away.
    opened = open(destination, "a", encoding="utf-8") if destination else nullcontext(sys.stdout)  # noqa: SIM115
    with opened as out, stopping_on_signals(listener):
        continued = destination is not None and destination.is_file() and destination.stat().st_size > 0
        lines = layout.lines(_stem(args.inputs[0]), listener.events(), listener.stamp)
        for line in islice(lines, layout.heading_lines * continued, None):
            print(line, end="", file=out, flush=True)
    return 0


def run(args: argparse.Namespace) -> int:
    settings, model, bank = configure(args.preset, args.model, args.latency, args.speakers)
    options = {"preset": settings, "model": model, "speakers": bank}
    counts = {name: getattr(args, name) for name in ("offline", "num_speakers", "min_speakers", "max_speakers")}
    offline = second_pass(settings, **counts)  # a bad option is one message, not one for each file
    streamed = any(source == "-" or is_url(source) for source in args.inputs)
    live = bool(args.raw or args.state or (streamed and not offline))
    if bool(args.raw) != (args.rate is not None) or (args.channels is not None and not args.raw):
        raise ValueError("--raw needs --rate, and --rate and --channels are only for --raw")
    if live and (offline or len(args.inputs) > 1):
        raise ValueError("standard input, a URL, --raw and --state take one input, and the last two no second pass")
    if args.raw and (is_url(args.inputs[0]) or args.track is not None):
        raise ValueError("--raw reads standard input or a file, and has no tracks")

    by_suffix = {layout.suffix: name for name, layout in FORMATS.items() if name != "audacity"}
    default = "jsonl" if live and streamed and not args.out_dir else "rttm"
    layout = FORMATS[args.format or by_suffix.get(args.output and args.output.suffix.lower(), default)]
    plan = _destinations(args, layout)
    if live:
        return _run_live(args, next(iter(plan)), layout, options)
    return _run_files(plan, layout, {**options, **counts, "track": args.track, "channel": args.channel})
