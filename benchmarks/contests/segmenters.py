"""Whole presets. Methods this different cannot agree exactly, so each must find its share of the true changes."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import onnxruntime
import ruptures
from baseline import scipy_mfcc
from contests import Contest, fastest
from dataset import RATE, dev_set
from huggingface_hub import hf_hub_download

import ubmfast
from ubmfast import Turn

warnings.filterwarnings("ignore", "New behaviour", module="ruptures")

LEAST_F1 = 0.5
WINDOW = 10 * RATE  # of pyannote's model


def _turns(cuts):
    return [Turn(start, end, str(index)) for index, (start, end) in enumerate(pairwise([0, *cuts]))]


def _ruptures(samples, model, jump, penalty):
    """Two abutting windows of 3 s, as in the papers, on the fastest peer's MFCCs."""
    frames = scipy_mfcc(samples, ubmfast.FrontEnd())
    return _turns(np.array(ruptures.Window(240, model, jump=jump).fit_predict(frames, pen=penalty)) / 40)


def _pyannote(session, samples, batch):
    """Its windows do not overlap here, though its own pipeline runs ten times as many; nor are voices compared."""
    windows = np.pad(samples, (0, -len(samples) % WINDOW)).reshape(-1, 1, WINDOW)
    name, cuts = session.get_inputs()[0].name, []
    batches = [session.run(None, {name: windows[i : i + batch]})[0] for i in range(0, len(windows), batch)]
    for index, classes in enumerate(np.concatenate(batches).argmax(2)):
        alone = np.flatnonzero((classes >= 1) & (classes <= 3))  # the classes of one speaker
        cuts += list((index + alone[1:][np.diff(classes[alone]) != 0] / len(classes)) * WINDOW / RATE)
    return _turns([*cuts, len(samples) / RATE])


def encoder(speech) -> Iterator[Contest]:
    """It has no peer. Its 16-bit multiply-adds are set against the float peak, which they can pass."""
    model, seconds = ubmfast.shipped_model("encoder"), 120
    frames, widths, per_tick = ubmfast.log_mel(speech[: seconds * RATE], RATE, model.front_end), [160], 0
    for layer in model.layers:
        n_out, _, n_in = layer.weights.shape
        widths.append(widths[layer.source] // n_in * n_out // (1 + layer.gated))
        per_tick += widths[layer.source] // n_in * layer.weights.size

    def ours(build):
        return partial(
            build.native.core.Encoder(build.shipped_model("encoder")._description.compiled, 8).encode, frames
        )

    yield Contest("The encoder", ours, {}, None, 0, seconds, "x", per_tick * len(frames) / 2)


def segmenters(speech) -> Iterator[Contest]:
    programme = dev_set("studio")[0]
    samples = np.float32(programme.samples / 32768)

    def check(preset, name, ours, theirs):
        scores = [ubmfast.score(programme.turns, turns).f1 for turns in (ours.turns, theirs)]
        assert scores[1] > LEAST_F1
        assert scores[0] > LEAST_F1 or preset == "paper"  # which misses most changes; see docs/papers.md

    def contest(preset, peers, target, what="whole"):
        def ours(build):
            return partial(build.segment, samples, RATE, preset)

        return Contest(f"`{preset}`, {what}", ours, peers, partial(check, preset), target, len(samples) / RATE, "x")

    # Its Gaussian cost compares covariances, as the papers do.
    for preset in ("paper", "lite"):
        yield contest(preset, {"ruptures": partial(_ruptures, samples, "normal", 5, 900)}, 2, "ruptures' default step")
        yield contest(preset, {"ruptures": partial(_ruptures, samples, "normal", 20, 900)}, 2, "the same 0.5 s step")

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    model = hf_hub_download("onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    yield contest("broadcast", {"pyannote": fastest(partial(_pyannote, session, samples), (1, 4, 32))}, 15)
