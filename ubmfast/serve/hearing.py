"""How one feed is heard: its segmenter, and the saved state from which that goes on after a restart."""

import logging
from pathlib import Path

from ubmfast.audio.names import without_credentials
from ubmfast.models.encoder import Encoder
from ubmfast.models.files import load_model
from ubmfast.models.mixture import Mixture
from ubmfast.serve.config import FeedConfig, blaming
from ubmfast.serve.record import Fields
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.archive import read_archive, write_archive
from ubmfast.storage.files import sole_writer
from ubmfast.stream.configuration import configure
from ubmfast.stream.feed import PAPERS_LATENCY, Feed, Saved
from ubmfast.stream.presets import DEFAULT_PRESET, PRESETS, PaperSettings
from ubmfast.stream.segmenter import Segmenter
from ubmfast.voices.voice_model import load_voice_model

log = logging.getLogger(__name__)


def states(data: Path) -> Path:
    return data / "states"


class Hearing:
    """Making one loads its models, so that a mistake shows before any running feed is touched."""

    def __init__(self, config: FeedConfig, bank: Gallery, data: Path) -> None:
        self.config, self.path = config, states(data) / f"{config.name}.state"
        key, preset = f"feeds.{config.name}", config.preset
        with blaming(f"{key}.model"):
            model = load_model(config.model) if config.model else None
        self.preset = preset or (
            "lite" if isinstance(model, Mixture) else "precise" if config.voice_model else DEFAULT_PRESET
        )
        self.bank = None if isinstance(PRESETS[self.preset], PaperSettings) else bank
        # [defaults] may give every feed a latency and a voice model, so a preset with no use for one passes it over.
        latency = None if self.bank is None else config.latency
        voice_model = config.voice_model if self.preset == "precise" else None
        with blaming(f"{key}.voice_model"):
            loaded = load_voice_model(voice_model) if self.preset == "precise" else None
        with blaming(f"{key}.model" if model else key):
            self._settings, self._model, _ = configure(self.preset, model, latency, self.bank, voice_model=loaded)
        with blaming(f"{key}.latency" if latency else key):
            self.new_segmenter(16000, 1)
        self.voice_model, self.latency = loaded, getattr(self._settings, "latency", PAPERS_LATENCY)
        self.tells_content = isinstance(self._model, Encoder) and self._model.n_logits >= 5

    def new_segmenter(self, sample_rate: int, channels: int) -> Segmenter:
        return Segmenter(sample_rate, channels, self._settings, model=self._model, speakers=self.bank)

    def _source(self) -> str:
        config = self.config
        address = without_credentials(config.url)
        return repr((address, config.program, config.track, config.channel, config.rate, config.channels))

    def resume(self, progress: Fields | None) -> Feed:
        """Without a state that fits, only the unnamed voices are lost: the clock and the labels still go on."""
        try:
            if self.path.exists():
                with read_archive(self.path, "stream state", "state") as (header, arrays):
                    if header.get("source") == self._source():
                        return Feed(self.new_segmenter, (header, arrays), progress)
        except (OSError, ValueError) as error:
            log.warning("%s; %s learns its unnamed voices afresh", error, self.config.name)
        return Feed(self.new_segmenter, None, progress)

    def save(self, saved: Saved) -> None:
        self.path.parent.mkdir(0o700, exist_ok=True)
        with sole_writer(self.path):
            write_archive(self.path, "state", saved[0] | {"source": self._source()}, saved[1], 0o600)
