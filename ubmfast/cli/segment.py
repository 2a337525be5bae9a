"""`ubmfast segment`: its options, and which way of running they ask for."""

import argparse
from pathlib import Path
from typing import cast

from ubmfast.audio.names import is_feed_file, is_url
from ubmfast.audio.raw import SAMPLE_BYTES
from ubmfast.cli.batch import Batch
from ubmfast.cli.options import SECOND_PASS, Commands, add_listening
from ubmfast.cli.plots import Plots
from ubmfast.io.formats import FORMATS
from ubmfast.recordings.inputs import recordings
from ubmfast.storage.files import check_outputs

# Suffixes that promise another program's format. Any other, such as .log, gets the default format.
UNWRITTEN = {
    ".ass", ".ctm", ".cue", ".db", ".doc", ".docx", ".eaf", ".edl", ".gz", ".htm", ".html", ".lab", ".lrc", ".mdtm",
    ".npy", ".npz", ".ods", ".parquet", ".pdf", ".png", ".sbv", ".scc", ".sqlite", ".ssa", ".stl", ".stm", ".sub",
    ".svg", ".toml", ".trs", ".ttml", ".uem", ".xls", ".xlsx", ".xml", ".yaml", ".yml", ".zip",
}  # fmt: skip


def register(commands: Commands) -> None:
    parser = commands.add_parser("segment", help="print the speaker turns of recordings, or of a live feed")
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="files, folders, - for standard input, a URL, or an .m3u, .pls or .sdp",
    )
    add("--format", choices=FORMATS, help="default: by the suffix of -o; else jsonl when live, and rttm for files")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--out-dir", type=Path, metavar="DIR", help="write a file for each recording; a folder's run then resumes")
    add_listening(parser)
    add = parser.add_argument_group("files").add_argument
    add("--jobs", type=int, default=1, metavar="N", help="files at a time (default: 1)")
    add("--link", action="store_true", help="give a person one label across the recordings; implies --offline")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add("--plot", metavar="FILE", help="draw the programme as .png, .svg or .pdf; with --out-dir, give the kind alone")
    add("--reference", type=Path, metavar="RTTM", help="true turns to draw too: a file or a folder")
    add = parser.add_argument_group("live").add_argument
    add("--raw", choices=SAMPLE_BYTES, metavar="ENCODING", help=f"the input is bare PCM: {', '.join(SAMPLE_BYTES)}")
    add("--rate", type=int, metavar="HZ", help="of --raw")
    add("--channels", type=int, metavar="N", help="of --raw (default: 1)")
    add("--state", type=Path, metavar="FILE", help="keep the clock and the speakers here, across restarts")
    add("--status", type=float, default=60, metavar="S", help="seconds between status lines; 0 for none (default: 60)")
    parser.set_defaults(run=run)


def _is_streamed(args: argparse.Namespace) -> bool:
    is_feed = len(args.inputs) == 1 and is_feed_file(args.inputs[0])  # among others, a wildcard may have caught it
    return is_feed or any(source == "-" or is_url(source) for source in args.inputs)


def _format(args: argparse.Namespace) -> str | None:
    """The one that is asked for, by name or by the output's suffix."""
    if args.format or not args.output:
        return cast(str | None, args.format)
    suffix = args.output.suffix.lower()
    found = next((name for name, layout in FORMATS.items() if layout.suffix.lower() == suffix), None)
    if suffix in UNWRITTEN:
        raise ValueError(f"{args.output}: {suffix} is not a format that is written; give one with --format")
    if found in ("json", "textgrid") and _is_streamed(args):
        raise ValueError(f"{args.output}: this is written only at the end; use .jsonl, or --format {found} to wait")
    return {"audacity": None}.get(found or "", found)  # .txt says nothing about what a file holds


def _is_live(args: argparse.Namespace) -> bool:
    """Also refuses options that do not go together."""
    needs_end = (
        args.plot
        or args.link
        or (args.format and FORMATS[args.format].needs_end)
        or any(getattr(args, name) for name in SECOND_PASS)
    )
    live = bool(args.raw or args.state or (_is_streamed(args) and not needs_end))
    if bool(args.raw) != (args.rate is not None) or (args.channels is not None and not args.raw):
        raise ValueError("--raw needs --rate, and --rate and --channels are only for --raw")
    if (live or "-" in args.inputs) and (len(args.inputs) > 1 or Path(args.inputs[0]).is_dir()):
        raise ValueError("standard input, a URL, --raw and --state take one input")
    if live and needs_end:
        raise ValueError(
            "--raw and --state are live, so they have no second pass, link, plot, summary, JSON or TextGrid"
        )
    if args.raw and (is_url(args.inputs[0]) or (args.track, args.program) != (None, None)):
        raise ValueError("--raw reads standard input or a file, and has no tracks")
    if args.speaker_per_channel and args.channel is not None:
        raise ValueError("--speaker-per-channel needs all channels, and --channel picks one")
    if args.jobs < 1:
        raise ValueError("--jobs must be at least 1")
    return live


def run(args: argparse.Namespace) -> int:
    args.format = _format(args)
    live = _is_live(args)
    layout = FORMATS[args.format or ("jsonl" if live and _is_streamed(args) and not args.out_dir else "rttm")]
    sources = recordings(args.inputs)
    if len(sources) > 1 and not args.out_dir and not layout.names_recording:
        raise ValueError("this format holds one recording; use --out-dir for several")
    plots = Plots(args, sources)
    files = {name: args.out_dir / (name + layout.suffix) for name in sources} if args.out_dir else {}
    for folder in {file.parent for file in files.values()}:
        folder.mkdir(parents=True, exist_ok=True)
    inputs = ["/dev/stdin" if source == "-" else source for source in sources.values()]
    references = args.reference.rglob("*") if args.reference and args.reference.is_dir() else [args.reference]
    check_outputs(
        filter(None, [*files.values(), *plots.files.values(), args.output, args.state]),
        filter(None, [*inputs, *references, args.model, args.speakers]),
    )
    if not live:
        return Batch(args, layout, sources, files, plots).run()
    from ubmfast.cli.live import run_live

    (name,) = sources
    return run_live(args, name, files.get(name, args.output), layout)
