"""FT-Crossformer: Crossformer inside an affine transform, reading a spectrum that favours stable frequencies."""

from typing import ClassVar, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from wqgeo.networks.base import Shape
from wqgeo.networks.crossformer import Crossformer
from wqgeo.networks.options import Settings
from wqgeo.networks.point import PointNetwork, Windows
from wqgeo.networks.transformer import EncoderDecoder, TransformerOptions
from wqgeo.windows.batches import Batch

LONG_HORIZON = 168


class FTCrossformerOptions(TransformerOptions):
    PAPER: ClassVar[Settings] = {
        "width": 256,
        "hidden": 512,
        "layers": 3,
        "routers": 10,
        "dropout": 0.2,
        "normalize": "revin",
        "channels": "all",
        "integrate": False,
        "calendar": "none",
        "epochs": 20,
    }
    ABLATIONS: ClassVar[dict[str, Settings]] = {
        "no_fdw": {"weighting": "none"},
        "no_dtim": {"normalize": "none"},
        "no_dseta": {"backbone": "transformer"},
        "no_fdw_no_dtim": {"weighting": "none", "normalize": "none"},
    }

    affine: bool = True
    weighting: Literal["dense", "diagonal", "none"] = "dense"
    stability: PositiveFloat | None = None  # the largest stable coefficient of variation; by default the median
    integrate: bool = True  # sum the weighted differences up again, which the paper does not
    backbone: Literal["crossformer", "transformer"] = "crossformer"
    segment: PositiveInt | None = None  # by default 6 steps, or 24 for a long horizon
    routers: PositiveInt = 4

    def usual_lookback(self, step: int) -> int:
        return 96


class FrequencyWeighting(nn.Module):
    """Multiplies the real and the imaginary part of the differences' spectrum by linear maps of themselves."""

    stable: Tensor

    def __init__(self, lookback: int, channels: int, options: FTCrossformerOptions) -> None:
        super().__init__()
        self.threshold, self.integrate = options.stability, options.integrate
        bins = lookback // 2 + 1
        self.weights = nn.Parameter(torch.zeros(2, bins, bins if options.weighting == "dense" else 1))
        self.biases = nn.Parameter(torch.ones(2 * bins * channels))  # flat, because weight decay spares vectors
        self.register_buffer("stable", torch.ones(bins, channels, dtype=torch.bool))

    def fit(self, values: Tensor) -> None:
        """Open the frequencies whose magnitude varies least between these windows, and shut the others."""
        deviation, mean = torch.std_mean(torch.fft.rfft(values, dim=1).abs()[:, 1:], 0, correction=0)
        if len(variation := deviation / mean.clamp_min(1e-12)):
            self.stable[1:] = variation <= (self.threshold or variation.quantile(0.5, dim=0))
        self.biases.copy_(self.stable.expand(2, -1, -1).flatten())

    def forward(self, values: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(values.diff(dim=1, prepend=values[:, :1]), dim=1, norm="ortho")
        parts = torch.stack([spectrum.real, spectrum.imag], 1)  # (series, part, frequency, channel)
        is_diagonal = self.weights.shape[-1] == 1
        gains = self.weights * parts if is_diagonal else torch.einsum("pkj,spjc->spkc", self.weights, parts)
        weighted = parts * (gains + self.biases.view(parts.shape[1:]))
        changes = torch.fft.irfft(torch.complex(*weighted.unbind(1)), values.shape[1], dim=1, norm="ortho")
        return values[:, :1] + changes.cumsum(1) if self.integrate else changes


class FTCrossformer(PointNetwork):
    Options = FTCrossformerOptions
    preparation_series = 30_000

    def __init__(self, shape: Shape, options: FTCrossformerOptions) -> None:
        super().__init__(shape, options)
        weighs = options.weighting != "none"
        self.weighting = FrequencyWeighting(shape.lookback, self.channels, options) if weighs else None
        self.backbone: nn.Module
        if options.backbone == "crossformer":
            segment = options.segment or (6 if shape.horizon < LONG_HORIZON else 24)
            self.backbone = Crossformer(shape, self.channels, segment, options.routers, options)
        else:
            self.backbone = EncoderDecoder(shape, self.channels, self.targets, options)

    def prepare(self, batch: Batch[Tensor]) -> None:
        if self.weighting is not None:
            self.weighting.fit(self.windows(batch)[0].values)

    def forecast(self, windows: Windows) -> Tensor:
        values = windows.values if self.weighting is None else self.weighting(windows.values)
        return self.backbone(values if isinstance(self.backbone, Crossformer) else windows._replace(values=values))
