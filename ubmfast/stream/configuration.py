"""Settings, a model and named speakers that suit each other."""

from dataclasses import replace

from ubmfast.models.encoder import Encoder
from ubmfast.models.files import Model, as_model, fingerprint, shipped_model
from ubmfast.models.mixture import Mixture
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.files import PathLike
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS, BroadcastSettings, Settings


def configure(
    preset: str | Settings | None,
    model: Model | PathLike | None,
    latency: float | None,
    speakers: Gallery | PathLike | None,
) -> tuple[Settings, Model, Gallery | None]:
    """A UBM with no preset named means `lite`."""
    model = None if model is None else as_model(model)
    if preset is None:
        preset = "lite" if isinstance(model, Mixture) else DEFAULT_PRESET
    settings = PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Settings):
        raise ValueError(f"no preset {preset!r}; choose from {', '.join(PRESETS)}")
    if not isinstance(settings, BroadcastSettings):
        if isinstance(model, Encoder):
            raise ValueError("`lite` and `paper` need a UBM; an encoder is for the broadcast preset")
        if latency is not None or speakers is not None:
            raise ValueError("only the broadcast preset takes a latency or named speakers")
        return settings, model or shipped_model("ubm"), None
    if isinstance(model, Mixture):
        raise ValueError("the broadcast preset needs an encoder; a UBM is for `lite` and `paper`")
    bank = speakers if isinstance(speakers, Gallery | None) else Gallery(speakers, model=model)
    model = model or (shipped_model("encoder") if bank is None else bank.model)
    if bank is not None:
        bank.check_model(fingerprint(model))
    return settings if latency is None else replace(settings, latency=latency), model, bank
