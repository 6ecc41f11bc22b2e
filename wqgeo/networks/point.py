"""What surrounds every series-only network: reversible normalisation, the choice of channels, and quantiles."""

from abc import abstractmethod
from math import log
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from wqgeo.networks.base import Network, Shape
from wqgeo.networks.layers import CALENDAR_FEATURES, OrderedQuantiles, feed_forward, window_statistics
from wqgeo.networks.options import TrainingOptions
from wqgeo.windows.batches import Batch

SMALLEST_GAIN = 1e-4

Normalization = Literal["revin", "last", "none"]  # `last` centres a window on its newest value, not its mean


class PointOptions(TrainingOptions):
    # Each target alone, a station's variables together, or every series of every station together.
    channels: Literal["independent", "station", "all"] = "station"
    normalize: Normalization = "revin"
    affine: bool = False

    @property
    def reads_inputs(self) -> bool:
        return self.channels != "independent"


class IndependentOptions(PointOptions):
    channels: Literal["independent"] = "independent"


class Windows(NamedTuple):
    """A batch as a network sees it. The targets are the first channels."""

    values: Tensor  # (series, time, channel), normalised
    observed: Tensor
    original: Tensor  # before normalisation
    calendar: Tensor  # (series, time, feature)
    issued: Tensor  # (series,): seconds on the local standard clock


class SpreadHead(nn.Module):
    """The log-widths between a target's quantiles, from how restless, complete and high its window is."""

    FEATURES = 7
    leads: Tensor

    def __init__(self, horizon: int, gaps: int) -> None:
        super().__init__()
        share = torch.arange(1, horizon + 1).log() / log(horizon + 1) - 0.7
        self.register_buffer("leads", torch.stack([torch.ones(horizon), 2 * share, 2 * share**2], -1), persistent=False)
        self.layers = feed_forward(self.FEATURES + CALENDAR_FEATURES, 32, outputs=3 * gaps)
        nn.init.zeros_(self.layers[-1].get_parameter("weight"))
        self.by_lead = nn.Parameter(share[:, None, None, None].clone())

    def forward(self, values: Tensor, observed: Tensor, calendar: Tensor) -> Tensor:
        changes = values.diff(dim=1, prepend=values[:, :1]).abs()
        mean, spread = (part[:, 0] for part in window_statistics(values))
        sizes = (torch.stack([changes.mean(1), changes[:, -6:].mean(1), spread], -1) + 0.02).log() / 2 + 1
        state = torch.stack([observed.mean(1), observed[:, -3:].mean(1), values[:, -1], values[:, -1] - mean], -1)
        season = calendar[:, -1, None, None].expand(*sizes.shape[:-1], -1)
        curves = self.layers(torch.cat([sizes, state.asinh(), season], -1)).unflatten(-1, (3, -1))
        return torch.einsum("hk,wstkq->whstq", self.leads, curves) + sizes[:, None, ..., :1] + self.by_lead


class PointNetwork(Network):
    """A network whose `forecast` gives one value for each lead. With the quantile loss that is the median."""

    def __init__(self, shape: Shape, options: PointOptions) -> None:
        super().__init__(shape, options)
        self.layout, self.normalize = options.channels, options.normalize
        together = shape.stations if self.layout == "all" else 1
        self.channels, self.targets = (
            (1, 1) if self.layout == "independent" else (shape.variables * together, shape.targets * together)
        )
        self.affine = options.affine and self.normalize != "none"
        if self.affine:  # flat, because weight decay spares vectors
            size = shape.variables * (1 if self.layout == "station" else shape.stations)
            self.gain, self.shift = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))
        self.spread = SpreadHead(shape.horizon, shape.outputs - 1) if shape.outputs > 1 else None
        self.quantiles = OrderedQuantiles()

    @abstractmethod
    def forecast(self, windows: Windows) -> Tensor:
        """``(series, lead, channel)``, normalised. Channels beyond the targets are ignored."""

    def _fold(self, values: Tensor) -> Tensor:
        if self.layout == "all":
            return values.transpose(2, 3).flatten(2)
        if self.layout == "station":
            return values.transpose(1, 2).flatten(0, 1)
        return values.movedim(1, -1).flatten(0, 2)[..., None]

    def _unfold(self, forecast: Tensor) -> Tensor:
        if self.layout == "all":
            return forecast.unflatten(2, (-1, self.shape.stations)).transpose(2, 3)
        if self.layout == "station":
            return forecast.unflatten(0, (-1, self.shape.stations)).transpose(1, 2)
        return forecast[..., 0].unflatten(0, (-1, self.shape.stations, self.shape.targets)).movedim(-1, 1)

    def _transform(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The level and unit for which ``(values - level) / unit`` is the normalised window."""
        if self.normalize == "none":
            return torch.zeros_like(values[:, :1]), torch.ones_like(values[:, :1])
        level, unit = window_statistics(values)
        if self.normalize == "last":
            level = values[:, -1:]
        if self.affine:
            gain, shift = (part.view(-1, self.shape.variables) for part in (self.gain, self.shift))
            unit = unit / gain.abs().clamp_min(SMALLEST_GAIN).copysign(gain)
            level = level - shift * unit
        return level, unit

    def windows(self, batch: Batch[Tensor]) -> tuple[Windows, Tensor, Tensor]:
        """The normalised windows, and the level and unit that restore a forecast."""
        level, unit = self._transform(batch.values)
        series = [self._fold(part) for part in ((batch.values - level) / unit, batch.observed, batch.values)]
        repeats = len(series[0]) // len(batch.values)
        shared = (part.repeat_interleave(repeats, 0) for part in (batch.calendar, batch.issued))
        return Windows(*series, *shared), level, unit

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        windows, level, unit = self.windows(batch)
        targets = slice(self.shape.targets)
        point = self._unfold(self.forecast(windows)[..., : self.targets]) * unit[..., targets] + level[..., targets]
        if self.spread is None:
            return point[..., None]
        widths = self.spread(batch.values[..., targets], batch.observed[..., targets], batch.calendar)
        return self.quantiles(torch.cat([point[..., None], widths], -1))
