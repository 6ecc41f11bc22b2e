"""Graph WaveNet, STGCN and ASTGCN. Their signals are ``(window, time, station, feature)``."""

from abc import abstractmethod
from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.networks.base import Shape
from wqgeo.networks.layers import Dropout, pad_start
from wqgeo.networks.options import Settings, Share
from wqgeo.networks.point import Normalization, PointNetwork, PointOptions, Windows

CHEBYSHEV_TERMS = 3


class GraphOptions(PointOptions):
    PAPER: ClassVar[Settings] = {"width": 64, "normalize": "none", "learning_rate": 1e-3, "schedule": "plateau"}

    channels: Literal["all"] = "all"
    normalize: Normalization = "last"
    graph: Literal["auto", "links", "distance", "correlation"] = "auto"
    width: PositiveInt = 32
    dropout: Share = 0.1


class GraphWaveNetOptions(GraphOptions):
    PAPER: ClassVar[Settings] = GraphOptions.PAPER | {"width": 32, "dropout": 0.3}


def chebyshev(graph: Tensor) -> Tensor:
    """The first Chebyshev polynomials of the scaled Laplacian, with links taken both ways."""
    graph, identity = torch.maximum(graph, graph.T), torch.eye(len(graph), device=graph.device)
    scale = graph.sum(1).clamp_min(1e-12).rsqrt()
    laplacian = identity - scale[:, None] * graph * scale
    scaled = 2 * laplacian / torch.linalg.eigvalsh(laplacian)[-1] - identity
    return torch.stack([identity, scaled, 2 * scaled @ scaled - identity])


def transitions(graph: Tensor) -> Tensor:
    """A random walk's step along the links, and one against them."""
    return functional.normalize(torch.stack([graph, graph.T]), p=1, dim=-1)


class TimeConvolution(nn.Linear):
    """An unpadded convolution along time."""

    def __init__(self, features: int, outputs: int, kernel: int, dilation: int = 1) -> None:
        super().__init__(kernel * features, outputs)
        self.offsets = range(0, kernel * dilation, dilation)

    def forward(self, signal: Tensor) -> Tensor:
        length = signal.shape[1] - self.offsets[-1]
        return super().forward(torch.cat([signal[:, offset : offset + length] for offset in self.offsets], -1))


class GraphNetwork(PointNetwork):
    supports: Tensor

    def __init__(self, shape: Shape, options: GraphOptions, supports: int) -> None:
        super().__init__(shape, options)
        self.register_buffer("supports", torch.zeros(supports, shape.stations, shape.stations))

    def connect(self, graph: Tensor) -> None:
        self.supports.copy_(chebyshev(graph))

    @abstractmethod
    def by_station(self, signal: Tensor) -> Tensor:
        """``(window, station, lead × target)``."""

    def forecast(self, windows: Windows) -> Tensor:
        signal = windows.values.unflatten(2, (-1, self.shape.stations)).transpose(2, 3)
        return self.by_station(signal).unflatten(2, (self.shape.horizon, -1)).permute(0, 2, 3, 1).flatten(2)


class GraphWaveNet(GraphNetwork):
    """Gated dilated convolutions, each followed by diffusion over the given graph and a learned one."""

    Options = GraphWaveNetOptions
    DILATIONS = (1, 2) * 4

    def __init__(self, shape: Shape, options: GraphOptions) -> None:
        super().__init__(shape, options, 2)
        width = options.width
        self.sources, self.sinks = (nn.Parameter(torch.randn(shape.stations, 10)) for _ in range(2))
        self.start = nn.Linear(shape.variables, width)
        self.gated = nn.ModuleList(TimeConvolution(width, 2 * width, 2, dilation) for dilation in self.DILATIONS)
        self.skips = nn.ModuleList(nn.Linear(width, 8 * width) for _ in self.DILATIONS)
        self.diffusions = nn.ModuleList(nn.Linear(7 * width, width) for _ in self.DILATIONS[1:])
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in self.DILATIONS[1:])
        self.dropout = Dropout(options.dropout)
        self.head = nn.Sequential(
            nn.ReLU(), nn.Linear(8 * width, 16 * width), nn.ReLU(), nn.Linear(16 * width, shape.horizon * shape.targets)
        )

    def connect(self, graph: Tensor) -> None:
        self.supports.copy_(transitions(graph))

    def by_station(self, signal: Tensor) -> Tensor:
        reach = 1 + sum(self.DILATIONS)  # earlier steps cannot affect the last one's output
        signal = self.start(pad_start(signal[:, -reach:], reach))
        walks = torch.cat([self.supports, (self.sources @ self.sinks.T).relu().softmax(1).float()[None]])
        walks = torch.cat([walks, walks @ walks])
        skips = []
        for index, (convolution, skip) in enumerate(zip(self.gated, self.skips, strict=True)):
            content, gate = convolution(signal).chunk(2, -1)
            gated = content.tanh() * gate.sigmoid()
            skips.append(skip(gated[:, -1]))
            if index < len(self.diffusions):
                spread = torch.cat([gated, torch.einsum("kij,wtjf->wtikf", walks, gated).flatten(3)], -1)
                signal = self.dropout(self.diffusions[index](spread)) + signal[:, -gated.shape[1] :]
                signal = self.norms[index](signal.flatten(0, 2)).view_as(signal)
        return self.head(torch.stack(skips).sum(0))


class GatedConvolution(nn.Module):
    def __init__(self, features: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.convolution, self.residual = TimeConvolution(features, 2 * outputs, kernel), nn.Linear(features, outputs)

    def forward(self, signal: Tensor) -> Tensor:
        content, gate = self.convolution(signal).chunk(2, -1)
        return (content + self.residual(signal[:, -content.shape[1] :])) * gate.sigmoid()


class STGCNBlock(nn.Module):
    def __init__(self, features: int, stations: int, options: GraphOptions) -> None:
        super().__init__()
        width, narrow = options.width, max(1, options.width // 4)
        self.before = nn.Sequential(GatedConvolution(features, width, 3), nn.Linear(width, narrow))
        self.spatial = nn.Linear(CHEBYSHEV_TERMS * narrow, narrow)
        self.after = nn.Sequential(
            GatedConvolution(narrow, width, 3), nn.LayerNorm([stations, width]), Dropout(options.dropout)
        )

    def forward(self, signal: Tensor, supports: Tensor) -> Tensor:
        signal = self.before(signal)
        return self.after((signal + self.spatial(torch.einsum("kij,wtjf->wtikf", supports, signal).flatten(3))).relu())


class STGCN(GraphNetwork):
    """Two blocks of a Chebyshev graph convolution between gated temporal ones."""

    Options = GraphOptions
    LOST_STEPS = 8

    def __init__(self, shape: Shape, options: GraphOptions) -> None:
        super().__init__(shape, options, CHEBYSHEV_TERMS)
        width, self.length = options.width, max(shape.lookback, self.LOST_STEPS + 1)
        self.blocks = nn.ModuleList(STGCNBlock(size, shape.stations, options) for size in (shape.variables, width))
        self.head = nn.Sequential(
            GatedConvolution(width, 2 * width, self.length - self.LOST_STEPS),
            nn.LayerNorm([shape.stations, 2 * width]),
            nn.Linear(2 * width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, shape.horizon * shape.targets),
        )

    def by_station(self, signal: Tensor) -> Tensor:
        signal = pad_start(signal, self.length)
        for block in self.blocks:
            signal = block(signal, self.supports)
        return self.head(signal)[:, 0]


class AxisAttention(nn.Module):
    """ASTGCN's attention between the entries of axis 1 of ``(window, entry, other, feature)``."""

    def __init__(self, entries: int, others: int, features: int) -> None:
        super().__init__()
        self.over_others, self.over_features = nn.Linear(others, 1, bias=False), nn.Linear(features, 1, bias=False)
        self.bridge, self.mix = nn.Linear(features, others, bias=False), nn.Linear(entries, entries, bias=False)
        self.bias = nn.Parameter(torch.zeros(entries, entries))

    def forward(self, signal: Tensor) -> Tensor:
        left, right = self.bridge(self.over_others(signal.transpose(2, 3))[..., 0]), self.over_features(signal)[..., 0]
        return self.mix((left @ right.transpose(1, 2) + self.bias).sigmoid()).softmax(-1)


class ASTGCNBlock(nn.Module):
    def __init__(self, features: int, shape: Shape, width: int) -> None:
        super().__init__()
        self.across_time = AxisAttention(shape.lookback, shape.stations, features)
        self.across_stations = AxisAttention(shape.stations, shape.lookback, features)
        self.spatial = nn.Linear(CHEBYSHEV_TERMS * features, width, bias=False)
        self.temporal, self.residual = TimeConvolution(width, width, 3), nn.Linear(features, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, signal: Tensor, supports: Tensor) -> Tensor:
        timed = (self.across_time(signal) @ signal.flatten(2)).view(signal.shape)
        weights = supports * self.across_stations(timed.transpose(1, 2))[:, None]
        spread = self.spatial(torch.einsum("wkij,wtjf->wtikf", weights, signal).flatten(3)).relu()
        return self.norm((self.temporal(functional.pad(spread, (0, 0, 0, 0, 1, 1))) + self.residual(signal)).relu())


class ASTGCN(GraphNetwork):
    """The recent branch: two blocks of attention over time and stations round a Chebyshev convolution."""

    Options = GraphOptions

    def __init__(self, shape: Shape, options: GraphOptions) -> None:
        super().__init__(shape, options, CHEBYSHEV_TERMS)
        width = options.width
        self.blocks = nn.ModuleList(ASTGCNBlock(size, shape, width) for size in (shape.variables, width))
        self.head = nn.Sequential(
            Dropout(options.dropout), nn.Linear(shape.lookback * width, shape.horizon * shape.targets)
        )

    def by_station(self, signal: Tensor) -> Tensor:
        for block in self.blocks:
            signal = block(signal, self.supports)
        return self.head(signal.transpose(1, 2).flatten(2))
