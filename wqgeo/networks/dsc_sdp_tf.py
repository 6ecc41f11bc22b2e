"""DSC-SDP-TF: a Transformer with stationarisation, de-stationary attention and embedded decomposition."""

from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from wqgeo.networks.base import Shape
from wqgeo.networks.layers import CircularConvolution, window_statistics
from wqgeo.networks.options import Settings
from wqgeo.networks.point import PointNetwork, Windows
from wqgeo.networks.transformer import EncoderDecoder, TransformerOptions

PROJECTOR_WIDTH = 128
LARGEST_EXPONENT = 5.0


class DscSdpTfOptions(TransformerOptions):
    PAPER: ClassVar[Settings] = {
        "width": 64,
        "layers": 3,
        "normalize": "revin",
        "calendar": "none",
        "epochs": 200,
        "patience": 200,
        "schedule": "constant",
        "fill": "mean",
        "constant_run": "3D",
        "max_missing": 0.7,
        "min_correlation": 0.05,
    }
    PAPER_LOOKBACK = 60
    ABLATIONS: ClassVar[dict[str, Settings]] = {
        "no_dsc": {"normalize": "none", "destationary": False},
        "no_sdp": {"decompose": False},
        "no_dsc_no_sdp": {"normalize": "none", "destationary": False, "decompose": False},
    }

    destationary: bool = True
    decompose: bool = True
    kernel: PositiveInt = 7


class Projector(nn.Module):
    """Learns what normalisation took from the attention scores, from the original window and one statistic."""

    def __init__(self, lookback: int, channels: int, outputs: int) -> None:
        super().__init__()
        self.summary = CircularConvolution(lookback, 1)
        self.layers = nn.Sequential(
            nn.Linear(2 * channels, PROJECTOR_WIDTH),
            nn.ReLU(),
            nn.Linear(PROJECTOR_WIDTH, PROJECTOR_WIDTH),
            nn.ReLU(),
            nn.Linear(PROJECTOR_WIDTH, outputs, bias=False),
        )

    def forward(self, original: Tensor, statistic: Tensor) -> Tensor:
        return self.layers(torch.cat([self.summary(original.transpose(1, 2))[..., 0], statistic[:, 0]], -1))


class DscSdpTf(PointNetwork):
    Options = DscSdpTfOptions

    def __init__(self, shape: Shape, options: DscSdpTfOptions) -> None:
        super().__init__(shape, options)
        kernel = options.kernel if options.decompose else None
        self.backbone = EncoderDecoder(shape, self.channels, self.targets, options, kernel)
        self.destationary = options.destationary
        if self.destationary:
            self.tau = Projector(shape.lookback, self.channels, 1)
            self.delta = Projector(shape.lookback, self.channels, shape.lookback)

    def forecast(self, windows: Windows) -> Tensor:
        if not self.destationary:
            return self.backbone(windows)
        mean, spread = window_statistics(windows.original)
        tau = self.tau(windows.original, spread)[:, 0].clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp()
        return self.backbone(windows, tau, self.delta(windows.original, mean))
