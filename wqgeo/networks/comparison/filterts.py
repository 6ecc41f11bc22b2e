"""FilterTS: each channel's spectrum is filtered by the other channels' peaks and by the training set's."""

from typing import ClassVar, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.networks.base import Shape
from wqgeo.networks.options import Settings, Share
from wqgeo.networks.point import PointNetwork, PointOptions, Windows
from wqgeo.windows.batches import Batch


class FilterTSOptions(PointOptions):
    PAPER: ClassVar[Settings] = {"learning_rate": 1e-3}

    channels: Literal["independent", "station", "all"] = "all"
    width: int = Field(128, ge=2)
    peak_quantile: Share = 0.9
    static_peaks: PositiveInt = 10


def sparse_shares(weights: Tensor) -> Tensor:
    """Complex weights whose parts are not negative and whose magnitudes sum to one along each row."""
    kept = torch.view_as_complex(weights.relu())
    return torch.polar(kept.abs().softmax(-1), kept.angle())


class ByPart(nn.Module):
    """One module for the real part and one for the imaginary part."""

    def __init__(self, real: nn.Module, imaginary: nn.Module) -> None:
        super().__init__()
        self.real, self.imaginary = real, imaginary

    def forward(self, spectrum: Tensor) -> Tensor:
        return torch.complex(self.real(spectrum.real).float(), self.imaginary(spectrum.imag).float())


class FilterTS(PointNetwork):
    Options = FilterTSOptions
    preparation_series = 30_000
    bands: Tensor

    def __init__(self, shape: Shape, options: FilterTSOptions) -> None:
        super().__init__(shape, options)
        channels, width = self.channels, options.width
        self.peak_quantile, self.static_peaks = options.peak_quantile, min(options.static_peaks, width)
        self.embedding = nn.Sequential(
            ByPart(*(nn.Linear(shape.lookback + 1, width) for _ in range(2))),
            ByPart(*(nn.LayerNorm(width) for _ in range(2))),
        )
        self.amplitudes = nn.Parameter(torch.ones(2, channels, width))  # of the dynamic and the static filter
        self.dynamic_weights = nn.Parameter(torch.randn(channels, channels, 2))
        self.static_weights = nn.Parameter(torch.randn(channels, width, 2))
        self.dynamic_share = nn.Parameter(torch.full((channels, 1), 0.5))
        self.mixture = nn.Parameter(torch.zeros(3, channels, 1))
        self.register_buffer("bands", torch.ones(channels, width))
        self.mixed = ByPart(*(nn.LayerNorm(width) for _ in range(2)))
        self.projection = nn.Parameter(torch.empty(width, width, 2).uniform_(-1, 1) / width**0.5)
        self.head = nn.Linear(2 * width, shape.horizon)

    def _spectrum(self, values: Tensor) -> Tensor:
        return torch.fft.rfft(values.transpose(1, 2), 2 * self.shape.lookback)

    def prepare(self, batch: Batch[Tensor]) -> None:
        strength = self._spectrum(self.windows(batch)[0].values).abs().mean(0)
        strength = functional.interpolate(strength[None], self.bands.shape[1], mode="linear")[0]
        peaks = strength.topk(self.static_peaks).indices
        self.bands.copy_(((torch.arange(strength.shape[1], device=peaks.device) - peaks[..., None]).abs() <= 1).sum(1))

    def forecast(self, windows: Windows) -> Tensor:
        spectrum = self.embedding(self._spectrum(windows.values))
        strength = spectrum.detach().abs()
        peaks = spectrum * (strength > strength.quantile(self.peak_quantile, -1, keepdim=True))
        crossed = self.amplitudes[0] * spectrum * (sparse_shares(self.dynamic_weights) @ peaks.conj())
        dynamic = spectrum + self.dynamic_share * (crossed - spectrum)
        static = spectrum * (self.amplitudes[1] * self.bands * sparse_shares(self.static_weights))
        shares = self.mixture.softmax(0)
        mixed = self.mixed(shares[0] * spectrum + shares[1] * static + shares[2] * dynamic) + spectrum
        projected = mixed[:, : self.targets] @ torch.view_as_complex(self.projection)
        return self.head(torch.cat([projected.real, projected.imag], -1)).transpose(1, 2)
