"""The options of every command that takes a clip for one person's voice."""

import argparse
import re

from ubmfast.cli.options import model_file


def seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}\d+(\.\d*)?", text.strip(), re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time; write it as in 90.5, 1:30 or 1:02:30")
    return float(sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":")))))


def add_models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    add("--preset", choices=("broadcast", "precise"), help="precise uses a voice model too")
    add("--voice-model", metavar="MODEL", help="for precise: an ONNX file or its name on Hugging Face (default: CAM++)")
    add("--model", type=model_file, metavar="FILE", help="the encoder, if not a shipped one")


def add_clip_options(parser: argparse.ArgumentParser, forced: str) -> None:
    parser.add_argument("--from", dest="start", type=seconds, metavar="TIME", help="start here, as in 90.5 or 1:30")
    parser.add_argument("--to", dest="end", type=seconds, metavar="TIME", help="end here")
    parser.add_argument("--force", action="store_true", help=forced)
