"""MSGNet: for each of a window's strongest periods, a learned graph of the channels and attention within it."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.core.errors import WqgeoError
from wqgeo.networks.attention import attention_layer
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import StepEmbedding
from wqgeo.networks.options import Share
from wqgeo.networks.point import PointNetwork, PointOptions, Windows

NODE_EMBEDDING = 10
KEPT_SHARE = 0.3  # of a node's own input, at each hop
HOPS = 2


class MSGNetOptions(PointOptions):
    channels: Literal["independent", "station", "all"] = "all"
    width: PositiveInt = 32  # grows to hold the channels
    hidden: PositiveInt = 64
    heads: PositiveInt = 8
    graph_width: PositiveInt = 32
    periods: PositiveInt = 3
    dropout: Share = 0.1


class GraphBlock(nn.Module):
    def __init__(self, length: int, nodes: int, width: int, graph_width: int) -> None:
        super().__init__()
        self.sources, self.sinks = (nn.Parameter(torch.randn(nodes, NODE_EMBEDDING)) for _ in range(2))
        self.to_nodes = nn.Linear(width - nodes + 1, graph_width)  # a convolution along the width
        self.mix = nn.Linear((HOPS + 1) * graph_width, graph_width)
        self.to_time = nn.Linear(length * graph_width, length)
        self.to_width, self.norm = nn.Linear(nodes, width), nn.LayerNorm(width)

    def forward(self, sequence: Tensor) -> Tensor:
        graph = (self.sources @ self.sinks.T).relu().softmax(1)
        graph = (graph + torch.eye(len(graph), device=graph.device)) / 2
        hops = [self.to_nodes(sequence.unfold(2, self.to_nodes.in_features, 1))]  # (series, time, node, feature)
        for _ in range(HOPS):
            hops.append(KEPT_SHARE * hops[0] + (1 - KEPT_SHARE) * (graph @ hops[-1]))
        nodes = functional.gelu(self.mix(torch.cat(hops, -1))).transpose(1, 2).flatten(2)
        return self.norm(sequence + self.to_width(self.to_time(nodes).transpose(1, 2)))


class MSGNet(PointNetwork):
    Options = MSGNetOptions

    def __init__(self, shape: Shape, options: MSGNetOptions) -> None:
        super().__init__(shape, options)
        if shape.lookback < 2 * options.periods:
            raise WqgeoError(f"forecast.lookback: msgnet needs {2 * options.periods} steps or more. Lengthen it.")
        width = max(options.width, -(-self.channels // options.heads) * options.heads)
        self.embedding = StepEmbedding(self.channels, width, shape.lookback, options.dropout)
        self.graphs = nn.ModuleList(
            GraphBlock(shape.lookback, self.channels, width, options.graph_width) for _ in range(options.periods)
        )
        self.attention = attention_layer(width, options.heads, options.hidden, options.dropout)
        self.attended, self.summed = nn.LayerNorm(width), nn.LayerNorm(width)
        self.across_width, self.along_time = nn.Linear(width, self.targets), nn.Linear(shape.lookback, shape.horizon)

    def _within(self, sequence: Tensor, period: int) -> Tensor:
        length = sequence.shape[1]
        pieces = functional.pad(sequence, (0, 0, 0, -length % period)).unflatten(1, (-1, period))
        return functional.gelu(self.attended(self.attention(pieces, causal=True))).flatten(1, 2)[:, :length]

    def forecast(self, windows: Windows) -> Tensor:
        sequence = self.embedding(windows.values, windows.calendar)
        strength = torch.fft.rfft(sequence.float(), dim=1).abs().mean(-1)[:, 1:]
        # The original takes the batch's periods. In a forecast that would let one issue time see a later one.
        ranked = strength.mean(0).expand_as(strength) if self.training else strength
        frequencies = ranked.topk(len(self.graphs)).indices
        shares, periods = strength.gather(1, frequencies).softmax(1), self.shape.lookback // (frequencies + 1)
        total = torch.zeros_like(sequence)
        for index, graph in enumerate(self.graphs):
            sequence = graph(sequence)
            for period in periods[:, index].unique().tolist():
                rows = (periods[:, index] == period).nonzero()[:, 0]
                total = total.index_add(0, rows, self._within(sequence[rows], period) * shares[rows, index, None, None])
        return self.along_time(self.across_width(self.summed(total + sequence)).transpose(1, 2)).transpose(1, 2)
