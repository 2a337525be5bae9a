"""The core's encoder against float64 formulas. test_broadcast_training.py checks it against torch."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import ubmfast
from ubmfast.models.encoder import Encoder, Layer, Levelling
from ubmfast.native import core


def random_layer(rng, source, n_in, n_out, lags, skip=None, relu=True, gated=False):
    weights = np.float32(rng.normal(0, (n_in * len(lags)) ** -0.5, (n_out, len(lags), n_in)))
    bits = (weights.view(np.uint32) >> 16).astype(np.uint16)
    return Layer(source, lags, skip, relu, bits, *np.float32(rng.normal([[1], [0]], 0.2, (2, n_out))), gated)


def delayed(rows, lag):
    return np.pad(rows, ((lag, 0), (0, 0)))[: len(rows)]


def ticks_of_rest(encoder):
    """A stream starts after this much silence: the network's reach, and more for each layer with a memory."""
    widths, reach = [160], 0
    for layer in encoder.layers:
        n_out, _, n_in = layer.weights.shape
        n_rows = widths[layer.source] // n_in
        widths.append(n_rows * n_out // (1 + layer.gated))
        reach += -(-max(layer.lags) // n_rows) + 128 * layer.gated
    return -(-reach // 8) * 8


def plain_forward(encoder, log_mel):
    rule, rest = encoder.levelling, ticks_of_rest(encoder)
    level, frames, peaks = rule.floor, [np.full(80, -2.0)] * 2 * rest, [-99] * rule.hold
    for frame in np.float64(log_mel):
        peaks.append(frame.max())
        if frame.max() > rule.floor - rule.span:
            level = max(level - rule.fall, min(peaks[-rule.hold :]), rule.floor)
        frames.append(np.clip(frame - level, -rule.span, rule.headroom) * 4 / rule.span + 2)
    buffers = [np.reshape(frames, (-1, 2, 80)).transpose(0, 2, 1)]
    for layer in encoder.layers:
        weights = np.float64((layer.weights.astype(np.uint32) << 16).view(np.float32))
        rows = buffers[layer.source].reshape(-1, weights.shape[2])
        out = (
            sum(delayed(rows, lag) @ weights[:, tap].T for tap, lag in enumerate(layer.lags)) * layer.scale + layer.bias
        )
        out = np.maximum(out, 0) if layer.relu else out
        if layer.gated:
            gates, out = np.split(out, 2, 1)
            for t in range(len(out)):
                before = out[t - 1] if t else 0
                out[t] = before + (out[t] - before) * expit(gates[t])
        buffers.append(out if layer.skip is None else out + delayed(rows, layer.skip))
    start = rest + encoder.delay
    return buffers[encoder.voice_layer + 1][start:], buffers[-1][start:, : encoder.n_logits]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("in_bytes", [False, True])
def test_any_network_matches_the_formulas(bulletin, seed, in_bytes):
    rng = np.random.default_rng(seed)
    n_in, width = int(rng.choice([5, 8, 32, 160])), 32 * int(rng.integers(1, 4))
    lags = tuple(int(lag) for lag in rng.choice(12, 1 + seed, replace=False))
    layers = (
        random_layer(rng, 0, n_in, 32, lags),
        random_layer(rng, 1, 160 // n_in * 32, width, (0,)),
        random_layer(rng, 2, width, width, lags, skip=lags[0]),
        random_layer(rng, 3, width, 64, (3,), relu=False),
        random_layer(rng, 2, width, 96, (9, 0), relu=False, gated=True),
        random_layer(rng, 5, 48, 32, (0, 2, 2), relu=False),
    )
    levelling = Levelling(hold=1 + seed, fall=0.05, floor=-14, span=14, headroom=2 * seed)
    check(Encoder(layers, 3, np.eye(64), delay=3 * seed, n_logits=5, levelling=levelling, in_bytes=in_bytes), bulletin)


@pytest.mark.parametrize("in_bytes", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sums_do_not_overflow(in_bytes, sign):
    """Every input and every weight of the last layer is at its largest."""
    ones = np.ones(1024, np.float32)
    first = Layer(0, (0,), None, True, np.zeros((1024, 1, 160), np.uint16), ones, 3 * ones)
    weights = np.full((64, 8, 1024), 0x3F80 if sign > 0 else 0xBF80, np.uint16)
    last = Layer(1, tuple(range(8)), None, False, weights, ones[:64] / 8192, 0 * ones[:64])
    voices, _ = Encoder((first, last), 1, np.eye(64), in_bytes=in_bytes).encode(np.zeros(16000))
    assert_allclose(voices, 3 * sign, rtol=0.01)


def test_the_shipped_network_matches_the_formulas(bulletin):
    check(ubmfast.shipped_model("encoder"), bulletin)


def check(encoder, bulletin):
    samples = np.concatenate([bulletin[:50_000], np.zeros(14_192, np.float32), bulletin[50_000:82_000] / 30])
    expected = plain_forward(encoder, ubmfast.log_mel(samples, 16000, encoder.front_end))
    for found, wanted in zip(encoder.encode(samples), expected, strict=True):
        assert len(found) == 150
        tolerance = (5e-2 if encoder.in_bytes else 5e-3) * np.abs(wanted).max()
        assert_allclose(found[: len(wanted)], wanted, atol=tolerance)


@pytest.mark.parametrize("in_bytes", [False, True])
def test_the_batch_size_never_changes_an_output(bulletin, in_bytes):
    encoder = replace(ubmfast.shipped_model("encoder"), in_bytes=in_bytes)
    frames = ubmfast.log_mel(bulletin, 16000, encoder.front_end)[:320]
    assert_array_equal(*(core.Encoder(encoder._description.compiled, batch).encode(frames)[0] for batch in (4, 8)))


@pytest.mark.parametrize(
    "fault", [{"source": 1}, {"n_in": 7}, {"n_out": 48}, {"lags": (-1,)}, {"lags": tuple(range(9))}, {"skip": 0}]
)
def test_shapes_that_the_core_could_not_run_are_refused(rng, fault):
    with pytest.raises(ValueError, match=r"not valid|must be from"):
        Encoder((random_layer(rng, **{"source": 0, "n_in": 160, "n_out": 64, "lags": (0,), **fault}),), 0, np.eye(64))


def test_crowding_is_a_soft_maximum_of_the_cosines_with_the_crowd(rng):
    encoder, vectors = ubmfast.shipped_model("encoder"), rng.normal(size=(20, 64))
    vectors[0] = 7 * encoder.crowd[100]
    cosines = vectors @ np.float64(encoder.crowd).T / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = 0.7 * np.log(np.exp(10 * cosines).mean(1)) / 10 - encoder.typical_crowding
    assert_allclose(encoder.crowding(vectors), expected, atol=1e-5)
