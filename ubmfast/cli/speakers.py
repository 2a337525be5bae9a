"""`ubmfast enroll`, `ubmfast identify` and `ubmfast speakers`"""

import argparse
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from ubmfast.archives.index import VoiceIndex
from ubmfast.audio.folders import AUDIO_SUFFIXES
from ubmfast.audio.names import printable, shown
from ubmfast.cli.archives import existing_index, needed_index
from ubmfast.cli.clips import add_clip_options, add_models
from ubmfast.cli.messages import EXPECTED_ERRORS, complain
from ubmfast.cli.options import Commands
from ubmfast.io.formats import table_row
from ubmfast.recordings.bank import SpeakerBank

ENROLL_USAGE = """%(prog)s BANK NAME AUDIO... [--from TIME] [--to TIME] [options]
       %(prog)s BANK NAME AUDIO --rttm RTTM --speaker LABEL [options]
       %(prog)s BANK AUDIO --rttm RTTM [options]
       %(prog)s BANK FOLDER [options]"""


def register(commands: Commands) -> None:
    enroll = commands.add_parser("enroll", usage=ENROLL_USAGE, help="create or extend named speakers")
    identify = commands.add_parser("identify", help="name the speaker of each clip, or say unknown")
    for parser in (enroll, identify):
        parser.add_argument("bank", type=Path, metavar="BANK", help="a file of named voiceprints")
        add_models(parser)

    add = enroll.add_argument
    add(
        "given",
        nargs="+",
        metavar="[NAME] AUDIO",
        help="a name, and files or folders in which that person alone speaks. With no name: a recording or a folder "
        "of them, with --rttm; or a FOLDER that holds a file or a folder for each person",
    )
    add(
        "--rttm",
        type=Path,
        metavar="RTTM",
        help="the turns of AUDIO, as a file or a folder; all its names are enrolled",
    )
    add("--speaker", metavar="LABEL", help="the one speaker of the RTTM to enrol, as NAME")
    add_clip_options(enroll, "enrol audio that seems to hold several people, or someone else")
    enroll.set_defaults(run=_enroll)

    identify.add_argument("audio", nargs="+", metavar="AUDIO")
    identify.add_argument("--threshold", type=float, metavar="SCORE", help="the least score that is named")
    identify.set_defaults(run=_identify)

    speakers = commands.add_parser("speakers", help="list the speakers of a bank or an archive, or correct them")
    speakers.add_argument("bank", type=Path, metavar="BANK_OR_RESULTS", help="a bank, or the results of segment --link")
    speakers.add_argument("--model", type=Path, metavar="FILE", help="the bank's encoder, if not a shipped one")
    add = speakers.add_mutually_exclusive_group().add_argument
    add("--rename", nargs=2, metavar=("OLD", "NEW"))
    add("--merge", nargs=2, metavar=("GONE", "KEPT"), help="two speakers are one person, who is from now on KEPT")
    add("--forget", metavar="NAME")
    speakers.set_defaults(run=_speakers)


def _bank(args: argparse.Namespace, create: bool = False) -> SpeakerBank:
    return SpeakerBank(args.bank, create=create, model=args.model, preset=args.preset, voice_model=args.voice_model)


def _linked_names(results: Path | str | None) -> list[str]:
    """Linked results keep their speakers' names with the spaces that RTTM cannot hold."""
    if results is None or (path := existing_index(Path(results))) is None:
        return []
    with VoiceIndex(path) as index:
        return [name for name, _, _ in index.speakers()]


def _enroll(args: argparse.Namespace) -> int:
    given, rttm = args.given, args.rttm
    if rttm is None and given[-1].lower().endswith(".rttm"):  # as `label` takes it
        *given, rttm = given
    name, audio = (given[0], given[1:]) if len(given) > 1 else (None, given)
    if name and Path(name).suffix.lower() in AUDIO_SUFFIXES and os.path.isfile(name):
        raise ValueError(f"{name}: this is a recording; give the person's name before it")
    if (rttm or name is None) and (len(audio) != 1 or (args.start, args.end) != (None, None)):
        raise ValueError("give a name with several files or a time range, or one recording or folder with an RTTM")
    if args.speaker and not (name and rttm):
        raise ValueError("--speaker needs the NAME to enrol, the recording, and its --rttm")
    if not (name or rttm or os.path.isdir(audio[0])):
        raise ValueError(
            f"after the bank's file ({args.bank}), give a name and its audio, a recording and its --rttm, "
            "or a folder of people"
        )
    bank = _bank(args, create=True)
    if name is not None and rttm is None:
        bank.enroll(name, *audio, start=args.start, end=args.end, force=args.force)
        enrolled = [name]
    else:
        names = None if name is None else {args.speaker or name: name}
        enrolled = bank.enroll_all(audio[0], rttm, names=names, spellings=_linked_names(rttm), force=args.force)
    for name in enrolled:
        print(f"{printable(name)}: {bank[name].seconds:.1f} s of speech enrolled in all", file=sys.stderr)
    return 0


def _identify(args: argparse.Namespace) -> int:
    bank, failed = _bank(args), False
    for path in args.audio:
        try:
            match = bank.identify(path, threshold=args.threshold)
        except EXPECTED_ERRORS as error:
            complain(error)
            failed = True
        else:
            print(printable(shown(path)), match.name or "unknown", f"{match.score:.3f}", sep="\t", flush=True)
    return int(failed)


def _speakers(args: argparse.Namespace) -> int:
    index = needed_index(args.bank) if args.bank.is_dir() else existing_index(args.bank)
    with VoiceIndex(index) if index else nullcontext(SpeakerBank(args.bank, model=args.model)) as speakers:
        if args.rename:
            speakers.rename(*args.rename)
        elif args.merge:
            speakers.merge(*args.merge)
        elif args.forget is not None:
            speakers.forget(args.forget)
        elif isinstance(speakers, SpeakerBank):
            sys.stdout.writelines(f"{name}\t{voiceprint.seconds:.1f}\n" for name, voiceprint in speakers.items())
        else:
            for name, seconds, count in speakers.speakers():
                sys.stdout.write(table_row(name, f"{seconds:.1f}", str(count), delimiter="\t"))
            return 0
    if index:
        complain("run `ubmfast segment --link` as before to bring the results up to date; nothing is heard again")
    return 0
