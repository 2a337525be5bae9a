"""`ubmfast enroll`, `ubmfast identify` and `ubmfast speakers`"""

import argparse
import re
import sys
from pathlib import Path

from ubmfast.cli.messages import EXPECTED_ERRORS, complain
from ubmfast.cli.options import Commands
from ubmfast.recordings.bank import SpeakerBank


def register(commands: Commands) -> None:
    bank = argparse.ArgumentParser(add_help=False)
    bank.add_argument("bank", type=Path, metavar="BANK", help="a file of named voiceprints")
    bank.add_argument("--model", type=Path, metavar="FILE", help="the bank's encoder, if not the shipped one")

    enroll = commands.add_parser("enroll", parents=[bank], help="create or extend a named speaker")
    enroll.add_argument("name", metavar="NAME")
    enroll.add_argument("audio", nargs="+", metavar="AUDIO", help="files in which this person alone speaks")
    enroll.set_defaults(run=_enroll)

    identify = commands.add_parser("identify", parents=[bank], help="name the speaker of each clip, or say unknown")
    identify.add_argument("audio", nargs="+", metavar="AUDIO")
    identify.add_argument("--threshold", type=float, metavar="SCORE", help="the least score that is named")
    identify.set_defaults(run=_identify)

    speakers = commands.add_parser("speakers", parents=[bank], help="list a bank's speakers, or rename or forget one")
    action = speakers.add_mutually_exclusive_group()
    action.add_argument("--rename", nargs=2, metavar=("OLD", "NEW"))
    action.add_argument("--forget", metavar="NAME")
    speakers.set_defaults(run=_speakers)


def _enroll(args: argparse.Namespace) -> int:
    bank = SpeakerBank(args.bank, create=True, model=args.model)
    bank.enroll(args.name, *args.audio)
    print(f"{args.name}: {bank[args.name].seconds:.1f} s of speech enrolled in all", file=sys.stderr)
    return 0


def _identify(args: argparse.Namespace) -> int:
    bank, failed = SpeakerBank(args.bank, model=args.model), False
    for path in args.audio:
        try:
            match = bank.identify(path, threshold=args.threshold)
        except EXPECTED_ERRORS as error:
            complain(error)
            failed = True
        else:
            print(re.sub(r"[\t\r\n]", " ", path), match.name or "unknown", f"{match.score:.3f}", sep="\t", flush=True)
    return int(failed)


def _speakers(args: argparse.Namespace) -> int:
    bank = SpeakerBank(args.bank, model=args.model)
    if args.rename:
        bank.rename(*args.rename)
    elif args.forget is not None:
        bank.forget(args.forget)
    else:
        for name, voiceprint in bank.items():
            print(f"{name}\t{voiceprint.seconds:.1f}")
    return 0
