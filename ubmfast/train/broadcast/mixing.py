"""What goes on air: a conversation among its backgrounds, or a song, music, noise or tone alone."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ubmfast.train.broadcast.backgrounds import Backgrounds, Clip
from ubmfast.train.broadcast.bands import FAINTEST, FRAMES, N_BANDS, Bands, add, fade, loudness, pick, power_ratio
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.conversations import Conversation, Part
from ubmfast.train.broadcast.perturbation import vary_delivery

Gains = float | NDArray[np.float32]  # of power: one for the whole clip, or one for each frame


@dataclass
class Scene:
    """8 s of sound, and what is in each frame. Its loudest speaker has a loudness near 1."""

    bands: Bands
    active: NDArray[np.bool_] = field(default_factory=lambda: np.zeros((0, FRAMES), bool))  # (n_speakers, FRAMES)
    identities: list[int] = field(default_factory=list)  # empty if the speaker is not a known one
    changes: list[int] = field(default_factory=list)
    music: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(FRAMES, bool))
    tone: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(FRAMES, bool))
    faintest: float = 1  # about the loudness of its faintest speaker
    plain: bool = False  # whether it is spared the damage that real programmes seldom have


class Mixer:
    """Draws new levels, microphones and backgrounds each time."""

    def __init__(self, channels: Channels, backgrounds: Backgrounds) -> None:
        self.channels, self.backgrounds = channels, backgrounds

    def talk(self, rng: np.random.Generator, conversation: Conversation, plain: bool = False) -> Scene:
        parts = conversation.parts
        levels = rng.normal(0, 3.5, len(parts))
        if len(parts) > 1 and rng.random() < 0.15:  # a guest whose microphone is not up
            levels[rng.integers(len(parts))] -= rng.uniform(10, 42)
        levels -= levels.max()
        # Most speakers were recorded on one microphone each. Equalising it away leaves only the voice to go by.
        flatten = rng.uniform(0.5, 1) if conversation.together and rng.random() < 0.5 else 0
        tracks = [
            self._pick_up(rng, part, conversation.together, flatten, power_ratio(level))
            for part, level in zip(parts, levels, strict=True)
        ]
        bands = tracks[0]
        for track in tracks[1:]:
            bands = add(rng, bands, track)
        active = np.stack([part.active for part in parts])
        active &= levels[:, None] > np.where(active, levels[:, None], -np.inf).max(0) - 18  # the rest is drowned
        bands = bands if plain else vary_delivery(rng, bands)
        scene = Scene(bands, active, [part.identity for part in parts], conversation.changes, plain=plain)
        scene.faintest = power_ratio(min(0, levels.min() + 5))
        self._surround(rng, scene, chance=0.2 if plain else 0.5)
        return scene

    def interlude(self, rng: np.random.Generator) -> Scene:
        """A scene with no known speaker."""
        sounds, kind = self.backgrounds, rng.random()
        scene = Scene(np.full((FRAMES, N_BANDS), FAINTEST))
        if kind < 0.1:
            scene.active = self._play(rng, scene, pick(rng, sounds.talkers), 1)[None]
            self._surround(rng, scene, chance=0.8)
            return scene
        if kind < 0.72:
            self._song(rng, scene, 1)
        elif kind < 0.82:
            scene.music = self._play(rng, scene, pick(rng, sounds.instrumentals), 1)
        elif kind < 0.87:
            scene.tone = self._play(rng, scene, pick(rng, sounds.tones), 1)
        else:
            self._play(rng, scene, pick(rng, sounds.noises if kind < 0.97 else sounds.ambience), 1)
        if rng.random() < 0.5:
            self._play(rng, scene, pick(rng, sounds.ambience), power_ratio(-rng.uniform(12, 55)))
        return scene

    def _pick_up(self, rng: np.random.Generator, part: Part, together: bool, flatten: float, level: float) -> Bands:
        """A speaker through a microphone. Some walk away from it, or change lines, while they speak."""
        channels = self.channels
        response = np.exp(-flatten * part.colour)
        if not together or rng.random() < (0.25 if flatten else 0.6):
            response *= pick(rng, channels.microphones)
        if not together and rng.random() < 0.15:
            response *= pick(rng, channels.narrow)
        bands = part.near * response
        gain = np.float32(level / (loudness(bands)[part.active].mean() + FAINTEST))
        if rng.random() < (0.05 if part.far is None else 0.7):
            response *= pick(rng, channels.narrow if rng.random() < 0.1 else channels.microphones)
            moved = (part.near if part.far is None else part.far) * (response * power_ratio(-rng.uniform(0, 12)))
            share = fade(rng, 150)[:, None]
            bands = bands * (1 - share) + moved * share
        return np.asarray(bands * gain)

    def _play(self, rng: np.random.Generator, scene: Scene, clip: Clip, gains: Gains) -> NDArray[np.bool_]:
        """Add a clip, looped from a random place at a random pace. Returns the frames in which it is heard."""
        pace = 2 ** rng.uniform(-0.3, 0.4) if rng.random() < 0.5 else 1
        frames = (np.arange(FRAMES) * pace + rng.integers(FRAMES)).astype(int) % FRAMES
        bands = clip.bands[frames]
        bands *= pick(rng, self.channels.microphones)
        bands *= np.reshape(gains / (loudness(bands).mean() + FAINTEST), (-1, 1)).astype(np.float32)
        scene.bands = add(rng, scene.bands, bands)
        return np.asarray(clip.heard[frames] & (gains > 1e-3 * np.max(gains)))

    def _song(self, rng: np.random.Generator, scene: Scene, gains: Gains) -> None:
        """A recorded song, or a synthetic singer or rapper with a band."""
        sounds, kind = self.backgrounds, rng.random()
        if kind < 0.55:
            lead, band, balance = sounds.songs, sounds.instrumentals if rng.random() < 0.25 else [], rng.uniform(3, 15)
        elif kind < 0.83:
            lead, band, balance = (
                sounds.singers,
                sounds.instrumentals if rng.random() < 0.88 else [],
                rng.uniform(-4, 12),
            )
        else:
            lead, band, balance = sounds.rappers, pick(rng, [sounds.beats, sounds.instrumentals]), rng.uniform(-5, 4)
        scene.music |= self._play(rng, scene, pick(rng, lead), gains * min(1, power_ratio(balance)))
        if band:
            scene.music |= self._play(rng, scene, pick(rng, band), gains * min(1, power_ratio(-balance)))

    def _surround(self, rng: np.random.Generator, scene: Scene, chance: float) -> None:
        """Add ambience and clicks, and by `chance` something louder."""
        sounds, level = self.backgrounds, scene.faintest
        if rng.random() < 0.85:
            self._play(rng, scene, pick(rng, sounds.ambience), level * power_ratio(-rng.uniform(10, 48)))
        if rng.random() < 0.08:
            self._play(rng, scene, pick(rng, sounds.clicks), power_ratio(rng.uniform(-20, 12)))
        if rng.random() >= chance:
            return
        kind = rng.random()
        under = rng.uniform(-1, 20) if kind < 0.42 else rng.uniform(7, 24) if kind < 0.57 else rng.uniform(2, 24)
        gains = np.full(FRAMES, level * power_ratio(-under), np.float32)
        if rng.random() < 0.4:  # it swells in each long pause, and may be off under the speech
            clear = ~ndimage.maximum_filter1d(scene.active.any(0), 21)
            gains = np.where(clear, np.float32(level * power_ratio(rng.uniform(-12, 4))), gains * (rng.random() < 0.6))
            gains = np.convolve(gains, np.full(3, 1 / 3, np.float32), "same")
        if rng.random() < 0.45:  # it starts or stops in mid-turn
            gains *= fade(rng, 10)
        if kind < 0.42:
            self._play(rng, scene, pick(rng, sounds.noises), gains)
        elif kind < 0.57:
            self._song(rng, scene, gains)
        elif kind < 0.98:
            scene.music |= self._play(rng, scene, pick(rng, sounds.instrumentals), gains)
        else:
            scene.tone |= self._play(rng, scene, pick(rng, sounds.tones), gains)
