"""Small ONNX files with the interfaces of the large public models."""

import numpy as np
import pytest

from ubmfast.voices.calibration import Calibration, write_calibration
from ubmfast.voices.voice_model import load_voice_model

SPEAKER_3D = {"framework": "3d-speaker", "sample_rate": "16000", "feature_normalize_type": "global-mean"}
WESPEAKER = {"framework": "wespeaker", "sample_rate": "16000", "normalize_samples": "0"}


def write_graph(path, text, metadata=None, **arrays):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in arrays.items())
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def mixing(width, seed=0):
    weights = np.random.default_rng(seed).normal(size=(80, width))
    return (weights - weights.mean(0)).astype(np.float32)


def write_voice_model(path, metadata=SPEAKER_3D, width=32, seed=0):
    """Its vector mixes how much each band varies, which says a little about a voice."""
    text = """spread (float[N, T, 80] x) => (float[N, W] y) {
        sizes = Abs(x)
        means = ReduceMean <axes = [1], keepdims = 0> (sizes)
        y = MatMul(means, weights)
    }"""
    return write_graph(path, text, metadata, weights=mixing(width, seed))


def calibrated_voice_model(path, **options):
    model = load_voice_model(write_voice_model(path, **options))
    write_calibration(path, model.fingerprint, Calibration(1.0, 0.3, 0.15))
    return model
