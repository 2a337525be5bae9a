"""What the encoder learns: who speaks in a short span, and what else is in each tick."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import batch_norm, binary_cross_entropy_with_logits, cross_entropy, normalize

from ubmfast.models.encoder import N_VOICE
from ubmfast.train.broadcast.batches import HEADS, UNKNOWN, Batch
from ubmfast.train.broadcast.network import lined_up

WEIGHTS = {"speech": 7, "change": 10, "overlap": 2, "music": 3, "tone": 2}
FINISH = 0.8  # the share of a run after which spans are longer, scenes plainer and the margin wider
RIVALS = 4096  # identities that a span is told apart from, drawn anew for each batch


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(1, values.numel())


def _whitened(centres: Tensor) -> Tensor:
    """Spread evenly over the sphere, so that fine differences count for as much as coarse ones, such as pitch."""
    spreads, axes = torch.linalg.eigh(centres.T @ centres)
    return normalize(centres @ (axes * (spreads + 0.03 * spreads.mean()).rsqrt() @ axes.T))


class Objective(nn.Module):
    """The weighted losses. `descriptions` are a teacher's vectors for the identities, if there is one."""

    centres: Tensor
    targets: Tensor

    def __init__(self, n_identities: int, descriptions: NDArray[np.float32] | None) -> None:
        super().__init__()
        self.taught = descriptions is not None
        targets = torch.randn(n_identities, N_VOICE)
        if descriptions is not None:  # its main axes, half whitened
            axes, spreads, _ = np.linalg.svd(descriptions - descriptions.mean(0), full_matrices=False)
            kept = torch.from_numpy(axes * np.sqrt(spreads))[:, :N_VOICE]
            targets = nn.functional.pad(kept, (0, N_VOICE - kept.shape[1]))
        self.register_buffer("targets", normalize(targets))
        self.register_buffer("centres", 0.8 * normalize(targets))
        self.to_teacher = nn.Parameter(torch.eye(N_VOICE))

    def forward(self, voice: Tensor, activity: Tensor, batch: Batch, progress: float) -> dict[str, Tensor]:
        voice = lined_up(voice)
        weights, used = batch.spans * voice[:, None, :, N_VOICE].sigmoid(), batch.identities != UNKNOWN
        means = (weights @ voice[..., :N_VOICE])[used] / (weights.sum(2, keepdim=True)[used] + 1e-6)
        # Left to itself, the network would crowd every voice into few of its dimensions.
        vectors = normalize(batch_norm(means, None, None, training=True))
        identities, lengths = batch.identities[used], batch.spans.sum(2)[used]
        errors = binary_cross_entropy_with_logits(lined_up(activity), batch.activity, reduction="none")
        errors = (errors * (batch.activity != UNKNOWN)).mean((0, 1))
        agreement = (normalize(vectors @ self.to_teacher) * self.targets[identities]).sum(1)
        margin = 0.3 if progress >= FINISH else 0.15 * min(1, progress / 0.15)
        losses = {
            "identity": self._identity(vectors, identities, lengths, margin),
            # The teacher speeds the start, but has limits of its own, so its say shrinks.
            "teacher": self.taught * (20 - 12 * progress) * _mean(1 - agreement),
            **{head: WEIGHTS[head] * error for head, error in zip(HEADS, errors, strict=True)},
        }
        self._follow(vectors.detach(), identities, rate=0.2 - 0.12 * progress)
        return losses

    def _identity(self, vectors: Tensor, identities: Tensor, lengths: Tensor, margin: float) -> Tensor:
        """Margin softmax over identities, which teaches a voice that survives any channel."""
        scale = (30 * (lengths / 50).clamp(max=1) ** 0.3)[:, None]  # short spans say less
        rivals = torch.cat([identities, torch.randperm(len(self.centres))[:RIVALS]])
        rivals, places = torch.unique(rivals, return_inverse=True)
        own = places[: len(identities)]
        logits = (vectors * scale @ _whitened(self.centres[rivals]).T).scatter_add_(1, own[:, None], -margin * scale)
        return _mean(cross_entropy(logits, own, reduction="none"))

    def _follow(self, vectors: Tensor, identities: Tensor, rate: float) -> None:
        """Centres are running means. Each is seen too seldom for gradient steps to keep up with the network."""
        seen, rows = torch.unique(identities, return_inverse=True)
        means = normalize(torch.zeros(len(seen), N_VOICE).index_add_(0, rows, vectors - vectors.mean(0)))
        self.centres[seen] = self.centres[seen].lerp(means, rate)
