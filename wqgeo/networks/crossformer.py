"""Crossformer: segments of each channel as tokens, with attention across time and then across channels."""

from math import ceil

import torch
from torch import Tensor, nn

from wqgeo.networks.attention import RouterAttention, TransformerLayer, attention_layer
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import pad_start
from wqgeo.networks.transformer import TransformerOptions


class TwoStageAttention(nn.Module):
    """Works on ``(series, channel, segment, width)``. Each segment position has its own routers."""

    def __init__(self, segments: int, routers: int, options: TransformerOptions) -> None:
        super().__init__()
        width, heads, hidden, dropout = options.width, options.heads, options.hidden, options.dropout
        self.across_time = attention_layer(width, heads, hidden, dropout)
        self.across_channels = TransformerLayer(
            RouterAttention((segments, routers), width, heads, 1), width, hidden, dropout
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.across_channels(self.across_time(tokens).transpose(1, 2).contiguous()).transpose(1, 2).contiguous()


class Merge(nn.Module):
    """Joins neighbouring segments in pairs. An odd last one is paired with itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        if tokens.shape[2] % 2:
            tokens = torch.cat([tokens, tokens[:, :, -1:]], 2)
        return self.layers(tokens.unflatten(2, (-1, 2)).flatten(3))


class Crossformer(nn.Module):
    """Each decoder layer reads one scale of the encoder and forecasts; the forecasts are summed."""

    def __init__(self, shape: Shape, channels: int, segment: int, routers: int, options: TransformerOptions) -> None:
        super().__init__()
        self.segment, self.horizon, width = segment, shape.horizon, options.width
        past, future = ceil(shape.lookback / segment), ceil(shape.horizon / segment)
        self.embedding, self.embedded = nn.Linear(segment, width), nn.LayerNorm(width)
        self.positions = nn.Parameter(torch.randn(channels, past, width))
        self.encoder = nn.ModuleList(
            nn.Sequential(
                Merge(width) if level else nn.Identity(), TwoStageAttention(ceil(past / 2**level), routers, options)
            )
            for level in range(options.layers)
        )
        scales = range(options.layers + 1)
        self.queries = nn.Parameter(torch.randn(1, channels, future, width))
        self.decoder = nn.ModuleList(TwoStageAttention(future, routers, options) for _ in scales)
        self.readers = nn.ModuleList(attention_layer(width, options.heads, width, options.dropout) for _ in scales)
        self.predictors = nn.ModuleList(nn.Linear(width, segment) for _ in scales)

    def forward(self, values: Tensor) -> Tensor:
        padded = pad_start(values, self.positions.shape[1] * self.segment)
        segments = padded.transpose(1, 2).unflatten(2, (-1, self.segment))
        scales = [self.embedded(self.embedding(segments) + self.positions)]
        for layer in self.encoder:
            scales.append(layer(scales[-1]))
        tokens: Tensor = self.queries
        forecasts = []
        for scale, layer, reader, predictor in zip(scales, self.decoder, self.readers, self.predictors, strict=True):
            tokens = reader(layer(tokens), scale)
            forecasts.append(predictor(tokens))
        return torch.stack(forecasts).sum(0).flatten(2).transpose(1, 2)[:, : self.horizon]
