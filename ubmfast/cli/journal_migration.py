"""How 0.1.0 described a command's settings in a folder's journal, so that its results still count as done."""

import argparse

from ubmfast.models.files import Model, shipped_model
from ubmfast.stream.presets import BroadcastSettings, PreciseSettings, Settings

OPTIONS = ("track", "channel", "offline", "num_speakers", "min_speakers", "max_speakers")
LATER_OPTIONS = ("program", "speaker_per_channel", "overlap", "link")
BROADCAST = (
    "BroadcastSettings(latency={}, window=2.0, change_cost=0.18, cue_weight=0.0052, pause_bonus=0.035, spread=0.41, "
    "programme=5.2, familiarity=0.095, recency=0.04, certainty=34.0, run_memory=22.0, same_speaker=0.7, twin=0.87, "
    "run_noise=0.73, speaker_noise=0.14, speech_on=3.0, speech_off=0.0, min_pause=1.1, min_speech=0.28)"
)


def first_settings(args: argparse.Namespace, suffix: str, settings: Settings, model: Model, bank: str | None) -> str:
    """Empty for a command that 0.1.0 could not run."""
    if isinstance(settings, PreciseSettings) or any(getattr(args, name) for name in LATER_OPTIONS):
        return ""
    preset = repr(settings)
    if isinstance(settings, BroadcastSettings):
        preset, model = BROADCAST.format(settings.latency), model if args.model else shipped_model("encoder-1")
    others = {"model": model._description._digest_of_arrays, "latency": args.latency, "speakers": bank}
    others |= {name: getattr(args, name) for name in OPTIONS}
    return f"({suffix!r}, {{'preset': {preset}, {repr(others)[1:]})"
