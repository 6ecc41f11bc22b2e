"""Layers that several networks share. Sequences are ``(series, time, channel)``."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.core.forecasts import MEDIAN, QUANTILES


def sinusoidal_positions(length: int, width: int) -> Tensor:
    """The Transformer's position table, ``(length, width)``."""
    angles = torch.arange(length)[:, None] * 10_000.0 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def pool_time(sequence: Tensor, stride: int) -> Tensor:
    """Means of consecutive groups of steps."""
    return sequence.unflatten(1, (-1, stride)).mean(2)


def window_statistics(sequence: Tensor, epsilon: float = 1e-5) -> tuple[Tensor, Tensor]:
    """Each window's mean and biased standard deviation, as reversible instance normalisation uses them."""
    variance, mean = torch.var_mean(sequence, dim=1, keepdim=True, correction=0)
    return mean, (variance + epsilon).sqrt()


def feed_forward(
    width: int, hidden: int, activation: type[nn.Module] = nn.GELU, outputs: int | None = None
) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), activation(), nn.Linear(hidden, outputs or width))


class SelfAttention(nn.Module):
    """Multi-head self-attention on torch's fused kernel."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, sequence: Tensor) -> Tensor:
        query, key, value = self.project(sequence).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.output(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


class OrderedQuantiles(nn.Module):
    """Reads the last axis as a median and the log-widths of the gaps on either side, so quantiles never cross.

    Zeros give a narrow normal distribution. A single output passes through.
    """

    INITIAL_SPREAD = 0.3
    gaps: Tensor

    def __init__(self) -> None:
        super().__init__()
        normal = torch.special.ndtri(torch.tensor(QUANTILES, dtype=torch.float32))
        self.register_buffer("gaps", self.INITIAL_SPREAD * normal.diff(), persistent=False)

    def forward(self, outputs: Tensor) -> Tensor:
        if outputs.shape[-1] == 1:
            return outputs
        ladder = functional.pad((self.gaps * outputs[..., 1:].clamp(max=6).exp()).cumsum(-1), (1, 0))
        return outputs[..., :1] + ladder - ladder[..., MEDIAN, None]
