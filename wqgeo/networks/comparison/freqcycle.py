"""FreqCycle: a learned cycle for each series, and a segment-wise spectral filter on what it leaves."""

from math import ceil
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.config.fields import Span
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import located
from wqgeo.core.steps import cycle_steps
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import feed_forward
from wqgeo.networks.options import Settings
from wqgeo.networks.point import IndependentOptions, PointNetwork, Windows


class FreqCycleOptions(IndependentOptions):
    PAPER: ClassVar[Settings] = {
        "period": 24,
        "learning_rate": 0.025,
        "decay": 0.8,
        "decay_after": 3,
        "batch_size": 256,
        "epochs": 30,
        "patience": 5,
    }

    period: Span | None = None
    segment: PositiveInt = 6
    hidden: PositiveInt = 128


class FreqCycle(PointNetwork):
    Options = FreqCycleOptions

    def __init__(self, shape: Shape, options: FreqCycleOptions) -> None:
        super().__init__(shape, options)
        with located("forecast.model.period"):
            self.period = count_steps(options.period, shape.step) if options.period else cycle_steps(shape.step)
        self.segment = options.segment
        self.cycle = nn.Parameter(torch.zeros(self.period, shape.stations * shape.targets))
        self.shares = nn.Parameter(torch.zeros(ceil(shape.lookback / self.segment), shape.lookback // 2 + 1))
        self.layers = feed_forward(shape.lookback, options.hidden, nn.ReLU, shape.horizon)

    def filter(self) -> Tensor:
        """Masking each segment, weighting its spectrum and summing is linear, so it is one ``(time, time)`` matrix."""
        length = self.shape.lookback
        weights = self.shares.softmax(0).repeat_interleave(self.segment, 0)[:length]
        return torch.fft.irfft(weights * torch.fft.rfft(torch.eye(length, device=weights.device)), length)

    def forecast(self, windows: Windows) -> Tensor:
        lookback, horizon = self.shape.lookback, self.shape.horizon
        issued = windows.issued[:: self.cycle.shape[1]] // self.shape.step
        phases = (issued[:, None] + torch.arange(-lookback, horizon, device=issued.device)) % self.period
        cycle = functional.embedding(phases, self.cycle).transpose(1, 2).flatten(0, 1)
        past, future = cycle.split([lookback, horizon], 1)
        return (self.layers((windows.values[..., 0] - past) @ self.filter()) + future)[..., None]
