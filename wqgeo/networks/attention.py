"""Attention, and the layers that are built round it. Any axes before ``(token, width)`` are batch axes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.networks.layers import Dropout, Linear, feed_forward, linear


class Attention(nn.Module):
    """Multi-head attention on torch's fused kernel."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.project = Linear(width, 3 * width)
        self.output = Linear(width, width)

    def forward(
        self,
        sequence: Tensor,
        memory: Tensor | None = None,
        *,
        causal: bool = False,
        gain: Tensor | None = None,
        shift: Tensor | None = None,
    ) -> Tensor:
        """`sequence` attends to `memory`, or to itself. One that all series share is projected only once.

        With a `gain` for each series and a `shift` for each key, the scores are (gain · QKᵀ + shift) / √d.
        """
        if memory is None:
            query, key, value = self.project(sequence).chunk(3, -1)
        else:
            weights, biases = (part.tensor_split([self.width]) for part in (self.project.weight, self.project.bias))
            key, value = linear(memory, weights[1], biases[1]).chunk(2, -1)
            query = linear(sequence, weights[0], biases[0]).expand(*key.shape[:-2], -1, -1)
        if gain is not None:
            query = query * gain.to(query.dtype)[:, None, None]
        # The CPU's kernel is ten times slower backwards in bfloat16.
        precision = torch.float32 if query.is_cpu else query.dtype
        heads = [
            part.flatten(0, -3).unflatten(-1, (self.heads, -1)).transpose(1, 2).to(precision)
            for part in (query, key, value)
        ]
        mask = None if shift is None else shift.to(precision)[:, None, None] * (self.width // self.heads) ** -0.5
        with torch.autocast("cpu", enabled=False):
            mixed = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], mask, is_causal=causal)
        return self.output(mixed.transpose(1, 2).reshape(query.shape))


class RouterAttention(nn.Module):
    """A few learned routers gather from all tokens and then answer each, at a cost linear in the tokens."""

    def __init__(self, routers: tuple[int, ...], width: int, heads: int, deviation: float) -> None:
        super().__init__()
        self.routers = nn.Parameter(deviation * torch.randn(*routers, width))
        self.gather, self.distribute = Attention(width, heads), Attention(width, heads)

    def forward(self, sequence: Tensor) -> Tensor:
        return self.distribute(sequence, self.gather(self.routers, sequence))


class TransformerLayer(nn.Module):
    """Some attention and a feed-forward block, each added to its input and then normalised."""

    def __init__(self, attention: nn.Module, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.feed_forward = attention, feed_forward(width, hidden)
        self.attended, self.fed = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, sequence: Tensor, *memory: Tensor, **settings: bool) -> Tensor:
        sequence = self.attended(sequence + self.dropout(self.attention(sequence, *memory, **settings)))
        return self.fed(sequence + self.dropout(self.feed_forward(sequence)))


def attention_layer(width: int, heads: int, hidden: int, dropout: float) -> TransformerLayer:
    return TransformerLayer(Attention(width, heads), width, hidden, dropout)
