"""Aligned multiscale sampling, and the three embedded streams (equations 1 and 2)."""

from math import sqrt
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wqgeo.networks.layers import CALENDAR_FEATURES, pool_time, sinusoidal_positions


class Streams(NamedTuple):
    """Each is ``(series, time, width)``."""

    temporal: Tensor
    image: Tensor
    joint: Tensor


class Embedding(nn.Module):
    """The sum of a value, a position and a periodic embedding."""

    positions: Tensor

    def __init__(self, channels: int, width: int, length: int) -> None:
        super().__init__()
        self.value = nn.Linear(channels, width, bias=False)
        self.periodic = nn.Linear(CALENDAR_FEATURES, width, bias=False)
        self.register_buffer("positions", sinusoidal_positions(length, width), persistent=False)

    def forward(self, values: Tensor, calendar: Tensor) -> Tensor:
        return self.value(values) + self.positions[: values.shape[1]] + self.periodic(calendar)


class FrameTokens(nn.Module):
    """One token for each step from the encoder's flattened features; a learned one where there is no frame.

    The paper pools features over time and then projects them. Both are linear, so projecting each
    distinct frame once and pooling afterwards gives the same tokens for far less work.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.absent = nn.Parameter(torch.zeros(1, width))
        self.project = nn.Linear(features, width) if features else None
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, images: Tensor) -> None:
        """Centre the features and give them unit mean length, so that Adam's steps stay small."""
        self.centre.copy_(images.mean(0))
        if (length := (images - self.centre).square().mean().sqrt() * sqrt(images.shape[1])) > 1e-3:
            self.scale.copy_(1 / length)

    def forward(self, frames: Tensor, images: Tensor | None) -> Tensor:
        tokens: Tensor = self.absent
        if self.project is not None and images is not None:
            tokens = torch.cat([tokens, self.project((images - self.centre) * self.scale)])
        if self.training:  # teaches the network what to do when the newest frames are late
            frames = frames.masked_fill(torch.rand(frames.shape, device=frames.device) < self.dropout, -1)
        # Unlike plain indexing, an embedding lookup has a repeatable gradient on the CPU.
        return nn.functional.embedding(frames + 1, tokens)


class MultiscaleEmbedding(nn.Module):
    """Pools series, frame tokens and calendar together, so that every scale stays aligned."""

    def __init__(self, channels: int, width: int, lookback: int, levels: int, dropout: float) -> None:
        super().__init__()
        self.levels = levels
        self.temporal = Embedding(channels, width, lookback)
        self.image = Embedding(width, width, lookback)
        self.joint = nn.Conv2d(width, width, kernel_size=(3, 2), padding=(1, 0))  # over time and modality
        self.dropout = nn.Dropout(dropout)

    def forward(self, values: Tensor, tokens: Tensor, calendar: Tensor) -> list[Streams]:
        """`values` has a row for each station of each window; the stations of a window share the other two."""
        stations = len(values) // len(tokens)
        scales = []
        for level in range(self.levels + 1):
            if level:
                values, tokens, calendar = pool_time(values, 2), pool_time(tokens, 2), calendar[:, ::2]
            temporal = self.dropout(self.temporal(values, calendar.repeat_interleave(stations, 0)))
            image = self.dropout(self.image(tokens, calendar)).repeat_interleave(stations, 0)
            joint = self.joint(torch.stack([temporal, image], 2).permute(0, 3, 1, 2))[..., 0].transpose(1, 2)
            scales.append(Streams(temporal, image, joint))
        return scales
