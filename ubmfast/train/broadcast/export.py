"""A trained network as the core's layers, with its voice space put in standard form."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ubmfast.models import encoder
from ubmfast.models.encoder import DELAY, N_VOICE, Encoder
from ubmfast.train.broadcast.examples import Example
from ubmfast.train.broadcast.network import Layer, Network

PIECE = 25  # ticks: one second
CROWD = 512  # voices in the background model
WHITENING = 0.5  # 1 would make a speaker vary equally in all directions


def _bfloat16_bits(weights: Tensor) -> NDArray[np.uint16]:
    return weights.detach().bfloat16().view(torch.uint16).numpy()


def _convert(layer: nn.Module, source: int) -> encoder.Layer:
    if isinstance(layer, Layer):
        norm = layer.norm
        mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
        scale = (norm.weight / (variance + norm.eps).sqrt()).detach()
        bias = (norm.bias - scale * mean).detach()
        weights = _bfloat16_bits(layer.linear.weight).reshape(len(scale), len(layer.lags), layer.n_in)
        return encoder.Layer(source, layer.lags, layer.skip, True, weights, scale.numpy(), bias.numpy())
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
    crowd = np.resize(units[::2], (CROWD, N_VOICE + 1)).astype(np.float16)
    model = Encoder(tuple(layers), len(network.trunk) + len(network.voice) - 1, crowd)
    return replace(model, typical_crowding=float(np.median(model.crowding(units[1::2][:CROWD]))))


@torch.no_grad()
def standardise(network: Network, examples: Iterable[Example]) -> NDArray[np.float32]:
    """Centre the voice vectors, damp the directions in which one speaker varies, and give a second unit length.

    The preset's thresholds assume this form, so they carry over to a retrained model. Returns the sum of each
    speaker in each example, longest heard first.
    """
    sums, weights = [], []  # of each speaker's seconds
    for example in examples:
        voice, activity = (outputs[DELAY:] for outputs in network(torch.from_numpy(example.features)))
        weight = voice[:, N_VOICE].sigmoid() * activity[:, 0].sigmoid()
        for alone in example.alone[:, : len(voice)]:
            ticks = np.flatnonzero(alone)[: alone.sum() // PIECE * PIECE].reshape(-1, PIECE)
            if len(ticks):
                sums.append((voice[ticks, :N_VOICE] * weight[ticks, None]).sum(1))
                weights.append(weight[ticks].sum(1, keepdim=True))
    mean = torch.cat(sums).sum(0) / torch.cat(weights).sum()
    centred = [seconds - weight * mean for seconds, weight in zip(sums, weights, strict=True)]
    within = torch.cat([nn.functional.normalize(seconds).diff(dim=0) for seconds in sums])
    spreads, axes = torch.linalg.eigh(within.T @ within)
    transform = axes * (spreads + 0.1 * spreads.mean()) ** (-WHITENING / 2) @ axes.T
    transform /= (torch.cat(centred) @ transform).norm(dim=1).mean()
    output = network.voice[-1]
    assert isinstance(output, nn.Linear)
    output.weight[:N_VOICE] = transform @ output.weight[:N_VOICE]
    output.bias[:N_VOICE] = transform @ (output.bias[:N_VOICE] - mean)
    voices = torch.stack([seconds.sum(0) for seconds in sorted(centred, key=len, reverse=True)]) @ transform
    return np.asarray(voices.numpy())


def export(network: Network, examples: Iterable[Example]) -> Encoder:
    return to_encoder(network, standardise(network.eval(), examples))
