"""The options of every command that listens to a recording."""

import argparse
from pathlib import Path
from typing import Any, TypeAlias

from ubmfast.models.files import Model
from ubmfast.speakers.gallery import Gallery
from ubmfast.stream.configuration import configure
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS, Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

SECOND_PASS = ("offline", "num_speakers", "min_speakers")
SETTINGS = ("voice_model", "overlap", "overlap_model")


def _bank_file(text: str) -> Path:
    if text.isdigit() and not Path(text).exists():
        raise argparse.ArgumentTypeError(f"this takes a bank of named voices; for a count, use --num-speakers {text}")
    return Path(text)


def model_file(text: str) -> Path:
    if text.lower().endswith(".onnx"):
        raise argparse.ArgumentTypeError("this takes a model from `ubmfast train`; for ONNX, use --voice-model")
    return Path(text)


def add_listening(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("listening").add_argument
    add("--preset", choices=PRESETS, help=f"default: {DEFAULT_PRESET}, or lite for a UBM")
    add("--model", type=model_file, metavar="FILE", help="a model from `ubmfast train`")
    add("--voice-model", metavar="MODEL", help="for precise: an ONNX file or its name on Hugging Face (default: CAM++)")
    add("--latency", type=float, metavar="S", help="seconds to decide a change, from 1 to 10 (default: 3; precise: 5)")
    add("--speakers", type=_bank_file, metavar="BANK", help="name the speakers that this bank knows")
    add("--program", metavar="NUMBER_OR_NAME", help="the station in an MPEG-TS multiplex (default: the lowest number)")
    add("--track", type=int, metavar="N", help="the audio track, counted from 0 (default: 0)")
    add("--channel", type=int, metavar="N", help="listen to this channel alone, counted from 0 (default: all)")
    add("--speaker-per-channel", action="store_true", help="take each channel for one person, as in a recorded call")
    add("--overlap", action="store_true", help="report a second voice too, as further lines")
    add("--overlap-model", metavar="MODEL", help="for precise --offline --overlap (default: pyannote's segmentation)")
    implied = "Any number of speakers implies --offline, except --max-speakers on a live input."
    add = parser.add_argument_group("second pass", implied).add_argument
    add("--offline", action="store_true", help="decide the turns again once the whole file is heard")
    add("--num-speakers", type=int, metavar="N", help="exactly this many")
    add("--min-speakers", type=int, metavar="N", help="at least this many")
    add("--max-speakers", type=int, metavar="N", help="at most this many")


def listening(args: argparse.Namespace) -> dict[str, Any]:
    """Those options, as `segment` takes them."""
    of_input = "program", "track", "channel", "speaker_per_channel"
    names = "preset", "model", "latency", "speakers", *of_input, *SECOND_PASS, "max_speakers", *SETTINGS
    return {name: getattr(args, name) for name in names}


def configured(
    args: argparse.Namespace, model: Model | Path | None, **more: Any
) -> tuple[Settings, Model, Gallery | None]:
    options = {name: getattr(args, name) for name in SETTINGS}
    return configure(args.preset, model, args.latency, args.speakers, **options, **more)
