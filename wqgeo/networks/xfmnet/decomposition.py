"""Trend extraction (equations 3 to 5). The seasonal part is what the trend leaves."""

import torch
from torch import Tensor, nn

EPSILON = 1e-6


class LocTrend(nn.Module):
    """Rebuilds each window from its mean and a soft choice among fixed directions, then averages the overlaps."""

    bases: Tensor
    means: Tensor
    shares: Tensor

    def __init__(self, length: int, window: int, width: int, bases: int) -> None:
        super().__init__()
        self.window = min(window, length)
        offsets = torch.arange(length) - torch.arange(length - self.window + 1)[:, None]
        member = ((offsets >= 0) & (offsets < self.window)).float()  # (window, time)
        self.register_buffer("means", member / self.window, persistent=False)
        self.register_buffer("shares", member / member.sum(0), persistent=False)
        self.register_buffer("bases", torch.eye(bases, width))

    def fit(self, sequence: Tensor) -> None:
        """Take the principal directions of the centred vectors of all local windows."""
        windows = sequence.unfold(1, self.window, 1).transpose(2, 3).double()
        centred = (windows - windows.mean(2, keepdim=True)).flatten(0, 2)
        directions = torch.linalg.eigh(centred.T @ centred).eigenvectors.T.flip(0)[: len(self.bases)]
        # An eigenvector's sign is arbitrary, and would otherwise vary between machines.
        self.bases.copy_(directions * directions.gather(1, directions.abs().argmax(1, keepdim=True)).sign())

    def forward(self, sequence: Tensor) -> Tensor:
        # Expanding the products avoids a (series, window, time, width) tensor. Centring keeps them precise.
        level = sequence.mean(1, keepdim=True)
        vectors = sequence - level
        means = self.means @ vectors
        squares = vectors.square().sum(2)[:, None] + means.square().sum(2)[..., None]
        lengths = torch.baddbmm(squares, means, vectors.transpose(1, 2), alpha=-2).clamp_min(EPSILON)
        along = (self.bases @ vectors.transpose(1, 2))[:, :, None] - (self.bases @ means.transpose(1, 2))[..., None]
        weights = (along * lengths.rsqrt()[:, None]).softmax(1)  # (series, basis, window, time)
        return (weights * self.shares).sum(2).transpose(1, 2) @ self.bases + self.shares.T @ means + level
