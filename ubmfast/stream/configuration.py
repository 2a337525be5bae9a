"""Settings, a model and named speakers that suit each other."""

from dataclasses import replace
from typing import Any

from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, as_model, fingerprint, shipped_model
from ubmfast.models.mixture import Mixture
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.files import PathLike
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS, BroadcastSettings, PreciseSettings, Settings
from ubmfast.voices.voice_model import load_voice_model


def _chosen(preset: str | Settings | None, model: Model | None, changes: dict[str, Any]) -> Settings:
    """With no preset named, a UBM means `lite`, and a voice model `precise`."""
    for_precise = "voice_model" in changes or "overlap_model" in changes
    if preset is None:
        preset = "lite" if isinstance(model, Mixture) else "precise" if for_precise else DEFAULT_PRESET
    settings = PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Settings):
        raise ValueError(f"no preset {preset!r}; choose from {', '.join(PRESETS)}")
    if for_precise and not isinstance(settings, PreciseSettings):
        raise ValueError("only the precise preset takes a voice model or an overlap model")
    if changes and not isinstance(settings, BroadcastSettings):
        raise ValueError("only the broadcast and precise presets take a latency, overlap or a number of speakers")
    return replace(settings, **changes) if changes else settings


def configure(
    preset: str | Settings | None,
    model: Model | PathLike | None,
    latency: float | None,
    speakers: Gallery | PathLike | None,
    **options: Any,
) -> tuple[Settings, Model, Gallery | None]:
    """`options` are fields of the settings to change, unless they are None or False. A voice model is loaded."""
    model = None if model is None else as_model(model)
    given = (options | {"latency": latency}).items()
    settings = _chosen(
        preset, model, {name: value for name, value in given if value is not None and value is not False}
    )
    if not isinstance(settings, BroadcastSettings):
        if isinstance(model, Encoder):
            raise ValueError("`lite` and `paper` need a UBM; an encoder is for the broadcast preset")
        if speakers is not None:
            raise ValueError("only the broadcast and precise presets take named speakers")
        return settings, model or shipped_model("ubm"), None
    if isinstance(model, Mixture):
        raise ValueError("the broadcast preset needs an encoder; a UBM is for `lite` and `paper`")
    bank = speakers if isinstance(speakers, Gallery | None) else Gallery(speakers, model=model)
    model = model or (shipped_model("encoder") if bank is None else bank.model)
    if isinstance(settings, PreciseSettings):
        if settings.voice_model is None and bank is not None:
            settings = replace(settings, voice_model=bank.voice_model)
        voice_model = load_voice_model(settings.voice_model)
        settings = replace(settings, voice_model=voice_model)
        if bank is not None:
            bank.use(voice_model)
    if bank is not None:
        bank.check_model(fingerprint(model))
    return settings, model, bank
