"""What the training loop expects of a network."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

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


class Network(nn.Module):
    """Maps a `Batch` to ``(window, lead, station, target, output)`` in scaled units."""

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__()
        self.shape = shape

    def prepare(self, batch: Batch[Tensor]) -> None:
        """Fit whatever is fixed before training, from a sample of training windows."""
