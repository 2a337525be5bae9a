"""Diagonal mixtures on real speech. The blocked peers take one matrix product for each block, and work in place."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from contests import Contest, fastest
from numpy.testing import assert_allclose

import ubmfast
import ubmfast.interop.sklearn
from ubmfast.interop import kaldi
from ubmfast.train.ubm import train_ubm

BLOCKS = (128, 256, 512, 1024, 2048, 4096)
WORK = 1 << 23  # frames times components in one call
FLOOR = 1e-6  # of a variance


def features(speech, n_features):
    """The papers' 16 cepstra, or the usual 13 with their first and second differences."""
    if n_features == 16:
        return ubmfast.speech_frames(speech, 16000)
    cepstra = ubmfast.speech_frames(speech[: len(speech) // 2], 16000, kaldi.front_end())
    deltas = np.gradient(cepstra, axis=0)
    return np.hstack([cepstra, deltas, np.gradient(deltas, axis=0)])


def _matrix(ubm):
    """log(weight * density) = matrix @ (1, x, x^2)"""
    constants = np.log(ubm.weights) - (np.log(2 * np.pi * ubm.variances) + ubm.means**2 / ubm.variances).sum(1) / 2
    return np.float32(np.column_stack([constants, ubm.means / ubm.variances, -0.5 / ubm.variances]))


def _blocked(xp, frames, matrix, accumulate, block):
    """Log-likelihoods, or statistics. `xp` is numpy or torch, which share all these calls."""
    n, frames, matrix = frames.shape[1], xp.asarray(frames), xp.asarray(matrix)
    scores, statistics = xp.empty(len(frames), dtype=xp.float32), xp.zeros(matrix.shape, dtype=xp.float64)
    powers, ones = xp.ones((1 + 2 * n, block), dtype=xp.float32), xp.ones(len(matrix), dtype=xp.float32)
    joint = xp.empty((len(matrix), block), dtype=xp.float32)
    floor = xp.full((block,), -40.0, dtype=xp.float32)
    for start in range(0, len(frames), block):
        powers[1 : 1 + n] = frames[start : start + block].T
        xp.square(powers[1 : 1 + n], out=powers[1 + n :])
        peaks = xp.amax(xp.matmul(matrix, powers, out=joint), 0)
        joint -= peaks
        if accumulate or xp is torch:  # denormals would cost far more than this pass
            xp.maximum(joint, floor, out=joint)
        totals = ones @ xp.exp(joint, out=joint)
        if accumulate:
            statistics += joint @ (powers / totals).T
        xp.add(peaks, xp.log(totals), out=scores[start : start + block])
    return np.asarray(statistics if accumulate else scores)


def _m_step(statistics):
    counts, (sums, squares) = statistics[:, :1] + 1e-9, np.split(statistics[:, 1:], 2, axis=1)
    return ubmfast.Mixture(
        counts[:, 0] / counts.sum(), sums / counts, np.maximum(squares / counts - (sums / counts) ** 2, FLOOR)
    )


def _iteration(xp, frames, ubm, block):
    return _m_step(_blocked(xp, frames, _matrix(ubm), True, block))


def _estimator(ubm, build=None):
    """One build's adapter, or scikit-learn's own."""
    model = (build or ubmfast).interop.sklearn.GaussianMixture.from_mixture(ubm)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        setattr(model, name, np.float32(getattr(model, name)))
    return model if build else model.to_sklearn()


def _sklearn_scores(model, frames, block):
    return np.concatenate(
        [model.score_samples(frames[start : start + block]) for start in range(0, len(frames), block)]
    )


def _sklearn_statistics(model, frames, block):
    pieces = (frames[start : start + block] for start in range(0, len(frames), block))
    return sum(model.predict_proba(x).T @ np.column_stack([np.ones_like(x[:, 0]), x, x * x]) for x in pieces)


def _sklearn_iteration(ubm, frames):
    """Its own two steps, without the checks and the closing E step that `fit` adds."""
    model = _estimator(ubm)
    model._m_step(frames, model._e_step(frames)[1])
    return ubmfast.Mixture(model.weights_, model.means_, model.covariances_)


def _our_iteration(build, ubm, frames):
    return build.models.estimation.maximise(
        ubm, build.Mixture(ubm.weights, ubm.means, ubm.variances).statistics(frames), FLOOR
    )


def _check_statistics(_, ours, theirs):
    ours = np.column_stack([ours.counts, ours.sums, ours.squares])
    assert_allclose(ours, theirs, rtol=0.01, atol=1e-4 * np.abs(ours).max())


def _check_models(_, ours, theirs):
    assert_allclose(ours.weights, theirs.weights, atol=1e-4)
    assert ours.weights @ np.abs((ours.means - theirs.means) / np.sqrt(ours.variances)).max(1) < 0.01


def _contests(frames, ubm) -> Iterator[Contest]:
    (n_components, n_features), matrix, model = ubm.means.shape, _matrix(ubm), _estimator(ubm)
    size = f"{n_components:,} x {n_features}"
    work = {"amount": len(frames) / 1e6, "unit": " M frames/s"}
    terms = 2 * len(frames) * n_components * n_features

    def own(build):
        return build.Mixture(ubm.weights, ubm.means, ubm.variances)

    def blocked(function, *args):
        return {f"blocked {xp.__name__}": fastest(partial(function, xp, frames, *args), BLOCKS) for xp in (np, torch)}

    yield Contest(
        f"GMM log-likelihood, {size}",
        lambda build: partial(own(build).log_likelihood, frames),
        blocked(_blocked, matrix, False)
        | {"scikit-learn": fastest(partial(_sklearn_scores, model, frames), BLOCKS[2:])},
        lambda _, ours, theirs: assert_allclose(ours, theirs, rtol=1e-3, atol=0.05),
        0,
        multiply_adds=terms,
        **work,
    )
    yield Contest(
        f"Sufficient statistics, {size}",
        lambda build: partial(own(build).statistics, frames),
        blocked(_blocked, matrix, True)
        | {"scikit-learn": fastest(partial(_sklearn_statistics, model, frames), BLOCKS[2:])},
        _check_statistics,
        0,
        multiply_adds=2 * terms,
        **work,
    )
    yield Contest(
        f"An EM iteration, {size}",
        lambda build: partial(_our_iteration, build, ubm, frames),
        blocked(_iteration, ubm) | {"scikit-learn": partial(_sklearn_iteration, ubm, frames)},
        _check_models,
        0,
        multiply_adds=2 * terms,
        **work,
    )


def mixtures(speech) -> Iterator[Contest]:
    for n_features, n_components in product((16, 39), (64, 256, 1024)):
        frames = features(speech, n_features)
        # The model is trained on other frames than it scores.
        yield from _contests(
            frames[: WORK // n_components].copy(), train_ubm(frames[-80_000:], n_components, iterations=8)
        )


def _check_rows(_, ours, theirs):
    assert np.isclose(ours, theirs, 1e-3, 1e-3).mean() > 0.9999  # a near tie may fall either way


def _fit(ubm, build, frames):
    model = _estimator(ubm, build).set_params(warm_start=True, max_iter=3, tol=0)
    with warnings.catch_warnings(action="ignore"):
        return ubmfast.Mixture(model.fit(frames).weights_, model.means_, model.covariances_)


def estimator(speech) -> Iterator[Contest]:
    """The scikit-learn adapter against scikit-learn, through the same public calls, in float32."""
    frames = features(speech, 16)
    for n_components in (64, 256):
        ubm, rows = train_ubm(frames[-80_000:], n_components, iterations=8), frames[:200_000]
        work = {"amount": len(rows) / 1e6, "unit": " M frames/s"}
        for method in ("score_samples", "predict_proba", "predict"):
            yield Contest(
                f"`GaussianMixture.{method}`, {n_components} x 16",
                lambda build, m=method, u=ubm, x=rows: partial(getattr(_estimator(u, build), m), x),
                {"scikit-learn": partial(getattr(_estimator(ubm), method), rows)},
                _check_rows,
                2,
                **work,
            )
        yield Contest(
            f"`GaussianMixture.fit`, 3 iterations, {n_components} x 16",
            lambda build, u=ubm, x=rows: partial(_fit, u, build, x),
            {"scikit-learn": partial(_fit, ubm, None, rows)},
            _check_models,
            2,
            **work,
        )
