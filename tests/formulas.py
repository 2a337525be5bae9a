"""The papers' equations, written plainly in float64. The core is tested against these."""

import numpy as np
from scipy import fft, special


def power_spectra(samples, front_end):
    starts = range(0, len(samples) - front_end.frame_length + 1, front_end.hop_length)
    frames = np.array([samples[start : start + front_end.frame_length] for start in starts], np.float64)
    if front_end.remove_dc:
        frames -= frames.mean(1, keepdims=True)
    frames -= front_end.preemphasis * np.column_stack([frames[:, 0], frames[:, :-1]])
    return np.abs(fft.rfft(frames * front_end.window_weights(), front_end.fft_size)) ** 2


def features(samples, front_end):
    def mel(hertz):
        return 2595 * np.log10(1 + hertz / 700)

    edges = np.linspace(mel(front_end.low_hz), mel(front_end.high_hz), front_end.n_mels + 2)
    bins = mel(fft.rfftfreq(front_end.fft_size, 1 / front_end.sample_rate))
    filters = np.array([np.interp(bins, edges[i : i + 3], (0, 1, 0)) for i in range(front_end.n_mels)])
    log_mel = np.log(np.maximum(power_spectra(samples, front_end) @ filters.T, front_end.floor))
    if not front_end.n_mfcc:
        return log_mel
    return fft.dct(log_mel, norm="ortho")[:, front_end.first_mfcc :][:, : front_end.n_mfcc]


def joint(frames, weights, means, variances):
    """log(w_s p_s(x)), eq. 2."""
    squares = (np.asarray(frames, np.float64)[:, None] - means) ** 2 / variances
    return np.log(weights) - 0.5 * (squares + np.log(2 * np.pi * variances)).sum(2)


def log_likelihood(frames, weights, means, variances):
    return special.logsumexp(joint(frames, weights, means, variances), 1)


def posteriors(frames, weights, means, variances):
    return special.softmax(joint(frames, weights, means, variances), 1)


def divergence(former, latter, means=False):
    """Eq. 4 of the segmentation paper, with its inverses swapped."""
    a, b = (np.atleast_2d(np.cov(np.float64(window).T, bias=True)) for window in (former, latter))
    inverse_a, inverse_b = np.linalg.inv(a), np.linalg.inv(b)
    gap = np.float64(former).mean(0) - np.float64(latter).mean(0)
    return 0.5 * np.trace((a - b) @ (inverse_b - inverse_a)) + means * 0.5 * gap @ (inverse_a + inverse_b) @ gap


def map_adapt(frames, ubm, relevance, aligner=None):
    """Eq. 1-8 of the adaptation paper."""
    aligner = aligner or (ubm.weights, ubm.means, ubm.variances)
    shares = posteriors(frames, *aligner)
    counts = np.maximum(shares.sum(0), 1e-300)
    first, second = (shares.T @ np.float64(frames) ** power / counts[:, None] for power in (1, 2))
    alpha = counts / (counts + relevance)
    weights = alpha * counts / len(frames) + (1 - alpha) * ubm.weights
    alpha = alpha[:, None]
    means = alpha * first + (1 - alpha) * ubm.means
    variances = alpha * second + (1 - alpha) * (ubm.variances + ubm.means**2) - means**2
    return weights / weights.sum(), means, variances


class Isa:
    """Eq. 9-10 of the adaptation paper."""

    def __init__(self, ubm, relevance):
        self.ubm, self.relevance = ubm, relevance
        self.weights, self.means, self.n_frames = ubm.weights, ubm.means, 0

    def update(self, frames):
        if len(frames):
            weights, means, _ = map_adapt(frames, self.ubm, self.relevance)
            old, new = self.weights * self.n_frames, weights * len(frames)
            self.n_frames += len(frames)
            self.weights = (old + new) / self.n_frames
            self.means = (old[:, None] * self.means + new[:, None] * means) / (old + new)[:, None]
        return self


def paper_changes(frames, ubm, settings):
    """The segmentation paper, offline: the times of its potential changes, and of those confirmed."""
    step, length, history = 20, 120, settings.history
    scores = log_likelihood(frames, ubm.weights, ubm.means, ubm.variances)
    starts = range(0, len(frames) - length + 1, step)
    reliable = [start + np.sort(np.argsort(-scores[start : start + length])[: length // 3]) for start in starts]

    def recent_mean(values):
        return np.mean(values[-history:]) if len(values) else 0

    distances = [divergence(frames[a], frames[b]) for a, b in zip(reliable, reliable[6:], strict=False)]
    minima, potential = [], set()
    for i, distance in enumerate(distances[:-1]):
        left = i
        while left and distances[left - 1] <= distances[left]:
            left -= 1
        threshold = settings.alpha1 * recent_mean(distances[:i])  # eq. 6
        theta = settings.alpha2 * recent_mean(minima)  # eq. 7
        if distance - distances[left] > theta and distance > distances[i + 1] and distance > threshold:  # eq. 5
            potential.add(i + 6)
        minima.append(distances[left])

    speaker, learned_until = Isa(ubm, settings.relevance).update(frames[reliable[0]]), 6
    ratios, confirmed = [], []
    for window, rows in enumerate(reliable[:-1]):
        ratio = np.mean(log_likelihood(frames[rows], speaker.weights, speaker.means, ubm.variances) - scores[rows])
        if window in potential and ratio < settings.beta * recent_mean(ratios):
            confirmed.append(window)
            speaker, learned_until = Isa(ubm, settings.relevance).update(frames[rows]), window + 6
        elif window >= learned_until:
            ratios.append(ratio)
            speaker.update(frames[rows[rows < (window + 1) * step]])
    return [window / 2 for window in sorted(potential)], [window / 2 for window in confirmed]
