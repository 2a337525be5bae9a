"""`ubmfast find`, and where the command line keeps an archive's voice index."""

import argparse
import os
import sys
from pathlib import Path

from ubmfast.archives.index import VoiceIndex
from ubmfast.archives.search import Appearance
from ubmfast.audio.folders import AUDIO_SUFFIXES
from ubmfast.audio.names import is_url
from ubmfast.cli.clips import add_clip_options, add_models
from ubmfast.cli.messages import complain
from ubmfast.cli.options import Commands
from ubmfast.io.formats import table_row
from ubmfast.speakers.guards import SeveralPeople

INDEX = "voices.db"


def register(commands: Commands) -> None:
    parser = commands.add_parser("find", help="list where a voice speaks in a linked archive")
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="the --out-dir or the -o of `segment --link`")
    add("clip", metavar="CLIP_OR_SPEAKER", help="audio in which the person alone speaks, or their label or name")
    add("--threshold", type=float, metavar="SCORE", help="the least score that is listed; lower finds more")
    add_clip_options(parser, "search even if the clip seems to hold several people")
    add_models(parser)
    parser.set_defaults(run=_find)


def index_path(out_dir: Path | None, output: Path | None) -> Path | None:
    """In a folder of results, or beside their one file. Results on a pipe or a device have none."""
    if out_dir:
        return out_dir / INDEX
    return Path(f"{output}.{INDEX}") if output and (output.is_file() or not output.exists()) else None


def existing_index(results: Path) -> Path | None:
    """The one that belongs to a folder or a file of results, or that is named itself."""
    if results.name.endswith(INDEX):
        return results
    path = index_path(results if results.is_dir() else None, results)
    return path if path and path.is_file() else None


def needed_index(results: Path) -> Path:
    if (path := existing_index(results)) is not None:
        return path
    results.stat()  # a mistyped name gets its own message
    if results.suffix.lower() in AUDIO_SUFFIXES:
        raise ValueError(f"{results}: the linked results come first, and then the clip")
    raise ValueError(f"{results}: no voices are kept here; make the results with `ubmfast segment --link`")


def _search(index: VoiceIndex, args: argparse.Namespace) -> list[Appearance]:
    clip, options = args.clip, {name: getattr(args, name) for name in ("threshold", "preset", "model", "voice_model")}
    is_clip = clip == "-" or is_url(clip) or os.path.isfile(clip) or Path(clip).suffix.lower() in AUDIO_SUFFIXES
    if not (is_clip or clip.startswith("/") or (args.start, args.end) != (None, None)):
        return index.find_speaker(clip, **options)
    try:
        return index.find(clip, start=args.start, end=args.end, force=args.force, **options)
    except SeveralPeople as error:
        raise ValueError(f"{clip}: {error}; choose a stretch with --from and --to, or use --force") from None


def _find(args: argparse.Namespace) -> int:
    with VoiceIndex(needed_index(args.results)) as index:
        found = _search(index, args)
    sys.stdout.write("score\trecording\tspeaker\tseconds\tturns\n")
    for each in found:
        spoken = sum(turn.duration for turn in each.turns)
        turns = " ".join(f"{turn.start:.1f}-{turn.end:.1f}" for turn in each.turns)
        cells = table_row(each.recording, each.speaker, f"{spoken:.1f}", turns, delimiter="\t")
        sys.stdout.write(f"{each.score:.3f}\t{cells}")
    if not found:
        complain("no voice in the archive is close enough; a lower --threshold lists the nearest")
    return 0
