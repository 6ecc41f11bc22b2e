"""The series networks' blocks against direct computations of their papers' equations."""

from math import pi, sqrt

import numpy as np
import pytest
import torch
from helpers import close, scrambled
from torch import nn

from wqgeo.core.steps import DAY, HOUR, TIDE, cycle_steps
from wqgeo.models.registry import MODELS, VARIANTS, is_network
from wqgeo.networks.attention import Attention, RouterAttention
from wqgeo.networks.base import Shape
from wqgeo.networks.comparison import filterts, graphs, timekan
from wqgeo.networks.crossformer import Merge, TwoStageAttention
from wqgeo.networks.ft_crossformer import FrequencyWeighting, FTCrossformerOptions
from wqgeo.networks.harmonicformer import waves
from wqgeo.networks.layers import LARGE_PRODUCT, Dropout, Linear
from wqgeo.networks.point import PointNetwork, PointOptions
from wqgeo.networks.recurrent import CausalBlock, ReluGRU, floored
from wqgeo.networks.transformer import DecoderLayer, Settle, TransformerOptions
from wqgeo.networks.xfmnet.other_fusions import LowRankFusion
from wqgeo.windows.batches import Batch

NATIVE = [
    name
    for name, address in MODELS.addresses.items()
    if is_network(name) and name not in VARIANTS and name != "xfmnet" and "borrowed" not in address
]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def batch(values=None, issued=1_700_000_000):
    values = torch.randn(4, 24, 3, 2) if values is None else values
    times = torch.full((len(values),), issued)
    return Batch(values, torch.ones_like(values), torch.ones(*values.shape[:2], 4) / 3, times, None)


def network(name, lookback=24, horizon=7, variables=1, step=HOUR, outputs=1, **options):
    kind = MODELS.load(name)
    shape = Shape(lookback, horizon, 3, variables, 1, outputs, step=step)
    return kind(shape, kind.Options.parse(options)).eval()


class Echo(PointNetwork):
    def forecast(self, windows):
        self.seen = windows
        return windows.values[:, -5:]


@pytest.mark.parametrize("channels", ["independent", "station", "all"])
@pytest.mark.parametrize("normalize", ["revin", "last", "none"])
def test_the_inverse_undoes_the_affine_transform_for_each_series(channels, normalize):
    variables = 2 if channels == "independent" else 3
    options = PointOptions(channels=channels, normalize=normalize, affine=True)
    model, values = scrambled(Echo(Shape(8, 5, 4, variables, 2, 1), options)), 5 + 3 * torch.randn(2, 8, 4, variables)
    close(model(batch(values))[..., 0], values[:, -5:, :, :2])


def test_the_affine_transform_is_equation_11_and_survives_a_gain_of_zero():
    model, values = scrambled(Echo(Shape(8, 5, 1, 2, 2, 1), PointOptions(affine=True))), torch.randn(3, 8, 1, 2)
    model(batch(values))
    series = values[:, :, 0]
    standard = (series - series.mean(1, True)) / (series.var(1, keepdim=True, correction=0) + 1e-5).sqrt()
    close(model.seen.values, model.gain * standard + model.shift)
    model.gain.data.zero_()
    assert model(batch(values)).isfinite().all()


def test_dropout_keeps_its_share_and_the_mean():
    dropped = Dropout(0.2)(torch.ones(1001, 301))
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


def torch_attention(attention, query, memory):
    reference = nn.MultiheadAttention(attention.width, attention.heads, batch_first=True)
    reference.in_proj_weight, reference.in_proj_bias = attention.project.weight, attention.project.bias
    reference.out_proj.load_state_dict(attention.output.state_dict())
    return reference(query, memory, memory)[0]


def test_routers_gather_and_then_distribute():
    layer, phases = RouterAttention((3,), 8, 2, 1), torch.randn(2, 5, 8)
    gathered = torch_attention(layer.gather, layer.routers.expand(2, -1, -1), phases)
    close(layer(phases), torch_attention(layer.distribute, phases, gathered))


def test_phase_tokens_hold_one_phase_of_each_period():
    values = torch.arange(1.0, 11)[None, :, None]
    cyclic, start = (network("harmonicformer", 10, period=4, padding=side) for side in ("cyclic", "start"))
    assert cyclic.tokens(values)[0].tolist() == [[1, 5, 9], [2, 6, 10], [3, 7, 1], [4, 8, 2]]
    assert start.tokens(values)[0].tolist() == [[1, 3, 7], [1, 4, 8], [1, 5, 9], [2, 6, 10]]
    cyclic.predictor = nn.Identity()
    assert cyclic.leads(cyclic.tokens(values))[0, :, 0].tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_the_harmonic_encoding_is_equation_6():
    table = network("harmonicformer", period=24).window_waves
    close(table[6], torch.tensor([1, 0, 0, 1, np.cos(2 * pi * 6 / 168), np.sin(2 * pi * 6 / 168)]).float())


def test_clock_harmonics_follow_real_time_and_the_papers_do_not():
    start = torch.tensor([1_700_000_000])
    close(waves(start + round(5000 * TIDE), (TIDE,)), waves(start, (TIDE,)))
    values = torch.randn(1, 24, 3, 1)
    for harmonics, moves in (("clock", True), ("window", False)):
        model = network("harmonicformer", harmonics=harmonics)
        assert (not torch.equal(model(batch(values, 0)), model(batch(values, 6 * HOUR)))) == moves
    assert len(network("harmonicformer", step=DAY).cycles) == 2


def test_the_period_follows_the_step():
    assert [cycle_steps(step) for step in (600, HOUR, 4 * HOUR, 8 * HOUR, DAY, 7 * DAY)] == [144, 24, 6, 21, 7, 52]
    assert [network("harmonicformer", step=4 * HOUR, period=period).period for period in (None, "2D")] == [6, 12]


@pytest.mark.parametrize("weighting", ["dense", "diagonal"])
def test_frequency_weighting_is_equations_25_to_31(weighting):
    layer = scrambled(FrequencyWeighting(10, 2, FTCrossformerOptions(weighting=weighting, integrate=False)))
    values, biases = torch.randn(3, 10, 2), layer.biases.detach().view(2, 6, 2).numpy()
    weights = [part if weighting == "dense" else np.diag(part[:, 0]) for part in layer.weights.detach().numpy()]
    series = values[1, :, 1].numpy()
    spectrum = np.fft.rfft(np.r_[0, np.diff(series)]) / sqrt(10)
    real, imaginary = (x * (weights[n] @ x + biases[n, :, 1]) for n, x in enumerate((spectrum.real, spectrum.imag)))
    close(layer(values)[1, :, 1], torch.tensor(np.fft.irfft(real + 1j * imaginary) * sqrt(10)).float())


def test_open_weights_with_integration_give_the_window_back():
    values = torch.randn(3, 11, 2)
    close(FrequencyWeighting(11, 2, FTCrossformerOptions(integrate=True))(values), values)


def test_only_stable_frequencies_start_open():
    angles, phases = 2 * pi * torch.arange(16.0)[None, :, None] / 16, 2 * pi * torch.rand(400, 1, 1)
    values = torch.sin(3 * angles + phases) + 0.2 * torch.randn(400, 16, 1)
    strict, median = (FrequencyWeighting(16, 1, FTCrossformerOptions(stability=limit)) for limit in (0.2, None))
    with torch.no_grad():
        strict.fit(values)
        median.fit(values)
    assert strict.biases.view(2, 9).nonzero()[:, 1].tolist() == [0, 3, 0, 3]
    assert median.stable.sum() == 5


def test_two_stage_attention_runs_along_time_and_then_across_channels():
    layer, tokens = TwoStageAttention(3, 2, TransformerOptions(width=8)).eval(), torch.randn(2, 4, 3, 8)
    timed = torch.stack([layer.across_time(tokens[:, channel]) for channel in range(4)], 1)
    stage, routing = layer.across_channels, layer.across_channels.attention
    for segment in range(3):
        own = timed[:, :, segment]
        gathered = torch_attention(routing.gather, routing.routers[segment].expand(2, -1, -1), own)
        mixed = stage.attended(own + torch_attention(routing.distribute, own, gathered))
        close(layer(tokens)[:, :, segment], stage.fed(mixed + stage.feed_forward(mixed)))


def test_an_odd_last_segment_merges_with_itself():
    merge, tokens = Merge(4), torch.randn(1, 1, 3, 4)
    pairs = torch.stack([tokens[0, 0, [0, 1]].flatten(), tokens[0, 0, [2, 2]].flatten()])
    close(merge(tokens)[0, 0], merge.layers(pairs))


def test_the_paper_crossformer_has_three_encoder_and_four_decoder_layers():
    short, long = (network("ft_crossformer", 96, horizon, preset="paper").backbone for horizon in (24, 168))
    assert (len(short.encoder), len(short.decoder), short.segment, long.segment) == (3, 4, 6, 24)
    assert [layer[1].across_channels.attention.routers.shape[:2] for layer in short.encoder] == [
        (16, 10),
        (8, 10),
        (4, 10),
    ]


def test_the_relu_cell_is_equations_2_to_7():
    cell, sequence = ReluGRU(2, 3, 2), torch.randn(1, 5, 2)
    for direction, order in enumerate((range(5), range(4, -1, -1))):
        state = torch.zeros(3)
        for step in order:
            to_update, to_reset, to_candidate = cell.inputs(sequence[0, step]).view(2, 3, 3)[direction]
            update = torch.sigmoid(to_update + state @ cell.gates[direction, :, :3])
            reset = torch.sigmoid(to_reset + state @ cell.gates[direction, :, 3:])
            state = (1 - update) * state + update * torch.relu(
                to_candidate + (reset * state) @ cell.candidate[direction]
            )
            close(cell(sequence)[0][0, step].view(2, 3)[direction], state)


def test_the_attention_floor_drops_small_weights_but_never_the_largest():
    close(floored(torch.tensor([0.04, 0.06, 0.9]), 0.05), torch.tensor([0, 0.0625, 0.9375]))
    assert floored(torch.arange(100.0).div(1000).softmax(0), 0.05).nonzero().tolist() == [[99]]


def test_temporal_attention_is_scaled_by_the_root_of_the_width():
    states = torch.randn(2, 24, 64)
    expected = (states @ states.mT / 8).softmax(-1) @ states
    close(network("ta_bi_gru", floor=0).summarise(states), expected.flatten(1))


def test_de_stationary_attention_is_equation_8():
    attention, sequence, tau, delta = Attention(4, 1), torch.randn(2, 5, 4), torch.rand(2), torch.randn(2, 5)
    query, key, value = attention.project(sequence).chunk(3, -1)
    weights = ((tau[:, None, None] * query @ key.mT + delta[:, None]) / 2).softmax(-1)
    close(attention(sequence, gain=tau, shift=delta), attention.output(weights @ value))


def test_a_decomposition_splits_the_residual_sum():
    settle, trends = Settle(5, 3, TransformerOptions()).eval(), []
    ramp = torch.tensor([0.0, 3, 6, 9, 12])[None, :, None]
    season = settle(ramp / 2, ramp / 2, trends)
    close(trends[0].flatten(), torch.tensor([1.0, 3, 6, 9, 11]))
    close(season + trends[0], ramp)


def test_the_decoder_attends_to_earlier_steps_only_and_decomposes_three_times():
    sequence, memory, trends = torch.randn(1, 6, 32), torch.randn(1, 9, 32), []
    layer, changed = DecoderLayer(6, None, TransformerOptions()).eval(), sequence.clone()
    changed[:, 4:] = 0
    close(layer(changed, memory, None, None, [])[:, :4], layer(sequence, memory, None, None, [])[:, :4])
    DecoderLayer(6, 3, TransformerOptions())(sequence, memory, torch.ones(1), torch.ones(1, 9), trends)
    assert len(trends) == 3


def test_only_de_stationary_attention_sees_what_normalisation_removed():
    values = torch.randn(2, 24, 3, 1)
    for destationary in (True, False):
        model = scrambled(network("dsc_sdp_tf", destationary=destationary))
        moved = (model(batch(3 * values + 5)) - (3 * model(batch(values)) + 5)).abs().max()
        assert (moved > 1e-3) == destationary


def test_a_causal_block_sees_only_the_past():
    block, sequence = CausalBlock(2, 4, 2), torch.randn(1, 2, 12)
    close(block(sequence)[..., :7], block(sequence[..., :7]))


def test_freqcycle_weights_each_segments_spectrum_and_keeps_its_cycle_to_the_clock():
    model, series = scrambled(network("freqcycle", period=4)), torch.randn(24)
    copies = torch.stack([series * (torch.arange(24) // 6 == segment) for segment in range(4)])
    close(series @ model.filter(), torch.fft.irfft((model.shares.softmax(0) * torch.fft.rfft(copies)).sum(0)))
    model = scrambled(network("freqcycle", period=4, normalize="none"))
    model.layers[-1].weight.data.zero_()
    forecast = model(batch(torch.randn(1, 24, 3, 1), 41 * HOUR))[0, :, :, 0, 0]
    close(forecast - model.layers[-1].bias[:, None], model.cycle[[1, 2, 3, 0, 1, 2, 3]])


def test_timekan_upsamples_in_frequency_and_sums_chebyshev_terms():
    coarse, fine = (torch.cos(2 * pi * torch.arange(n) / n)[None, :, None] for n in (8, 16))
    close(timekan.upsample(coarse), fine / 2)
    band, values = timekan.Band(3, 3), torch.randn(2, 5, 3)
    band.local.weight.data.zero_()
    close(band(values), sum(torch.cos(n * values.tanh().tanh().acos()) @ band.coefficients[n] for n in range(4)))


def test_filterts_weights_keep_their_phase_and_share_out_one():
    shares = filterts.sparse_shares(torch.tensor([[[3.0, 3.0], [-1.0, 2.0]]]))
    close(shares.abs(), torch.tensor([[18**0.5, 2.0]]).softmax(1))
    close(shares.angle(), torch.tensor([[pi / 4, pi / 2]]))


def test_graph_supports():
    chain = torch.tensor([[0.0, 1, 0], [0, 0, 1], [0, 0, 0]])
    close(graphs.transitions(chain), torch.stack([chain, chain.T]))
    close(torch.linalg.eigvalsh(graphs.chebyshev(chain)[1]), torch.tensor([-1.0, 0, 1]))
    assert graphs.chebyshev(torch.zeros(1, 1)).isfinite().all()


def test_stgcn_mixes_linked_stations_only_through_the_graph():
    model, signal = network("stgcn").blocks[0], torch.randn(1, 24, 3, 1, requires_grad=True)
    model.after[1] = nn.Identity()  # its norm spans the stations
    model(signal, graphs.chebyshev(torch.tensor([[0.0, 1, 0], [0, 0, 0], [0, 0, 0]])))[:, :, 0].sum().backward()
    assert (signal.grad.abs().sum((0, 1, 3)) > 0).tolist() == [True, True, False]


def test_low_rank_fusion_is_a_linear_map_of_the_outer_product():
    fusion, first, second = scrambled(LowRankFusion(3)), torch.randn(3), torch.randn(3)
    left, right = (torch.cat([x.weight, x.bias[:, None]], 1).view(3, 4, 4) for x in (fusion.temporal, fusion.image))
    product = torch.outer(*(torch.cat([stream, torch.ones(1)]) for stream in (first, second)))
    close(fusion(first, second), torch.einsum("r,ori,orj,ij->o", fusion.weights, left, right, product) + fusion.bias)


@pytest.mark.parametrize("name", NATIVE)
def test_every_parameter_reaches_the_forecast(name):
    variables = 2 if MODELS.load(name).Options().reads_inputs else 1
    model, inputs = scrambled(network(name, variables=variables, outputs=13)), batch(torch.randn(4, 24, 3, variables))
    if isinstance(model, graphs.GraphNetwork):
        model.connect(torch.ones(3, 3) - torch.eye(3))
    inputs.values.requires_grad_()
    model(inputs).square().sum().backward()
    assert [key for key, part in model.named_parameters() if part.grad is None or not part.grad.any()] == []
    assert inputs.values.grad.abs().sum((0, 1)).all()


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize(("lookback", "horizon"), [(8, 1), (20, 50)])
def test_lengths_that_no_period_or_segment_divides(name, lookback, horizon):
    forecast = network(name, lookback, horizon)(batch(torch.randn(2, lookback, 3, 1)))
    assert forecast.shape == (2, horizon, 3, 1, 1)
    assert forecast.isfinite().all()


def test_a_large_product_is_the_plain_one():
    torch.manual_seed(0)
    layer, values = Linear(64, 96), torch.randn(50, 64, 70).transpose(1, 2).requires_grad_()
    assert values.numel() * 96 > LARGE_PRODUCT
    results = [layer(values), torch.nn.functional.linear(values, layer.weight, layer.bias)]
    close(*results)
    close(*(torch.autograd.grad(result.square().mean() * 100, (values, *layer.parameters())) for result in results))
