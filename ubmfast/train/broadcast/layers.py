"""The encoder's two kinds of layer in torch, with gradients written out where autograd would be slow."""

from typing import Any

import torch
from torch import Tensor, nn


class _Convolution(torch.autograd.Function):
    """sum(rows[t - lag] @ weights[:, tap].T), with each product added in place so that no tap is copied."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weights: Tensor, lags: tuple[int, ...]) -> Tensor:
        taps = weights.to(rows.dtype).reshape(len(weights), len(lags), -1).transpose(0, 1).contiguous()
        context.save_for_backward(rows, taps)
        context.lags = lags
        total = rows.new_zeros(len(rows), len(weights))
        for lag, tap in zip(lags, taps, strict=True):
            total[lag:].addmm_(rows[: len(rows) - lag], tap.T)
        return total

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        rows, taps = context.saved_tensors
        by_row, by_tap = torch.zeros_like(rows), []
        for lag, tap in zip(context.lags, taps, strict=True):
            by_row[: len(rows) - lag].addmm_(slopes[lag:], tap)
            by_tap.append(slopes[lag:].T @ rows[: len(rows) - lag])
        return by_row, torch.cat(by_tap, 1).float(), None


class Layer(nn.Module):
    """A dense layer over earlier rows of its input, then ReLU, plus the row `skip` back.

    A tick is one row of `n_in` values, or several. With one, this is a convolution over time; with more, each row is
    a slice of the spectrum, and the same weights slide along frequency too.
    """

    def __init__(self, n_in: int, n_out: int, lags: tuple[int, ...] = (0,), skip: int | None = None) -> None:
        super().__init__()
        self.n_in, self.lags, self.skip = n_in, lags, skip
        self.linear = nn.Linear(n_in * len(lags), n_out, bias=False)
        self.norm = nn.BatchNorm1d(n_out)

    def forward(self, ticks: Tensor) -> Tensor:
        rows, reach = ticks.reshape(-1, self.n_in), max(self.lags)
        if reach and rows.requires_grad:
            total = _Convolution.apply(rows, self.linear.weight, self.lags)  # type: ignore[no-untyped-call]
        else:
            padded = nn.functional.pad(rows, (0, 0, reach, 0)) if reach else rows
            total = self.linear(
                torch.cat([padded[reach - lag :][: len(rows)] for lag in self.lags], 1) if reach else rows
            )
        out: Tensor = self.norm(total).relu_()
        if self.skip is not None:
            out = out + nn.functional.pad(rows, (0, 0, self.skip, -self.skip))
        return out.reshape(len(ticks), -1)


def _scan(kept: Tensor, added: Tensor) -> Tensor:
    """h[t] = kept[t] * h[t - 1] + added[t], from zero. Each level of the recursion joins pairs of steps."""
    if len(added) < 2:
        return added
    out, odd = added.clone(), kept[1::2]
    n_pairs = len(odd)
    both = (odd * kept[::2][:n_pairs]).clamp_(min=1e-15)  # any smaller, and products turn subnormal and slow
    out[1::2] = _scan(both, torch.addcmul(added[1::2], odd, added[::2][:n_pairs]))
    out[2::2].addcmul_(kept[2::2], out[1:-1:2])
    return out


class _Recurrence(torch.autograd.Function):
    """`_scan`, whose gradient is the same scan run backwards."""

    @staticmethod
    def forward(context: Any, kept: Tensor, added: Tensor) -> Tensor:
        states = _scan(kept, added)
        context.save_for_backward(kept, states)
        return states

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor]:
        kept, states = context.saved_tensors
        by_added = _scan(kept.roll(-1, 0).flip(0), slopes.flip(0)).flip(0)
        return by_added * nn.functional.pad(states, (0, 0, 1, -1)), by_added


class Gated(nn.Module):
    """A memory: h += sigmoid(gate) * (candidate - h), where one dense layer gives the gates and the candidates."""

    def __init__(self, n_in: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(n_in, 2 * width, bias=False)
        self.norm = nn.BatchNorm1d(2 * width)
        with torch.no_grad():  # the units start out remembering anything from one tick to four seconds
            self.norm.bias[:width] = torch.linspace(3, -5, width)

    def forward(self, ticks: Tensor) -> Tensor:
        logits, candidates = self.norm(self.linear(ticks)).float().chunk(2, 1)
        gates = logits.sigmoid()
        states: Tensor = _Recurrence.apply(1 - gates, gates * candidates)  # type: ignore[no-untyped-call]
        return states.to(ticks.dtype)
