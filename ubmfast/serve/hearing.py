"""How one feed is heard: its segmenter, and the saved state from which that goes on after a restart."""

import logging
from pathlib import Path

from ubmfast.audio.names import shown
from ubmfast.serve.config import FeedConfig, blaming
from ubmfast.serve.record import Fields
from ubmfast.speakers.gallery import Gallery
from ubmfast.storage.archive import read_archive, write_archive
from ubmfast.storage.files import sole_writer
from ubmfast.stream.configuration import configure
from ubmfast.stream.feed import PAPERS_LATENCY, Feed, Saved
from ubmfast.stream.presets import DEFAULT_PRESET, PaperSettings
from ubmfast.stream.segmenter import Segmenter

log = logging.getLogger(__name__)


def states(data: Path) -> Path:
    return data / "states"


class Hearing:
    """Making one loads its models, so that a mistake shows before any running feed is touched."""

    def __init__(self, config: FeedConfig, bank: Gallery, data: Path) -> None:
        self.config, self.path = config, states(data) / f"{config.name}.state"
        with blaming(f"feeds.{config.name}" + ".model" * bool(config.model)):
            self._settings, model, _ = configure(config.preset, config.model, None, None)
        self._model = model if config.model else None  # or the bank's
        tracks_voices = not isinstance(self._settings, PaperSettings)
        self.bank = bank if tracks_voices else None
        self.preset = config.preset or (DEFAULT_PRESET if tracks_voices else "lite")
        self._latency = config.latency if tracks_voices else None  # [defaults] may give one to every feed
        with blaming(f"feeds.{config.name}" + ".model" * bool(config.model)):
            self.latency: float = getattr(self.new_segmenter(16000, 1).settings, "latency", PAPERS_LATENCY)

    def new_segmenter(self, sample_rate: int, channels: int) -> Segmenter:
        return Segmenter(
            sample_rate, channels, self._settings, model=self._model, latency=self._latency, speakers=self.bank
        )

    def _source(self) -> str:
        config = self.config
        return repr((shown(config.url), config.program, config.track, config.channel, config.rate, config.channels))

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
