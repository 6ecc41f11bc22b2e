"""iTransformer: each channel's whole window is a token, and so is each calendar feature's."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from wqgeo.networks.attention import attention_layer
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import Dropout
from wqgeo.networks.options import Settings, Share
from wqgeo.networks.point import PointNetwork, PointOptions, Windows


class ITransformerOptions(PointOptions):
    PAPER: ClassVar[Settings] = {"width": 256, "hidden": 256}

    channels: Literal["independent", "station", "all"] = "all"
    width: PositiveInt = 64
    hidden: PositiveInt = 128
    heads: PositiveInt = 8
    layers: PositiveInt = 2
    dropout: Share = 0.1


class ITransformer(PointNetwork):
    Options = ITransformerOptions

    def __init__(self, shape: Shape, options: ITransformerOptions) -> None:
        super().__init__(shape, options)
        self.encoder = nn.Sequential(
            nn.Linear(shape.lookback, options.width),
            Dropout(options.dropout),
            *(
                attention_layer(options.width, options.heads, options.hidden, options.dropout)
                for _ in range(options.layers)
            ),
            nn.LayerNorm(options.width),
        )
        self.head, self.calendar = nn.Linear(options.width, shape.horizon), options.calendar != "none"

    def forecast(self, windows: Windows) -> Tensor:
        series = torch.cat([windows.values, windows.calendar], -1) if self.calendar else windows.values
        tokens = self.encoder(series.transpose(1, 2))
        return self.head(tokens[:, : self.targets]).transpose(1, 2)
