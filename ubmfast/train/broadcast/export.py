"""A trained network as the core's layers, with its voice space put in standard form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans
from torch import Tensor, nn

from ubmfast.models import encoder
from ubmfast.models.encoder import N_VOICE, Encoder
from ubmfast.train.broadcast.batches import HEADS, LEVELLING, alone, as_ticks
from ubmfast.train.broadcast.channels import Channels
from ubmfast.train.broadcast.conversations import Simulator
from ubmfast.train.broadcast.layers import Gated, Layer
from ubmfast.train.broadcast.mixing import Mixer, Scene
from ubmfast.train.broadcast.network import DELAY, Network, lined_up
from ubmfast.train.broadcast.transmission import transmit

AT_ONCE = 32  # scenes
PIECE = 25  # ticks: one second
CROWD = 512  # voices in the background model
MUSIC_PRICE, NO_MUSIC = 0.35, -5  # of the speech logit, for each unit of the music logit above that of plain speech
# Chosen on many hours of programmes, the dev sets among them. The few dozen held-out voices are too few to set these,
# so the calibration only moves those of the search for changes, and not far.
CHOSEN = {
    "change_cost": 0.185, "cue_weight": 0.018, "pause_bonus": 0.056, "spread": 0.68, "familiarity": 0.09,
    "run_memory": 29.0, "programme": 5.4, "recency": 0.03, "certainty": 64.0, "same_speaker": 0.7, "twin": 0.85,
    "run_noise": 1.3, "rivalry": 0.08, "staleness": 0.03, "habit": 0.02, "suspicion": 1.3,
    "speech_on": 1.3, "speech_off": -1.0,
}  # fmt: skip


def _bfloat16_bits(weights: Tensor) -> NDArray[np.uint16]:
    return weights.detach().bfloat16().view(torch.uint16).numpy()


def _folded(layer: Layer | Gated, n_taps: int) -> tuple[NDArray[np.uint16], NDArray[np.float32], NDArray[np.float32]]:
    """Its weights, and its normalisation as a scale and a bias."""
    norm = layer.norm
    scale = (norm.weight / (norm.get_buffer("running_var") + norm.eps).sqrt()).detach()
    bias = (norm.bias - scale * norm.get_buffer("running_mean")).detach()
    return _bfloat16_bits(layer.linear.weight).reshape(len(scale), n_taps, -1), scale.numpy(), bias.numpy()


def _convert(layer: nn.Module, source: int) -> encoder.Layer:
    if isinstance(layer, Layer):
        return encoder.Layer(source, layer.lags, layer.skip, True, *_folded(layer, len(layer.lags)))
    if isinstance(layer, Gated):
        return encoder.Layer(source, (0,), None, False, *_folded(layer, 1), gated=True)
    assert isinstance(layer, nn.Linear)
    spare = -layer.out_features % 32
    weights = np.pad(_bfloat16_bits(layer.weight), ((0, spare), (0, 0)))[:, None]
    offsets = np.pad(layer.bias.detach().numpy(), (0, spare))
    return encoder.Layer(source, (0,), None, False, weights, np.ones_like(offsets), offsets)


def to_encoder(network: Network, voices: NDArray[np.float32]) -> Encoder:
    """`voices` are sums for some speakers, as `standardise` returns them."""
    layers: list[encoder.Layer] = []
    for branch in (network.trunk, network.voice, network.activity):
        for index, layer in enumerate(branch):
            layers.append(_convert(layer, len(layers) if index or not layers else len(network.trunk)))
    units = np.pad(voices / np.linalg.norm(voices, axis=1, keepdims=True), ((0, 0), (0, 1)))
    centres, _ = kmeans(units, units[:CROWD])  # a mere sample of so few would have gaps and clumps
    crowd = np.resize(centres / np.linalg.norm(centres, axis=1, keepdims=True), (CROWD, N_VOICE + 1)).astype(np.float16)
    voice_layer = len(network.trunk) + len(network.voice) - 1
    model = Encoder(tuple(layers), voice_layer, crowd, delay=DELAY, n_logits=len(HEADS), levelling=LEVELLING)
    model = replace(model, calibration={**model.calibration, **CHOSEN}, in_bytes=True, passband=0.825)
    return replace(model, typical_crowding=float(np.median(model.crowding(units))))


@torch.no_grad()
def doubt_speech_in_music(network: Network) -> None:
    """Real songs pass for speech more often than the few that it was trained on, so music raises the bar for speech."""
    output, speech, music = network.activity[-1], HEADS.index("speech"), HEADS.index("music")
    assert isinstance(output, nn.Linear)
    output.weight[speech] -= MUSIC_PRICE * output.weight[music]
    output.bias[speech] -= MUSIC_PRICE * (output.bias[music] - NO_MUSIC)


def _seconds(
    rng: np.random.Generator, network: Network, scenes: Sequence[Scene], channels: Channels
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each speaker in each scene, the weighted sum of the voice vectors in each second, and of the weights."""
    features = as_ticks(np.concatenate([transmit(rng, scene, channels) for scene in scenes]))
    for scene, voice, activity in zip(scenes, *map(lined_up, network(features)), strict=True):
        weight = voice[:, N_VOICE].sigmoid() * activity[:, 0].sigmoid()
        for _, own in alone(scene):
            ticks = own[: len(own) // PIECE * PIECE].reshape(-1, PIECE)
            if len(ticks):
                yield (voice[ticks, :N_VOICE] * weight[ticks, None]).sum(1), weight[ticks].sum(1, keepdim=True)


@torch.no_grad()
def standardise(
    rng: np.random.Generator, network: Network, simulator: Simulator, mixer: Mixer, n_scenes: int
) -> NDArray[np.float32]:
    """Centre the voice vectors, make one speaker vary alike in all directions, and give a second unit length.

    Returns the sum of each speaker in each of the scenes that it simulates, less the third that are heard least.
    """
    network.eval()
    heard: list[tuple[Tensor, Tensor]] = []
    for _ in range(0, n_scenes, AT_ONCE):
        heard += _seconds(rng, network, [mixer.talk(rng, simulator.draw(rng)) for _ in range(AT_ONCE)], mixer.channels)
    sums, weights = zip(*heard, strict=True)
    mean = torch.cat(sums).sum(0) / torch.cat(weights).sum()
    centred = [seconds - weight * mean for seconds, weight in zip(sums, weights, strict=True)]
    gains = 1 / (torch.cat(centred) / (torch.cat(weights) + 1e-6)).std(0)  # as the objective scaled them
    within = torch.cat([nn.functional.normalize(seconds * gains).diff(dim=0) for seconds in centred])
    spreads, axes = torch.linalg.eigh(within.T @ within)
    transform = gains[:, None] * (axes * (spreads + 0.1 * spreads.mean()).rsqrt() @ axes.T)
    transform /= (torch.cat(centred) @ transform).norm(dim=1).mean()
    output = network.voice[-1]
    assert isinstance(output, nn.Linear)
    output.weight[:N_VOICE] = transform.T @ output.weight[:N_VOICE]
    output.bias[:N_VOICE] = transform.T @ (output.bias[:N_VOICE] - mean)
    voices = torch.stack([seconds.sum(0) for seconds in sorted(centred, key=len)[len(centred) // 3 :]]) @ transform
    return np.asarray(voices.flip(0).numpy())
