"""`ubmfast label`"""

import argparse
import sys
from pathlib import Path

from ubmfast.audio.folders import AUDIO_SUFFIXES
from ubmfast.cli.messages import complain, report_notices
from ubmfast.cli.options import Commands, add_listening, listening
from ubmfast.io.attribution import REACH, Attribution
from ubmfast.io.transcripts import attribute
from ubmfast.recordings.whole import segment
from ubmfast.storage.files import check_outputs, encoded, read_text, write_bytes


def register(commands: Commands) -> None:
    parser = commands.add_parser("label", help="add speakers to a transcript: Whisper JSON, SRT or WebVTT")
    parser.add_argument("transcript", type=Path, metavar="TRANSCRIPT")
    parser.add_argument("audio", metavar="AUDIO")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add_listening(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    check_outputs(filter(None, [args.output]), filter(None, [args.transcript, args.audio, args.model, args.speakers]))
    kinds = {path.suffix.lower() for path in (args.transcript, args.output) if path}
    if args.transcript.suffix.lower() in AUDIO_SUFFIXES:
        raise ValueError(f"{args.transcript}: the transcript comes first, and then the audio")
    if len(kinds & {".json", ".srt", ".vtt"}) > 1:
        raise ValueError(f"{args.output}: the output keeps the transcript's format, so give it the same suffix")
    text = read_text(args.transcript)
    try:
        attribute(text, Attribution([]))  # a bad transcript shows before the audio is read
    except ValueError as error:
        raise ValueError(f"{args.transcript}: {error}") from None
    result = segment(args.audio, **listening(args))
    report_notices(args.audio, result.notices)
    attribution = Attribution(result.turns)
    labelled = attribute(text, attribution)
    if args.output:
        write_bytes(args.output, encoded(labelled))
    else:
        sys.stdout.write(labelled)
    if attribution.n_missed:
        complain(f"left without a speaker, as over {REACH:.0f} s from any speech: {attribution.n_missed}")
    if attribution.n_kept:
        complain(f"cues that already had a name, and kept it: {attribution.n_kept}")
    return 0
