"""`ubmfast find`, and where the command line keeps an archive's voice index."""

import argparse
import sys
from pathlib import Path

from ubmfast.archives.index import VoiceIndex
from ubmfast.cli.clips import add_clip_options, add_models
from ubmfast.cli.messages import complain
from ubmfast.cli.options import Commands
from ubmfast.io.formats import table_row
from ubmfast.speakers.guards import SeveralPeople

INDEX = "voices.db"


def register(commands: Commands) -> None:
    parser = commands.add_parser("find", help="list where else a clip's voice speaks in a linked archive")
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="the --out-dir or the -o of `segment --link`")
    add("clip", metavar="CLIP", help="audio in which the person alone speaks")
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


def _find(args: argparse.Namespace) -> int:
    if (path := existing_index(args.results)) is None:
        raise ValueError(f"{args.results}: no voices are kept here; make the results with `ubmfast segment --link`")
    names = "start", "end", "threshold", "force", "preset", "model", "voice_model"
    with VoiceIndex(path) as index:
        try:
            found = index.find(args.clip, **{name: getattr(args, name) for name in names})
        except SeveralPeople as error:
            raise ValueError(f"{args.clip}: {error}; choose a stretch with --from and --to, or use --force") from None
    sys.stdout.write("score\trecording\tspeaker\tseconds\tturns\n")
    for each in found:
        spoken = sum(turn.duration for turn in each.turns)
        turns = " ".join(f"{turn.start:.1f}-{turn.end:.1f}" for turn in each.turns)
        cells = table_row(each.recording, each.speaker, f"{spoken:.1f}", turns, delimiter="\t")
        sys.stdout.write(f"{each.score:.3f}\t{cells}")
    if not found:
        complain("no voice in the archive is close enough; a lower --threshold lists the nearest")
    return 0
