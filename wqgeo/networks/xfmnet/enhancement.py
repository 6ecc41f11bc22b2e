"""Multiscale enhancement: seasonal detail flows from fine scales to coarse, and trend the other way."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.networks.layers import feed_forward

KERNELS = (3, 5, 7)


class Resampler(nn.Module):
    """Halves or doubles the time axis by a learned blend of a convolution path and a linear path."""

    def __init__(self, length: int, new_length: int, width: int) -> None:
        super().__init__()
        self.doubles = new_length > length
        self.kernels = nn.ParameterList(
            torch.empty(width, width, size).uniform_(-1, 1) / (width * size) ** 0.5 for size in KERNELS
        )
        self.bias = nn.Parameter(torch.zeros(width))
        self.kernel_choice = nn.Parameter(torch.zeros(len(KERNELS)))
        self.pointwise = nn.Linear(width, width)
        self.along_time = feed_forward(length, new_length, outputs=new_length)
        self.path_choice = nn.Parameter(torch.zeros(2))

    def forward(self, sequence: Tensor) -> Tensor:
        # A weighted sum of convolutions is one convolution with the weighted sum of their kernels.
        reach = KERNELS[-1] // 2
        padded = [functional.pad(kernel, [reach - kernel.shape[-1] // 2] * 2) for kernel in self.kernels]
        kernel = torch.stack(padded, -1) @ self.kernel_choice.softmax(0)
        channels = sequence.transpose(1, 2)
        if self.doubles:
            local = functional.conv_transpose1d(channels, kernel, self.bias, 2, reach, output_padding=1)
        else:
            local = functional.conv1d(channels, kernel, self.bias, 2, reach)
        convolved = self.pointwise(functional.gelu(local).transpose(1, 2))
        return torch.lerp(convolved, self.along_time(channels).transpose(1, 2), self.path_choice.softmax(0)[1])


class Enhancement(nn.Module):
    """Passes one stream's parts between scales. Lists run from the finest scale to the coarsest."""

    def __init__(self, lengths: Sequence[int], width: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(Resampler(fine, coarse, width) for fine, coarse in pairwise(lengths))
        self.up = nn.ModuleList(Resampler(coarse, fine, width) for fine, coarse in pairwise(lengths))

    def forward(self, seasons: Sequence[Tensor], trends: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        seasons, trends = list(seasons), list(trends)
        for level, down in enumerate(self.down):
            seasons[level + 1] = seasons[level + 1] + down(seasons[level])
        for level, up in reversed(list(enumerate(self.up))):
            trends[level] = trends[level] + up(trends[level + 1])
        return seasons, trends
