"""XGateFusion (equations 6 to 9) and the paper's ablations of it. Each maps two streams to one."""

import torch
from torch import Tensor, nn

from wqgeo.networks.attention import Attention
from wqgeo.networks.layers import feed_forward

INITIAL_ATTENTION_SHARE = 0.6


def cross_correlation(query: Tensor, key: Tensor) -> Tensor:
    """Circular cross-correlation along time, channel by channel, through the real FFT."""
    spectrum = torch.fft.rfft(query, dim=1) * torch.fft.rfft(key, dim=1).conj()
    return torch.fft.irfft(spectrum, n=query.shape[1], dim=1)


class XGateFusion(nn.Module):
    def __init__(self, width: int, cross_heads: int, heads: int) -> None:
        super().__init__()
        self.temporal = nn.Linear(width, 3 * width)  # query, key and value
        self.image = nn.Linear(width, 3 * width)
        self.scale = (width / cross_heads) ** -0.5
        self.attention_share = nn.Parameter(torch.full((2,), INITIAL_ATTENTION_SHARE))
        self.gate = nn.Linear(2 * width, width)
        self.attention = Attention(width, heads)
        self.residual = nn.Linear(2 * width, width)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return cross_correlation(query, key).tanh() * self.scale * value

    def forward(self, temporal: Tensor, image: Tensor) -> Tensor:
        temporal_query, temporal_key, temporal_value = self.temporal(temporal).chunk(3, -1)
        image_query, image_key, image_value = self.image(image).chunk(3, -1)
        temporal = torch.lerp(temporal, self._attend(temporal_query, image_key, image_value), self.attention_share[0])
        image = torch.lerp(image, self._attend(image_query, temporal_key, temporal_value), self.attention_share[1])
        both = torch.cat([temporal, image], -1)
        fused = torch.lerp(image, temporal, self.gate(both).sigmoid())
        return self.attention(fused) + self.residual(both).relu()


class MlpFusion(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = feed_forward(2 * width, 2 * width, nn.ReLU, width)

    def forward(self, temporal: Tensor, image: Tensor) -> Tensor:
        return self.layers(torch.cat([temporal, image], -1))


class SumFusion(nn.Module):
    def forward(self, temporal: Tensor, image: Tensor) -> Tensor:
        return temporal + image
