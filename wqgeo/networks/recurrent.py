"""TA-Bi-GRU, and the recurrent networks that its paper compares it with."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.core.steps import cycle_steps
from wqgeo.networks.base import Shape
from wqgeo.networks.layers import CALENDAR_FEATURES
from wqgeo.networks.options import Settings, Share
from wqgeo.networks.point import Normalization, PointNetwork, PointOptions, Windows


class RecurrentOptions(PointOptions):
    PAPER: ClassVar[Settings] = {
        "channels": "independent",
        "normalize": "none",
        "context": False,
        "scaling": "minmax",
        "fill": "lagrange",
        "epochs": 100,
        "patience": 100,
        "learning_rate": 1e-3,
        "schedule": "constant",
        "weight_decay": 1e-5,
    }
    PAPER_LOOKBACK = 14

    width: PositiveInt = 32
    normalize: Normalization = "last"
    context: bool = True  # each step also carries its unnormalised value, whether it is real, and the calendar

    def usual_lookback(self, step: int) -> int:
        return min(max(14, 2 * cycle_steps(step)), 96)


class TABiGRUOptions(RecurrentOptions):
    ABLATIONS: ClassVar[dict[str, Settings]] = {
        "no_attention": {"attention": "none"},
        "one_way": {"bidirectional": False},
        "one_way_no_attention": {"bidirectional": False, "attention": "none"},
    }

    bidirectional: bool = True
    cell: Literal["relu", "tanh"] = "relu"
    attention: Literal["dot", "dense", "none"] = "dot"
    floor: Share = 0.05


class ReluGRU(nn.Module):
    """A GRU whose candidate state passes through ReLU. Both directions advance in one batched product."""

    def __init__(self, channels: int, width: int, directions: int) -> None:
        super().__init__()
        self.directions, self.width = directions, width
        self.inputs = nn.Linear(channels, directions * 3 * width)  # update gate, reset gate and candidate
        self.gates = nn.Parameter(torch.empty(directions, width, 2 * width).uniform_(-1, 1) / width**0.5)
        self.candidate = nn.Parameter(torch.empty(directions, width, width).uniform_(-1, 1) / width**0.5)

    @staticmethod
    def _turn(sequence: Tensor) -> Tensor:
        """Reverse time in the second direction of ``(time, direction, series, width)``."""
        return torch.cat([sequence[:, :1], sequence[:, 1:].flip(0)], 1)

    def forward(self, sequence: Tensor) -> tuple[Tensor, None]:
        steps = self._turn(self.inputs(sequence).unflatten(-1, (self.directions, -1)).permute(1, 2, 0, 3))
        state, states = steps.new_zeros(self.directions, len(sequence), self.width), []
        for to_gates, to_candidate in zip(*steps.split(2 * self.width, -1), strict=True):
            update, reset = torch.baddbmm(to_gates, state, self.gates).sigmoid().chunk(2, -1)
            state = torch.lerp(state, torch.baddbmm(to_candidate, reset * state, self.candidate).relu(), update)
            states.append(state)
        return self._turn(torch.stack(states)).permute(2, 0, 1, 3).flatten(2), None


def floored(weights: Tensor, floor: float) -> Tensor:
    """Drop the weights under the floor, but never the largest, and share their total among the rest."""
    kept = weights * ((weights >= floor) | (weights == weights.amax(-1, keepdim=True)))
    return kept / kept.sum(-1, keepdim=True)


class RecurrentNetwork(PointNetwork):
    def __init__(self, shape: Shape, options: RecurrentOptions) -> None:
        super().__init__(shape, options)
        self.context = options.context
        self.features = 3 * self.channels + CALENDAR_FEATURES if self.context else self.channels

    def steps(self, windows: Windows) -> Tensor:
        if not self.context:
            return windows.values
        return torch.cat([windows.values, windows.original, 1 - windows.observed, windows.calendar], -1)


class TABiGRU(RecurrentNetwork):
    Options = TABiGRUOptions

    def __init__(self, shape: Shape, options: TABiGRUOptions) -> None:
        super().__init__(shape, options)
        self.width, self.attention, self.floor = options.width, options.attention, options.floor
        directions = 1 + options.bidirectional
        self.recurrent = (
            ReluGRU(self.features, options.width, directions)
            if options.cell == "relu"
            else nn.GRU(self.features, options.width, batch_first=True, bidirectional=options.bidirectional)
        )
        width = directions * options.width
        if self.attention == "dense":
            self.score = nn.Sequential(nn.Linear(width, 1), nn.Tanh())
        self.head = nn.Linear(width * (shape.lookback if self.attention == "dot" else 1), shape.horizon * self.targets)

    def summarise(self, states: Tensor) -> Tensor:
        if self.attention == "none":  # each direction's last state
            return torch.cat([states[:, -1, : self.width], states[:, 0, self.width :]], -1)
        if self.attention == "dense":
            scores = self.score(states).transpose(1, 2)
        else:
            scores = states @ states.transpose(1, 2) * states.shape[-1] ** -0.5
        return (floored(scores.softmax(-1), self.floor) @ states).flatten(1)

    def forecast(self, windows: Windows) -> Tensor:
        return self.head(self.summarise(self.recurrent(self.steps(windows))[0])).unflatten(1, (-1, self.targets))


class CausalBlock(nn.Module):
    """Two dilated convolutions that see only the past, and a residual connection."""

    def __init__(self, channels: int, width: int, dilation: int) -> None:
        super().__init__()
        self.reach = 2 * dilation
        self.convolutions = nn.ModuleList(nn.Conv1d(size, width, 3, dilation=dilation) for size in (channels, width))
        self.skip = nn.Identity() if channels == width else nn.Conv1d(channels, width, 1)

    def forward(self, sequence: Tensor) -> Tensor:
        hidden = sequence
        for convolution in self.convolutions:
            hidden = convolution(functional.pad(hidden, (self.reach, 0))).relu()
        return (hidden + self.skip(sequence)).relu()


class CNNLSTM(RecurrentNetwork):
    Options = RecurrentOptions

    def __init__(self, shape: Shape, options: RecurrentOptions) -> None:
        super().__init__(shape, options)
        self.convolutions = self.front(options.width)
        self.recurrent = nn.LSTM(options.width, options.width, batch_first=True)
        self.head = nn.Linear(options.width, shape.horizon * self.targets)

    def front(self, width: int) -> nn.Module:
        return nn.Sequential(nn.Conv1d(self.features, width, 3, padding=1), nn.ReLU())

    def forecast(self, windows: Windows) -> Tensor:
        local = self.convolutions(self.steps(windows).transpose(1, 2)).transpose(1, 2)
        return self.head(self.recurrent(local)[0][:, -1]).unflatten(1, (-1, self.targets))


class DeepTCNLSTM(CNNLSTM):
    def front(self, width: int) -> nn.Module:
        return nn.Sequential(*(CausalBlock(width if level else self.features, width, 2**level) for level in range(4)))
