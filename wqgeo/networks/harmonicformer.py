"""HarmonicFormer, and its parent PhaseFormer: a token for each phase of a period, mixed through routers."""

from math import ceil, pi
from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from wqgeo.config.fields import Span
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import located
from wqgeo.core.steps import DAY, TIDE, WEEK, YEAR, cycle_steps
from wqgeo.networks.attention import RouterAttention, TransformerLayer
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import pad_start
from wqgeo.networks.options import Settings, Share
from wqgeo.networks.point import IndependentOptions, Normalization, PointNetwork, Windows

CYCLES = (DAY, WEEK, YEAR, TIDE)


class PhaseOptions(IndependentOptions):
    period: Span | None = None  # by default a day, or a week or a year if the step is too long for that
    padding: Literal["start", "cyclic"] = "start"
    width: PositiveInt = 32
    layers: PositiveInt = 2
    routers: PositiveInt = 8
    heads: PositiveInt = 4
    dropout: Share = 0.1
    normalize: Normalization = "last"

    def usual_lookback(self, step: int) -> int:
        return max(96, 2 * cycle_steps(step))


class HarmonicFormerOptions(PhaseOptions):
    PAPER: ClassVar[Settings] = {
        "period": 24,
        "padding": "cyclic",
        "harmonics": "window",
        "width": 64,
        "routers": 16,
        "normalize": "revin",
        "schedule": "plateau",
        "fill": "linear",
        "winsorize": 3,
    }
    ABLATIONS: ClassVar[dict[str, Settings]] = {
        "no_harmonics": {"harmonics": "none"},
        "no_revin": {"normalize": "none"},
        **{f"period_{steps}": {"period": steps} for steps in (12, 48, 168)},
        **{f"routers_{count}": {"routers": count} for count in (4, 8, 32)},
        **{f"layers_{count}": {"layers": count} for count in (1, 3)},
    }

    harmonics: Literal["clock", "window", "none"] = "clock"  # `clock` adds real time to the paper's `window`


class PhaseFormerOptions(PhaseOptions):
    PAPER: ClassVar[Settings] = {
        "period": 24,
        "padding": "cyclic",
        "width": 4,
        "layers": 3,
        "heads": 1,
        "normalize": "revin",
        "loss": "huber",
        "learning_rate": 1e-3,
        "schedule": "constant",
        "batch_size": 256,
        "epochs": 30,
    }
    PAPER_LOOKBACK = 720


def waves(positions: Tensor, periods: tuple[float, ...]) -> Tensor:
    """The cosine and sine of each period. Seconds since 1970 need double precision until they are wrapped."""
    angles = 2 * pi * torch.stack([positions.double() % period / period for period in periods], -1).float()
    return torch.stack([angles.cos(), angles.sin()], -1).flatten(-2)


class PhaseNetwork(PointNetwork):
    def __init__(self, shape: Shape, options: PhaseOptions) -> None:
        super().__init__(shape, options)
        with located("forecast.model.period"):
            self.period = count_steps(options.period, shape.step) if options.period else cycle_steps(shape.step)
        self.padding, self.periods, width = options.padding, ceil(shape.lookback / self.period), options.width
        self.layers = nn.ModuleList(
            TransformerLayer(
                RouterAttention((options.routers,), width, options.heads, 0.02), width, 4 * width, options.dropout
            )
            for _ in range(options.layers)
        )
        self.predictor = nn.Linear(width, ceil(shape.horizon / self.period))

    def tokens(self, values: Tensor) -> Tensor:
        """``(series, phase, period)``. Padding at the start keeps each phase in step with the forecast's."""
        length = self.periods * self.period
        if self.padding == "cyclic":
            values = values[:, torch.arange(length, device=values.device) % values.shape[1]]
        return pad_start(values, length)[..., 0].unflatten(1, (-1, self.period)).transpose(1, 2)

    def leads(self, phases: Tensor) -> Tensor:
        return self.predictor(phases).transpose(1, 2).flatten(1)[:, : self.shape.horizon, None]


class HarmonicFormer(PhaseNetwork):
    Options = HarmonicFormerOptions
    window_waves: Tensor

    def __init__(self, shape: Shape, options: HarmonicFormerOptions) -> None:
        super().__init__(shape, options)
        self.embedding = nn.Linear(self.periods, options.width, bias=False)
        table = waves(torch.arange(self.period), (1, self.period, 7 * self.period))
        self.register_buffer("window_waves", table, persistent=False)
        self.cycles = tuple(cycle for cycle in CYCLES if cycle > 2 * shape.step)  # shorter ones would alias
        self.window = nn.Linear(6, options.width, bias=False) if options.harmonics != "none" else None
        anchored = options.harmonics == "clock" and self.cycles
        self.clock = nn.Linear(2 * len(self.cycles), options.width, bias=False) if anchored else None

    def forecast(self, windows: Windows) -> Tensor:
        phases = self.embedding(self.tokens(windows.values))
        if self.window is not None:
            phases = phases + self.window(self.window_waves)
        if self.clock is not None:
            times = windows.issued[:, None] + self.shape.step * torch.arange(self.period, device=phases.device)
            phases = phases + self.clock(waves(times, self.cycles))
        for layer in self.layers:
            phases = layer(phases)
        return self.leads(phases)


class PhaseFormer(PhaseNetwork):
    Options = PhaseFormerOptions

    def __init__(self, shape: Shape, options: PhaseFormerOptions) -> None:
        super().__init__(shape, options)
        width = options.width
        self.embedding = nn.Sequential(nn.Linear(self.periods, width), nn.LayerNorm(width))
        self.positions = nn.Parameter(0.02 * torch.randn(options.layers, self.period, width))
        self.bridges = nn.ModuleList(
            nn.Sequential(nn.Linear(width, self.periods), nn.Linear(self.periods, width), nn.LayerNorm(width))
            for _ in range(options.layers - 1)
        )

    def forecast(self, windows: Windows) -> Tensor:
        phases = self.embedding(self.tokens(windows.values))
        for index, layer in enumerate(self.layers):
            if index:
                phases = phases + self.bridges[index - 1](phases)
            phases = layer(phases + self.positions[index])
        return self.leads(phases)
