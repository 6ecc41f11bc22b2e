"""Losses that count observed values only."""

from functools import cache

import torch
from torch import Tensor, nn

from wqgeo.core.quantiles import QUANTILES

CRITICAL_WEIGHT = 1.2


@cache
def _levels(device: torch.device, dtype: torch.dtype) -> Tensor:
    """Kept, because a copy to a GPU makes the host wait for it."""
    return torch.tensor(QUANTILES, dtype=dtype, device=device)


def pinball(error: Tensor) -> Tensor:
    """Twice the mean pinball loss of the observation less each quantile."""
    return 2 * (error * (_levels(error.device, error.dtype) - (error < 0).to(error.dtype))).mean(-1)


def masked_loss(
    output: Tensor, observed: Tensor, *, huber: bool = False, critical: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The summed loss over the observed values, and their number.

    One output is scored by squared error or Huber's loss; one for each quantile, by twice the mean
    pinball loss. Values outside the two `critical` bounds weigh more.
    """
    known = ~observed.isnan()
    error = observed.nan_to_num()[..., None] - output
    if output.shape[-1] > 1:
        loss = pinball(error)
    elif huber:
        loss = nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none").squeeze(-1)
    else:
        loss = error.squeeze(-1).square()
    if critical is not None:
        loss = loss * torch.where((observed < critical[0]) | (observed > critical[1]), CRITICAL_WEIGHT, 1)
    return (loss * known).sum(), known.sum()
