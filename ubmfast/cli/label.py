"""`ubmfast label`"""

import argparse
import sys
from pathlib import Path

from ubmfast.audio.folders import AUDIO_SUFFIXES
from ubmfast.cli.messages import complain, report_notices
from ubmfast.cli.options import Commands, add_listening, listening
from ubmfast.io.attribution import REACH, Attribution
from ubmfast.io.diarizations import turns_of
from ubmfast.io.rttm import read_rttm
from ubmfast.io.transcripts import CUE_WRITERS, TEXT_FORMATS, attribute, format_of, read_transcript
from ubmfast.recordings.whole import segment
from ubmfast.storage.files import check_outputs, encoded, write_bytes
from ubmfast.stream.events import Turn


def register(commands: Commands) -> None:
    parser = commands.add_parser("label", help="add speakers to a transcript: Whisper JSON, SRT or WebVTT")
    add = parser.add_argument
    add("transcript", type=Path, metavar="TRANSCRIPT")
    add("audio", metavar="AUDIO", help="the recording, or its turns in a .rttm file")
    add("-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--format", choices=TEXT_FORMATS, help="txt is dialogue; default: by the suffix of -o, else as it came in")
    add(
        "--split",
        action=argparse.BooleanOptionalAction,
        help="cut segments where the speaker changes, by their words' times; default: when JSON becomes another format",
    )
    add("--recording", metavar="ID", help="of an RTTM that holds several (default: the transcript's stem)")
    add_listening(parser)
    parser.set_defaults(run=run)


def _format(args: argparse.Namespace, given: str) -> str:
    suffix = args.output.suffix.lower() if args.output else ""
    if args.format or suffix in ("", args.transcript.suffix.lower()):
        return str(args.format or given)
    if suffix[1:] not in TEXT_FORMATS:
        raise ValueError(f"{args.output}: give --format, or one of the suffixes .{', .'.join(TEXT_FORMATS)}")
    return suffix[1:]


def _turns(args: argparse.Namespace) -> list[Turn]:
    options = listening(args)
    if not args.audio.lower().endswith(".rttm"):
        if args.recording:
            raise ValueError("--recording chooses among the recordings of an RTTM")
        result = segment(args.audio, **options)
        report_notices(args.audio, result.notices)
        return list(result.turns)
    if unused := [name for name, value in options.items() if value is not None and value is not False]:
        raise ValueError(
            f"--{unused[0].replace('_', '-')} is for listening to audio, and an RTTM has its turns already"
        )
    return turns_of(read_rttm(args.audio), args.transcript, args.recording, "; choose with --recording")


def run(args: argparse.Namespace) -> int:
    check_outputs(filter(None, [args.output]), filter(None, [args.transcript, args.audio, args.model, args.speakers]))
    if args.transcript.suffix.lower() in {*AUDIO_SUFFIXES, ".rttm"}:
        raise ValueError(f"{args.transcript}: the transcript comes first, and then the audio or the RTTM")
    text = read_transcript(args.transcript)
    if not text.strip():
        complain(f"{args.transcript}: this file is empty")  # no error, as Whisper writes such an SRT for silence
    given = format_of(text)
    wanted = _format(args, given)
    split = given == "json" and wanted in CUE_WRITERS if args.split is None else args.split
    try:
        attribute(text, Attribution([]), wanted, split)  # a bad transcript shows before the audio is read
    except ValueError as error:
        raise ValueError(f"{args.transcript}: {error}") from None
    attribution = Attribution(_turns(args))
    labelled = attribute(text, attribution, wanted, split)
    if args.output:
        write_bytes(args.output, encoded(labelled))
    else:
        sys.stdout.write(labelled)
    if attribution.n_missed:
        complain(f"left without a speaker, as over {REACH:.0f} s from any speech: {attribution.n_missed}")
    if attribution.n_kept:
        complain(f"cues that already had a name, and kept it: {attribution.n_kept}")
    if attribution.n_unsplit and split:
        complain(
            f"segments with several speakers that stay whole, as their words have no times: {attribution.n_unsplit}"
        )
    return 0
