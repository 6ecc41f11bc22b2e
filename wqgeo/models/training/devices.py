"""Choosing a device, and seeding it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from wqgeo.core.errors import WqgeoError


def has_device(name: str) -> bool:
    kind, _, index = name.partition(":")
    return name == "cpu" or (kind == "cuda" and (index or "0") in map(str, range(torch.cuda.device_count())))


def choose_device(name: str) -> torch.device:
    name = name if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
    if not has_device(name):
        raise WqgeoError(f"forecast.model.device: this machine has no device '{name}'. Use auto, cpu or cuda:N.")
    # With its number, because each thread has a current GPU of its own.
    return torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else torch.device(name)


def forecasting_device(name: str) -> torch.device:
    """A model that was trained on a GPU still forecasts where there is none."""
    return choose_device(name if has_device(name) else "auto")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def generators(device: torch.device) -> dict[str, torch.Generator]:
    """Those that a step on this device draws from."""
    on_gpu = {"cuda": torch.cuda.default_generators[device.index]} if device.type == "cuda" else {}
    return {"cpu": torch.default_generator} | on_gpu
