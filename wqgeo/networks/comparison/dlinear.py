"""DLinear: one linear map for the trend and one for the rest."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor, nn

from wqgeo.networks.base import Shape
from wqgeo.networks.layers import MovingAverage
from wqgeo.networks.options import Settings
from wqgeo.networks.point import IndependentOptions, Normalization, PointNetwork, Windows


class DLinearOptions(IndependentOptions):
    PAPER: ClassVar[Settings] = {"normalize": "none", "learning_rate": 5e-3}

    normalize: Normalization = "last"
    kernel: PositiveInt = 25


class DLinear(PointNetwork):
    Options = DLinearOptions

    def __init__(self, shape: Shape, options: DLinearOptions) -> None:
        super().__init__(shape, options)
        self.average = MovingAverage(shape.lookback, options.kernel)
        self.seasonal, self.trend = (nn.Linear(shape.lookback, shape.horizon) for _ in range(2))

    def forecast(self, windows: Windows) -> Tensor:
        values = windows.values[..., 0]
        trend = values @ self.average.means.T
        return (self.seasonal(values - trend) + self.trend(trend))[..., None]
