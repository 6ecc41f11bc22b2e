"""TimeKAN: frequency bands, each learned by a Chebyshev network whose order grows with the frequency."""

from typing import ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from wqgeo.networks.base import Shape
from wqgeo.networks.layers import CircularConvolution, Dropout, pool_time, require_halving, window_statistics
from wqgeo.networks.options import Settings, Share
from wqgeo.networks.point import IndependentOptions, PointNetwork, Windows


class TimeKANOptions(IndependentOptions):
    PAPER: ClassVar[Settings] = {"learning_rate": 0.01, "batch_size": 128, "schedule": "cosine", "patience": 10}

    affine: bool = True
    width: PositiveInt = 16
    layers: PositiveInt = 2
    levels: int = Field(2, ge=0, le=8)
    dropout: Share = 0.1


def upsample(sequence: Tensor) -> Tensor:
    """Twice the steps at half the amplitude, by padding the spectrum with zeros. A matrix is the faster form."""
    length = sequence.shape[1]
    return torch.fft.irfft(torch.fft.rfft(torch.eye(length, device=sequence.device)), 2 * length).T @ sequence


class Band(nn.Module):
    def __init__(self, width: int, order: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, (1, 3), padding=(0, 1), groups=width, bias=False)
        self.coefficients = nn.Parameter(torch.randn(order + 1, width, width) / (width * (order + 1)))

    def forward(self, band: Tensor) -> Tensor:
        result = self.local(band[:, None].permute(0, 3, 1, 2))[:, :, 0].transpose(1, 2) + self.coefficients[0].sum(0)
        if len(self.coefficients) > 1:
            squashed = band.tanh().tanh()
            previous, term = 1.0, squashed
            for order, coefficients in enumerate(self.coefficients[1:]):
                if order:
                    previous, term = term, 2 * squashed * term - previous  # type: ignore[assignment]
                result = result + term @ coefficients
        return result


class Block(nn.Module):
    """Takes and gives the levels from the coarsest to the finest."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.bands = nn.ModuleList(Band(width, order) for order in range(levels + 1))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        rebuilt = [self.bands[0](levels[0])]
        for index in range(1, len(levels)):
            rebuilt.append(self.bands[index](levels[index] - upsample(levels[index - 1])) + upsample(rebuilt[-1]))
        return rebuilt


class TimeKAN(PointNetwork):
    Options = TimeKANOptions

    def __init__(self, shape: Shape, options: TimeKANOptions) -> None:
        super().__init__(shape, options)
        require_halving(shape.lookback, options.levels, "timekan")
        series = shape.stations * shape.targets
        self.gains = nn.ParameterList(torch.ones(series) for _ in range(options.levels))
        self.shifts = nn.ParameterList(torch.zeros(series) for _ in range(options.levels))
        self.embedding = nn.Sequential(CircularConvolution(1, options.width), Dropout(options.dropout))
        self.blocks = nn.Sequential(*(Block(options.width, options.levels) for _ in range(options.layers)))
        self.across_width, self.along_time = nn.Linear(options.width, 1), nn.Linear(shape.lookback, shape.horizon)

    def forecast(self, windows: Windows) -> Tensor:
        levels, pooled = [windows.values], windows.original
        for gain, shift in zip(self.gains, self.shifts, strict=True):
            pooled = pool_time(pooled, 2)
            mean, spread = window_statistics(pooled)
            normalised = ((pooled - mean) / spread).unflatten(0, (-1, len(gain)))
            levels.insert(0, (normalised * gain[:, None, None] + shift[:, None, None]).flatten(0, 1))
        finest = self.blocks([self.embedding(level) for level in levels])[-1]
        # The two linear maps commute, and this order is the cheaper.
        return self.along_time(self.across_width(finest)[..., 0])[..., None]
