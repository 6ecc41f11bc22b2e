"""What the training loop expects of a network."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from wqgeo.core.steps import HOUR
from wqgeo.networks.options import TrainingOptions
from wqgeo.windows.batches import Batch


@dataclass(frozen=True)
class Shape:
    lookback: int
    horizon: int
    stations: int
    variables: int  # the targets come first
    targets: int
    outputs: int  # for each target and lead: one value, or one for each quantile
    image_features: int = 0  # for each frame
    step: int = HOUR


class Network(nn.Module):
    """Maps a `Batch` to ``(window, lead, station, target, output)`` in scaled units."""

    Options: ClassVar[type[TrainingOptions]] = TrainingOptions
    preparation_series: ClassVar[int] = 512  # about how many station windows `prepare` is given

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__()
        self.shape = shape

    def prepare(self, batch: Batch[Tensor]) -> None:
        """Fit whatever is fixed before training, from a sample of training windows."""
