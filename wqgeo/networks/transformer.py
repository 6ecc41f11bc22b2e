"""The encoder-decoder Transformer over single steps, with or without a decomposition after every block."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.networks.attention import Attention
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import Dropout, MovingAverage, StepEmbedding, feed_forward
from wqgeo.networks.options import Share
from wqgeo.networks.point import Normalization, PointOptions, Windows


class TransformerOptions(PointOptions):
    width: PositiveInt = 32
    hidden: PositiveInt = 64
    heads: PositiveInt = 4
    layers: PositiveInt = 2
    dropout: Share = 0.05
    normalize: Normalization = "last"


class Settle(nn.Module):
    """Adds a block's output to its input, then normalises the sum or takes its trend out."""

    def __init__(self, length: int, kernel: int | None, options: TransformerOptions) -> None:
        super().__init__()
        self.decomposes = kernel is not None
        self.after = MovingAverage(length, kernel) if kernel else nn.LayerNorm(options.width)
        self.dropout = Dropout(options.dropout)

    def forward(self, sequence: Tensor, update: Tensor, trends: list[Tensor] | None = None) -> Tensor:
        """The trend that was taken out is added to `trends`."""
        sequence = sequence + self.dropout(update)
        if not self.decomposes:
            return self.after(sequence)
        trend = self.after(sequence)
        if trends is not None:
            trends.append(trend)
        return sequence - trend


class EncoderLayer(nn.Module):
    def __init__(self, length: int, kernel: int | None, options: TransformerOptions) -> None:
        super().__init__()
        self.attention = Attention(options.width, options.heads)
        self.feed_forward = feed_forward(options.width, options.hidden)
        self.attended, self.fed = Settle(length, kernel, options), Settle(length, kernel, options)

    def forward(self, sequence: Tensor, gain: Tensor | None, shift: Tensor | None) -> Tensor:
        sequence = self.attended(sequence, self.attention(sequence, gain=gain, shift=shift))
        return self.fed(sequence, self.feed_forward(sequence))


class DecoderLayer(nn.Module):
    def __init__(self, length: int, kernel: int | None, options: TransformerOptions) -> None:
        super().__init__()
        self.own, self.cross = (Attention(options.width, options.heads) for _ in range(2))
        self.feed_forward = feed_forward(options.width, options.hidden)
        self.attended, self.crossed, self.fed = (Settle(length, kernel, options) for _ in range(3))

    def forward(
        self, sequence: Tensor, memory: Tensor, gain: Tensor | None, shift: Tensor | None, trends: list[Tensor]
    ) -> Tensor:
        # The shift has one entry for each encoder step, so it cannot apply to the decoder's own steps.
        sequence = self.attended(sequence, self.own(sequence, causal=True, gain=gain), trends)
        sequence = self.crossed(sequence, self.cross(sequence, memory, gain=gain, shift=shift), trends)
        return self.fed(sequence, self.feed_forward(sequence), trends)


class EncoderDecoder(nn.Module):
    """The decoder starts from the second half of the window, followed by zeros."""

    def __init__(
        self, shape: Shape, channels: int, targets: int, options: TransformerOptions, kernel: int | None = None
    ) -> None:
        super().__init__()
        self.horizon, self.known, self.targets = shape.horizon, (shape.lookback + 1) // 2, targets
        self.centred = options.normalize != "none"
        width, length = options.width, self.known + shape.horizon
        self.past = StepEmbedding(channels, width, shape.lookback, options.dropout)
        self.future = StepEmbedding(channels, width, length, options.dropout, calendar=False)
        self.encoder = nn.ModuleList(EncoderLayer(shape.lookback, kernel, options) for _ in range(options.layers))
        self.decoder = nn.ModuleList(DecoderLayer(length, kernel, options) for _ in range(options.layers))
        self.encoded, self.decoded = nn.LayerNorm(width), nn.LayerNorm(width)
        self.projection = nn.Linear(width, targets)
        self.average = MovingAverage(shape.lookback, kernel) if kernel else None
        # One linear map for each decomposition of each decoder layer, side by side.
        self.trend_projection = nn.Linear(3 * options.layers * width, targets, bias=False) if kernel else None

    def _finish(self, sequence: Tensor) -> Tensor:
        return sequence if self.average is None else sequence - sequence.mean(1, keepdim=True)

    def forward(self, windows: Windows, gain: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
        values = windows.values
        memory = self.past(values, windows.calendar)
        for layer in self.encoder:
            memory = layer(memory, gain, shift)
        memory = self._finish(self.encoded(memory))

        start = values if self.average is None else values - self.average(values)
        sequence = self.future(functional.pad(start[:, -self.known :], (0, 0, 0, self.horizon)))
        trends: list[Tensor] = []
        for layer in self.decoder:
            sequence = layer(sequence, memory, gain, shift, trends)
        forecast = self.projection(self._finish(self.decoded(sequence))[:, self.known :])
        if self.trend_projection is None:
            return forecast
        # The trend starts at the window's level, which normalisation has already made zero.
        level = 0 if self.centred else values[..., : self.targets].mean(1, keepdim=True)
        return forecast + level + self.trend_projection(torch.cat([trend[:, self.known :] for trend in trends], -1))
