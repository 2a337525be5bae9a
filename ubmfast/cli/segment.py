"""`ubmfast segment`"""

import argparse
from itertools import islice
from pathlib import Path

from ..io.files import check_output, replacing
from ..io.formats import FORMATS, Format, rttm_field
from ..presets import DEFAULT_PRESET, PRESETS
from ..recording import second_pass, segment
from ..segmenter import configure
from .messages import EXPECTED_ERRORS, complain


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("segment", help="print the speaker turns of recordings")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="audio or video files")
    parser.add_argument("--preset", choices=PRESETS, help=f"default: {DEFAULT_PRESET}, or lite for a UBM")
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model from `ubmfast train`")
    parser.add_argument("--format", choices=FORMATS, help="default: by the suffix of -o, or else rttm")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output")
    where.add_argument("--out-dir", type=Path, metavar="DIR", help="write a file for each input, named by its stem")
    parser.add_argument(
        "--latency", type=float, metavar="S", help="seconds to decide a change, from 1 to 10 (default: 3)"
    )
    parser.add_argument("--speakers", type=Path, metavar="BANK", help="name the speakers that this bank knows")
    second = parser.add_argument_group("second pass", "Any number of speakers implies --offline.")
    second.add_argument("--offline", action="store_true", help="relabel the turns once the whole file is heard")
    second.add_argument("--num-speakers", type=int, metavar="N", help="exactly this many")
    second.add_argument("--min-speakers", type=int, metavar="N", help="at least this many")
    second.add_argument("--max-speakers", type=int, metavar="N", help="at most this many")
    parser.set_defaults(run=run)


def _destinations(args: argparse.Namespace, layout: Format) -> dict[Path | None, list[str]]:
    """The inputs that go to each file, or to standard output (None). Refuses any plan that would lose a result."""
    stems: dict[str, int] = {}
    for index, source in enumerate(args.inputs):
        first = stems.setdefault(rttm_field(Path(source).stem).casefold(), index)
        if first != index:
            raise ValueError(
                f"{args.inputs[first]} and {source} have the same stem, so their results would be mixed up"
            )
    if args.out_dir:
        args.out_dir.mkdir(parents=True, exist_ok=True)
        plan = {args.out_dir / (Path(source).stem + layout.suffix): [source] for source in args.inputs}
    elif len(args.inputs) > 1 and not layout.names_recording:
        raise ValueError("this format holds one recording; use --out-dir for several")
    else:
        plan = {args.output: args.inputs}
    existing = [path for path in plan if path and path.exists()]
    for path in filter(None, plan):
        check_output(path, [*args.inputs, *filter(None, [args.model, args.speakers])] if path in existing else ())
    return plan


def run(args: argparse.Namespace) -> int:
    by_suffix = {layout.suffix: name for name, layout in FORMATS.items() if name != "audacity"}
    layout = FORMATS[args.format or by_suffix.get(args.output and args.output.suffix.lower(), "rttm")]
    settings, model, bank = configure(args.preset, args.model, args.latency, args.speakers)
    options = {name: getattr(args, name) for name in ("offline", "num_speakers", "min_speakers", "max_speakers")}
    second_pass(settings, **options)  # a bad option is one message, not one for each file
    failed = False
    for destination, sources in _destinations(args, layout).items():
        texts: list[str] = []
        for source in sources:
            try:
                result = segment(source, preset=settings, model=model, speakers=bank, **options)
            except EXPECTED_ERRORS as error:
                complain(error)
                failed = True
                continue
            lines = layout.lines(Path(source).stem, result.events)
            texts.append("".join(islice(lines, layout.heading_lines if texts else 0, None)))
            if not destination:
                print(texts[-1], end="", flush=True)
        if destination and texts:
            with replacing(destination) as file:
                file.write("".join(texts).encode(errors="backslashreplace"))
    return int(failed)
