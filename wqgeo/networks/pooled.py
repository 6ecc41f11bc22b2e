"""`auto`'s network: several small ones side by side, shared by all stations and leads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.core.quantiles import QUANTILES
from wqgeo.networks.layers import OrderedQuantiles

WINDOW_NOISE, LEAD_NOISE = 0.3, 0.1


class Inputs(NamedTuple):
    """In `forward` each has a first axis for the copies, and then one for the windows."""

    stations: Tensor
    state: Tensor  # (feature): how restless, high and complete the window is
    signals: Tensor  # (signal): changes that the series might follow
    ranges: Tensor  # (span, quantile)
    clock: Tensor  # (lead, feature), beginning with the lead itself
    paths: Tensor  # (lead, path), ending with the linear forecast


class PooledNetwork(nn.Module):
    """It does not forecast from nothing: it decides how far to follow each signal and path, and how sure to be."""

    def __init__(
        self, copies: int, width: int, stations: int, state: int, signals: int, clock: int, paths: int
    ) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, gain: float = 0.7) -> nn.Parameter:
            """The last row is the bias."""
            weights = gain * torch.randn(copies, inputs, outputs) / inputs**0.5
            return nn.Parameter(functional.pad(weights, (0, 0, 0, 1)))

        self.sizes = [len(QUANTILES), paths, signals, 2]
        self.encode, self.summarise = layer(state + signals, width), layer(width, width)
        self.by_lead, self.decode = layer(clock + paths, width), layer(width, width)
        self.output = layer(width, sum(self.sizes), 0)
        self.by_station = nn.Parameter(torch.zeros(stations, copies, width))
        self.quantiles = OrderedQuantiles(1)

    def forward(self, inputs: Inputs) -> Tensor:
        """``(copy, window, lead, quantile)``."""

        def linear(values: Tensor, weights: Tensor) -> Tensor:
            return torch.baddbmm(weights[:, -1:], values.flatten(1, -2), weights[:, :-1]).view(*values.shape[:-1], -1)

        state = torch.cat([inputs.state, inputs.signals.asinh()], -1)
        leads = torch.cat([inputs.clock, inputs.paths.asinh()], -1)
        if self.training:  # records are short, and noise keeps the network from learning them by heart
            state, leads = state + WINDOW_NOISE * torch.randn_like(state), leads + LEAD_NOISE * torch.randn_like(leads)
        copies = torch.arange(len(state), device=state.device)[:, None]
        station = functional.embedding(inputs.stations * len(copies) + copies, self.by_station.flatten(0, 1))
        summary = linear(functional.gelu(linear(state, self.encode) + 0.3 * station), self.summarise)
        hidden = (summary[:, :, None] + linear(leads, self.by_lead)).relu()
        hidden = hidden + linear(hidden, self.decode).relu()
        shape, along_paths, along_signals, to_ranges = linear(hidden, self.output).split(self.sizes, -1)

        lead = inputs.clock[..., :1]
        median = 0.7 * inputs.paths[..., -1:] + 0.3 * (along_paths * inputs.paths).sum(-1, keepdim=True)
        median = (
            median + 0.5 * shape[..., :1] + 0.06 * (along_signals * inputs.signals[:, :, None]).sum(-1, keepdim=True)
        )
        quantiles = self.quantiles(torch.cat([median, 0.5 * shape[..., 1:] + 0.4 * lead], -1))
        shares = (to_ranges - 2.5 + lead).sigmoid() / 2
        return quantiles * (1 - shares.sum(-1, keepdim=True)) + shares @ inputs.ranges
