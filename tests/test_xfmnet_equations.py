"""XFMNet's blocks against direct, looping computations of the paper's equations."""

import numpy as np
import pytest
import torch
from helpers import close, scrambled
from torch.nn import functional

from wqgeo.networks.base import Shape
from wqgeo.networks.layers import MovingAverage
from wqgeo.networks.xfmnet.decomposition import LocTrend
from wqgeo.networks.xfmnet.embedding import FrameTokens, MultiscaleEmbedding, Streams
from wqgeo.networks.xfmnet.enhancement import Enhancement, Resampler
from wqgeo.networks.xfmnet.fusion import XGateFusion
from wqgeo.networks.xfmnet.network import FusionStage, XFMNet
from wqgeo.networks.xfmnet.options import XFMNetOptions
from wqgeo.windows.batches import Batch


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def batch(windows=2, stations=3, lookback=16):
    values = torch.randn(windows, lookback, stations, 1)
    frames = torch.randint(0, 5, (windows, lookback))
    return Batch(
        values,
        torch.ones_like(values),
        torch.rand(windows, lookback, 4),
        torch.zeros(windows),
        frames,
        torch.randn(5, 6),
    )


def network(**options):
    return scrambled(XFMNet(Shape(16, 5, 3, 1, 1, 1, 6), XFMNetOptions(**options)))


def test_equations_1_and_2_pool_both_modalities_together():
    tokens, embedding = scrambled(FrameTokens(6, 4, 0)), scrambled(MultiscaleEmbedding(1, 4, 8, 2, 0))
    values, features, calendar = torch.randn(1, 8, 1), torch.randn(8, 6), torch.randn(1, 8, 4)
    for level, scale in enumerate(embedding(values, tokens(torch.arange(8)[None], features), calendar)):
        size = 2**level
        for time in range(8 // size):
            steps = slice(time * size, (time + 1) * size)
            position = torch.tensor([np.sin(time), np.cos(time), np.sin(time / 100), np.cos(time / 100)]).float()
            pooled = values[0, steps].mean(0), tokens.project(features[steps].mean(0))
            for stream, part, value in zip(scale, (embedding.temporal, embedding.image), pooled, strict=False):
                close(stream[0, time], part.value(value) + position + part.periodic(calendar[0, time * size]))
        both = functional.pad(torch.cat(scale[:2], -1).transpose(1, 2), (1, 1))
        weight = torch.cat(embedding.joint.weight.unbind(-1), 1)
        close(scale.joint, functional.conv1d(both, weight, embedding.joint.bias).transpose(1, 2))


@pytest.mark.parametrize(("length", "window"), [(12, 5), (6, 27)])
def test_equations_3_to_5_local_trend(length, window):
    block, sequence = LocTrend(length, window, 6, 3), torch.randn(2, length, 6) + 30
    block.fit(sequence)
    size = min(window, length)
    total, count = torch.zeros_like(sequence), torch.zeros(length, 1)
    for first in range(length - size + 1):
        mean = sequence[:, first : first + size].mean(1)
        for time in range(first, first + size):
            cosines = [functional.cosine_similarity(sequence[:, time] - mean, basis[None]) for basis in block.bases]
            total[:, time] += torch.stack(cosines, 1).softmax(1) @ block.bases + mean
            count[time] += 1
    close(block(sequence), total / count)


def test_the_bases_are_principal_directions_and_are_not_learned():
    block, sequence = LocTrend(10, 4, 5, 2), torch.randn(20, 10, 5) * torch.tensor([1, 9, 1, 4, 1]) + 50
    block.fit(sequence)
    windows = torch.cat([sequence[:, first : first + 4] for first in range(7)])
    directions = torch.linalg.svd((windows - windows.mean(1, keepdim=True)).flatten(0, 1)).Vh[:2]
    close((block.bases @ directions.T).abs(), torch.eye(2))
    assert (list(block.parameters()), list(block.state_dict())) == ([], ["bases"])


def test_a_flat_window_has_a_finite_trend_and_gradient():
    sequence = torch.ones(1, 8, 4, requires_grad=True)
    LocTrend(8, 3, 4, 2)(sequence).square().sum().backward()
    assert sequence.grad.isfinite().all()


def test_moving_average():
    sequence = torch.randn(2, 30, 3)
    padded = functional.pad(sequence.transpose(1, 2), (12, 12), mode="replicate")
    close(MovingAverage(30, 25)(sequence), functional.avg_pool1d(padded, 25, 1).transpose(1, 2))


@pytest.mark.parametrize(("length", "new_length"), [(8, 4), (4, 8)])
def test_resampling_blends_three_kernels_and_a_linear_path(length, new_length):
    block, sequence = scrambled(Resampler(length, new_length, 3)), torch.randn(2, length, 3)
    channels, local = sequence.transpose(1, 2), 0
    for share, kernel in zip(block.kernel_choice.softmax(0), block.kernels, strict=True):
        if new_length < length:
            local += share * functional.conv1d(channels, kernel, block.bias, 2, kernel.shape[-1] // 2)
        else:
            local += share * functional.conv_transpose1d(channels, kernel, block.bias, 2, kernel.shape[-1] // 2, 1)
    paths = block.pointwise(functional.gelu(local).transpose(1, 2)), block.along_time(channels).transpose(1, 2)
    close(block(sequence), sum(share * path for share, path in zip(block.path_choice.softmax(0), paths, strict=True)))


def test_seasons_flow_to_coarser_scales_and_trends_to_finer():
    block = Enhancement([8, 4, 2], 3)
    season, trend = ([torch.randn(1, length, 3) for length in (8, 4, 2)] for _ in range(2))
    middle_season, middle_trend = season[1] + block.down[0](season[0]), trend[1] + block.up[1](trend[2])
    seasons, trends = block(season, trend)
    close(seasons, [season[0], middle_season, season[2] + block.down[1](middle_season)])
    close(trends, [trend[0] + block.up[0](middle_trend), middle_trend, trend[2]])


@pytest.mark.parametrize("length", [6, 7])
def test_equations_6_to_9_gated_fusion(length):
    block = scrambled(XGateFusion(8, 2, 4))
    temporal, image = torch.randn(2, 3, length, 8)

    def attend(query, key, value):
        lags = [sum(query[:, (time + lag) % length] * key[:, time] for time in range(length)) for lag in range(length)]
        return torch.stack(lags, 1).tanh() / 2 * value

    (query_t, key_t, value_t), (query_i, key_i, value_i) = (
        block.temporal(temporal).split(8, -1),
        block.image(image).split(8, -1),
    )
    alpha_t, alpha_i = block.attention_share
    mixed_t = alpha_t * attend(query_t, key_i, value_i) + (1 - alpha_t) * temporal
    mixed_i = alpha_i * attend(query_i, key_t, value_t) + (1 - alpha_i) * image
    both = torch.cat([mixed_t, mixed_i], -1)
    gate = block.gate(both).sigmoid()
    fused = gate * mixed_t + (1 - gate) * mixed_i

    reference = torch.nn.MultiheadAttention(8, 4, batch_first=True)
    reference.in_proj_weight, reference.in_proj_bias = block.attention.project.weight, block.attention.project.bias
    reference.out_proj = block.attention.output
    close(block(temporal, image), reference(fused, fused, fused)[0] + block.residual(both).relu())


def test_the_stage_recombines_season_and_trend():
    stage, streams = scrambled(FusionStage([8], XFMNetOptions())), Streams(*torch.randn(3, 2, 8, 16))
    trends = [decomposer(stream) for decomposer, stream in zip(stage.decomposers, streams, strict=True)]
    seasons = [stream - trend for stream, trend in zip(streams, trends, strict=True)]
    season = stage.seasonal_fusions[0](*seasons[:2]) + seasons[2]
    trend = stage.trend_fusions[0](*trends[:2]) + trends[2]
    alpha = stage.seasonal_share[0]
    close(stage([streams])[0], stage.feed_forward(alpha * season + (1 - alpha) * trend))


def test_equation_10_and_the_heads():
    model, inputs = network(rounds=3, normalize="none"), batch()
    original = model.embed(inputs)[0]
    fused = model.stage(original)
    for _ in range(2):
        fused = model.stage(
            [
                Streams(*(scale[n] + model.feedback[n](z) for n in range(3)))
                for scale, z in zip(original, fused, strict=True)
            ]
        )
    heads = [model.projections[n](model.regressions[n](fused[n].mT).mT) for n in range(4)]
    close(model(inputs)[..., 0, 0], (sum(heads) / 4).view(2, 3, 5).mT)


def test_stations_and_windows_are_independent():
    model, inputs = network(), batch()
    alone = Batch(
        inputs.values[1:, :, 2:],
        inputs.observed[1:, :, 2:],
        inputs.calendar[1:],
        inputs.issued[1:],
        inputs.frames[1:],
        inputs.images,
    )
    close(model(alone), model(inputs)[1:, :, 2:])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rounds": 1},
        {"levels": 0},
        *({"fusion": fusion} for fusion in ("mlp", "sum", "cda", "mbt", "lmf", "tfn")),
        {"decomposition": "moving_average"},
        {"normalize": "revin"},
    ],
)
def test_every_parameter_and_the_images_reach_the_forecast(options):
    model, inputs = network(**options), batch()
    inputs.images.requires_grad_()
    inputs.frames[0, 0] = -1
    model(inputs).square().sum().backward()
    assert [
        name for name, parameter in model.named_parameters() if parameter.grad is None or not parameter.grad.any()
    ] == []
    assert inputs.images.grad.abs().sum(1).all()
