"""The fusions that XFMNet's paper compares with. Each maps two ``(series, time, width)`` streams to one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.networks.attention import attention_layer
from wqgeo.networks.layers import feed_forward

DIFFUSED_SHARE = 0.6
BOTTLENECK_TOKENS, BOTTLENECK_LAYERS = 4, 2
RANK = 4


def _with_one(stream: Tensor) -> Tensor:
    return functional.pad(stream, (0, 1), value=1)


class CrossDiffusionFusion(nn.Module):
    """CDA: each stream reads the other through a product of the two self-attention matrices."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, 3 * width) for _ in range(2))
        self.outputs = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(2))
        self.joint = nn.Linear(2 * width, width)

    def forward(self, *streams: Tensor) -> Tensor:
        weights, diffusions, values = [], [], []
        for projection, stream in zip(self.projections, streams, strict=True):
            query, key, value = projection(stream).chunk(3, -1)
            weights.append((query @ key.transpose(1, 2) * query.shape[-1] ** -0.5).softmax(-1))
            scale = weights[-1].sum(1).clamp_min(1e-6).rsqrt()  # the row sums of the transpose
            diffusions.append(scale[..., None] * weights[-1].transpose(1, 2) * scale[:, None])
            values.append(value)
        fused = []
        for own, other in ((0, 1), (1, 0)):
            crossed = DIFFUSED_SHARE * diffusions[own] @ diffusions[other].transpose(1, 2)
            crossed = crossed + (1 - DIFFUSED_SHARE) * (weights[0] + weights[1])
            fused.append(self.outputs[own](torch.cat([weights[own] @ values[own], crossed @ values[other]], -1)))
        return self.joint(torch.cat(fused, -1))


class BottleneckFusion(nn.Module):
    """MBT: the streams meet only in a few shared tokens."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(0.02 * torch.randn(BOTTLENECK_TOKENS, width))
        self.temporal, self.image = (
            nn.ModuleList(attention_layer(width, heads, hidden, 0) for _ in range(BOTTLENECK_LAYERS)) for _ in range(2)
        )
        self.joint = nn.Linear(2 * width, width)

    def forward(self, temporal: Tensor, image: Tensor) -> Tensor:
        tokens, sizes = self.tokens.expand(len(temporal), -1, -1), [temporal.shape[1], BOTTLENECK_TOKENS]
        for temporal_layer, image_layer in zip(self.temporal, self.image, strict=True):
            temporal, from_temporal = temporal_layer(torch.cat([temporal, tokens], 1)).split(sizes, 1)
            image, from_image = image_layer(torch.cat([image, tokens], 1)).split(sizes, 1)
            tokens = (from_temporal + from_image) / 2
        return self.joint(torch.cat([temporal, image], -1))


class TensorFusion(nn.Module):
    """TFN: every product of one feature from each stream, and each feature alone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = feed_forward((width + 1) ** 2, 2 * width, nn.ReLU, width)

    def forward(self, temporal: Tensor, image: Tensor) -> Tensor:
        return self.layers((_with_one(temporal)[..., None] * _with_one(image)[..., None, :]).flatten(2))


class LowRankFusion(nn.Module):
    """LMF: a linear map of that same product, of low rank, without forming it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.temporal, self.image = nn.Linear(width, RANK * width), nn.Linear(width, RANK * width)
        self.weights, self.bias = nn.Parameter(torch.full((RANK,), RANK**-0.5)), nn.Parameter(torch.zeros(width))

    def forward(self, temporal: Tensor, image: Tensor) -> Tensor:
        return (self.temporal(temporal) * self.image(image)).unflatten(-1, (-1, RANK)) @ self.weights + self.bias
