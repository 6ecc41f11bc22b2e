"""The optimiser, and its learning rate at each step."""

from math import cos, pi

import torch
from torch import nn

from wqgeo.networks.options import TrainingOptions

WARM_UP_SHARE = 0.05
ENCODER_RATE_SHARE = 0.03  # pretrained weights are only nudged


def create_optimizer(modules: nn.ModuleDict, options: TrainingOptions, *, graphed: bool) -> torch.optim.Optimizer:
    """A CUDA graph replays fixed numbers, so there each rate is a tensor on the device."""
    groups = []
    for name, module in modules.items():
        rate = options.learning_rate * (ENCODER_RATE_SHARE if name == "encoder" else 1)
        for is_matrix in (True, False):
            if chosen := [p for p in module.parameters() if p.requires_grad and (p.ndim > 1) == is_matrix]:
                held = torch.tensor(rate, device=chosen[0].device) if graphed else rate
                decay = options.weight_decay * is_matrix
                groups.append({"params": chosen, "lr": held, "full_rate": rate, "weight_decay": decay})
    kind = torch.optim.AdamW if options.optimizer == "adamw" else torch.optim.Adam
    fusable = not any(parameter.is_complex() for parameter in modules.parameters())
    return kind(groups, fused=fusable or None, capturable=graphed)


def set_rate(optimizer: torch.optim.Optimizer, share: float) -> None:
    for group in optimizer.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(share * group["full_rate"])
        else:
            group["lr"] = share * group["full_rate"]


def warm_cosine(step: int, total: int) -> float:
    return min(1, (step + 1) / (WARM_UP_SHARE * total)) * (1 + cos(pi * step / total)) / 2


def rate_share(options: TrainingOptions, step: int, steps_per_epoch: int, stalls: int) -> float:
    """The share of the learning rate at a step, after `stalls` epochs that did not improve on the best."""
    if options.schedule == "cosine":
        return warm_cosine(step, steps_per_epoch * options.epochs)
    decays = {"constant": 0, "plateau": stalls, "decay": max(0, step // steps_per_epoch + 1 - options.decay_after)}
    return options.decay ** decays[options.schedule]
