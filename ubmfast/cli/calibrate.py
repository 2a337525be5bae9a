"""`ubmfast calibrate`"""

import argparse
import sys
from pathlib import Path

from ubmfast.cli.options import Commands
from ubmfast.voices.calibration import calibration_file, write_calibration
from ubmfast.voices.voice_model import load_voice_model


def register(commands: Commands) -> None:
    parser = commands.add_parser("calibrate", help="measure a voice model once, so that `precise` can use it")
    parser.add_argument("voice_model", metavar="MODEL", help="an ONNX file, or its name on Hugging Face")
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="holds a folder of speech for each of 10 or more people"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    parser.set_defaults(run=_calibrate)


def _calibrate(args: argparse.Namespace) -> int:
    from ubmfast.train.calibration import calibrate

    model = load_voice_model(args.voice_model)
    calibration = calibrate(model, args.folder, not args.quiet)
    write_calibration(model.path, model.fingerprint, calibration)
    print(f"{calibration_file(model.path)}: {calibration}", file=sys.stderr)
    return 0
