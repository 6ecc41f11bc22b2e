"""HarmonicFormer as it is usually written: torch's own layers, and a DataLoader that cuts one window at a time."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from wqgeo.networks.harmonicformer import HarmonicFormer


class Windows(Dataset):
    def __init__(self, values: np.ndarray, lookback: int, horizon: int) -> None:
        self.values, self.lookback, self.horizon = values, lookback, horizon

    def __len__(self) -> int:
        return len(self.values) - self.lookback - self.horizon + 1

    def __getitem__(self, first: int) -> tuple[np.ndarray, np.ndarray]:
        issue = first + self.lookback
        return self.values[first:issue], self.values[issue : issue + self.horizon]


def loader(values: np.ndarray, lookback: int, horizon: int) -> DataLoader:
    return DataLoader(Windows(values, lookback, horizon), batch_size=32, shuffle=True, drop_last=True)


def _linear(ours: nn.Linear) -> nn.Linear:
    linear = nn.Linear(ours.in_features, ours.out_features)
    linear.weight, linear.bias = ours.weight, ours.bias
    return linear


def _attention(ours: nn.Module) -> nn.MultiheadAttention:
    attention = nn.MultiheadAttention(ours.width, ours.heads, batch_first=True)
    attention.in_proj_weight, attention.in_proj_bias = ours.project.weight, ours.project.bias
    attention.out_proj.weight, attention.out_proj.bias = ours.output.weight, ours.output.bias
    return attention


class Layer(nn.Module):
    """Like ours it drops no attention weights, which would slow it further."""

    def __init__(self, ours: nn.Module) -> None:
        super().__init__()
        self.routers, self.dropout = ours.attention.routers, nn.Dropout(ours.dropout.p)
        self.gather, self.distribute = _attention(ours.attention.gather), _attention(ours.attention.distribute)
        self.attended, self.fed = ours.attended, ours.fed
        self.feed_forward = nn.Sequential(_linear(ours.feed_forward[0]), nn.GELU(), _linear(ours.feed_forward[2]))

    def forward(self, phases: Tensor) -> Tensor:
        gathered, _ = self.gather(self.routers.expand(len(phases), -1, -1), phases, phases)
        phases = self.attended(phases + self.dropout(self.distribute(phases, gathered, gathered)[0]))
        return self.fed(phases + self.dropout(self.feed_forward(phases)))


class PlainHarmonicFormer(nn.Module):
    """Takes over the weights of ours, so that the two can be shown to be one function."""

    def __init__(self, ours: HarmonicFormer) -> None:
        super().__init__()
        self.period, self.horizon = ours.period, ours.shape.horizon
        self.embedding, self.window, self.predictor = ours.embedding, ours.window, ours.predictor
        self.register_buffer("waves", ours.window_waves)
        self.layers = nn.Sequential(*map(Layer, ours.layers))

    def forward(self, values: Tensor) -> Tensor:
        """From ``(window, time, station)`` to ``(window, lead, station)``."""
        mean, spread = values.mean(1, keepdim=True), (values.var(1, keepdim=True, correction=0) + 1e-5).sqrt()
        tokens = ((values - mean) / spread).transpose(1, 2).flatten(0, 1).unflatten(1, (-1, self.period))
        phases = self.layers(self.embedding(tokens.transpose(1, 2)) + self.window(self.waves))
        leads = self.predictor(phases).transpose(1, 2).flatten(1)[:, : self.horizon]
        return leads.unflatten(0, (len(values), -1)).transpose(1, 2) * spread + mean


def trainer(network: nn.Module, device: str):
    """A function that learns from one of the loader's batches."""
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)

    def step(batch: list[Tensor]) -> float:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(network(batch[0].to(device)), batch[1].to(device))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
