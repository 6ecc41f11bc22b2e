"""Layers that several networks share. Sequences are ``(series, time, channel)``."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.core.errors import WqgeoError
from wqgeo.core.quantiles import MEDIAN, QUANTILES

CALENDAR_FEATURES = 4
LARGE_PRODUCT = 10_000_000  # multiplications


def sinusoidal_positions(length: int, width: int) -> Tensor:
    """The Transformer's position table, ``(length, width)``."""
    angles = torch.arange(length)[:, None] * 10_000.0 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def pool_time(sequence: Tensor, stride: int) -> Tensor:
    """Means of consecutive groups of steps."""
    return sequence.unflatten(1, (-1, stride)).mean(2)


def require_halving(lookback: int, levels: int, model: str) -> None:
    if lookback % (multiple := 2**levels):
        raise WqgeoError(
            f"forecast.lookback: {model} halves it {levels} times, so {lookback} steps will not do. "
            f"Use a multiple of {multiple} steps, or fewer `levels`."
        )


def pad_start(sequence: Tensor, length: int) -> Tensor:
    """Repeat the first step until there are `length`."""
    missing = length - sequence.shape[1]
    return torch.cat([sequence[:, :1].repeat_interleave(missing, 1), sequence], 1) if missing else sequence


def window_statistics(sequence: Tensor, epsilon: float = 1e-5) -> tuple[Tensor, Tensor]:
    """Each window's mean and biased standard deviation, as reversible instance normalisation uses them."""
    variance, mean = torch.var_mean(sequence, dim=1, keepdim=True, correction=0)
    return mean, (variance + epsilon).sqrt()


def linear(values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A large product on a CPU is done as a convolution, whose library is nearly twice as fast on AMD's."""
    if not values.is_cpu or values.numel() * len(weight) < LARGE_PRODUCT or torch.is_autocast_enabled("cpu"):
        return functional.linear(values, weight, bias)
    image = values.reshape(1, -1, 1, values.shape[-1]).permute(0, 3, 1, 2)
    return functional.conv2d(image, weight[..., None, None], bias).permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight, self.bias)


def feed_forward(
    width: int, hidden: int, activation: type[nn.Module] = nn.GELU, outputs: int | None = None
) -> nn.Sequential:
    return nn.Sequential(Linear(width, hidden), activation(), Linear(hidden, outputs or width))


class Dropout(nn.Dropout):
    """On a CPU, takes four decisions from each random number. torch's own dropout is three times as slow there."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = bits[: values.numel()].view(values.shape) >= min(round(self.p * 2**16), 2**16 - 1) - 2**15
        return values * kept.to(values.dtype).div_(1 - self.p)


class MovingAverage(nn.Module):
    """A centred mean along time, with the edges repeated."""

    means: Tensor

    def __init__(self, length: int, kernel: int) -> None:
        super().__init__()
        neighbours = (torch.arange(length)[:, None] + torch.arange(kernel) - kernel // 2).clamp(0, length - 1)
        means = torch.zeros(length, length).scatter_add(1, neighbours, torch.full(neighbours.shape, 1 / kernel))
        self.register_buffer("means", means, persistent=False)

    def forward(self, sequence: Tensor) -> Tensor:
        return self.means.expand(len(sequence), -1, -1) @ sequence


class CircularConvolution(nn.Linear):
    """A convolution of three steps that wraps round the ends."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(3 * channels, width, bias=False)
        nn.init.kaiming_normal_(self.weight)

    def forward(self, sequence: Tensor) -> Tensor:
        return super().forward(torch.cat([sequence.roll(1, 1), sequence, sequence.roll(-1, 1)], -1))


class StepEmbedding(nn.Module):
    """Each step's values with its neighbours', its position and, if wanted, its calendar."""

    positions: Tensor

    def __init__(self, channels: int, width: int, length: int, dropout: float, *, calendar: bool = True) -> None:
        super().__init__()
        self.value, self.dropout = CircularConvolution(channels, width), Dropout(dropout)
        self.calendar = nn.Linear(CALENDAR_FEATURES, width, bias=False) if calendar else None
        self.register_buffer("positions", sinusoidal_positions(length, width), persistent=False)

    def forward(self, values: Tensor, calendar: Tensor | None = None) -> Tensor:
        embedded = self.value(values) + self.positions
        return self.dropout(embedded if self.calendar is None else embedded + self.calendar(calendar))


class OrderedQuantiles(nn.Module):
    """Reads the last axis as a median and the log-widths of the gaps on either side, so quantiles never cross.

    Zeros give a normal distribution of the given deviation. A single output passes through.
    """

    gaps: Tensor

    def __init__(self, deviation: float = 0.3) -> None:
        super().__init__()
        normal = torch.special.ndtri(torch.tensor(QUANTILES, dtype=torch.float32))
        self.register_buffer("gaps", deviation * normal.diff(), persistent=False)

    def forward(self, outputs: Tensor) -> Tensor:
        if outputs.shape[-1] == 1:
            return outputs
        ladder = functional.pad((self.gaps * outputs[..., 1:].clamp(max=6).exp()).cumsum(-1), (1, 0))
        return outputs[..., :1] + ladder - ladder[..., MEDIAN, None]
