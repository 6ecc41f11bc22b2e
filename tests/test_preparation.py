"""The papers' preparation of data, their training recipes, and station graphs."""

import os
import random
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import panel_of, river_project

import wqgeo
from wqgeo import WqgeoError
from wqgeo.config.preparation import Cleaning, Preparation
from wqgeo.core.steps import DAY
from wqgeo.models.base import Task
from wqgeo.models.registry import create_model
from wqgeo.models.storage import read_record
from wqgeo.models.training.losses import masked_loss
from wqgeo.models.training.schedules import rate_share
from wqgeo.networks.options import TrainingOptions
from wqgeo.windows.batches import cut_batch
from wqgeo.windows.cleaning import clean_record, fences, interpolate, without_constant_runs
from wqgeo.windows.graph import station_graph
from wqgeo.windows.scaling import Scaler
from wqgeo.windows.selection import useful_variables

NAN = np.nan
QUICK = {"epochs": 1, "batches_per_epoch": 2}


def model_for(panel, name, horizon=3, lookback=8, **options):
    task = Task(panel.axis.clock, panel.targets, horizon, panel.variables[panel.target_count :], lookback)
    return create_model(name, task, options)


def test_linear_filling_leaves_the_ends():
    np.testing.assert_array_equal(interpolate(np.array([NAN, 1, NAN, NAN, 4, NAN])), [NAN, 1, 2, 3, 4, NAN])


def test_lagrange_filling_is_exact_for_a_cubic_in_short_gaps_only():
    truth = (np.arange(30.0) - 7) ** 3
    values = np.stack([truth, truth], 1)
    values[[1, 4, 5, 7], 0], values[10:20, 1] = NAN, NAN
    filled = interpolate(values, cubic=True)
    np.testing.assert_allclose(filled[2:, 0], truth[2:], atol=1e-9)
    assert filled[1, 0] == (truth[0] + truth[2]) / 2
    np.testing.assert_allclose(filled[9:21, 1], np.linspace(truth[9], truth[20], 12))


@pytest.mark.parametrize(("fill", "middle"), [("previous", 1), ("linear", 2), ("lagrange", 2), ("mean", 1)])
def test_no_fill_crosses_the_issue_time(fill, middle):
    panel = panel_of([1, NAN, 3, NAN, NAN, 100, 100])
    assert cut_batch(panel, np.array([5]), 5, "none", Cleaning(fill=fill)).values.ravel().tolist() == [
        1,
        middle,
        3,
        3,
        3,
    ]


def test_mean_filling_is_for_inputs():
    panel = panel_of([[[1, 1]], [[NAN, NAN]]], ("target", "input"))
    assert cut_batch(panel, np.array([2]), 2, "none", Cleaning(fill="mean"), 0.4).values[0, 1, 0] == pytest.approx(
        [1, 0.4]
    )


def test_constant_fills_go_and_shorter_repeats_stay():
    values = np.array([1, 5, 5, 5, 2, 2, NAN, 2, 3])
    cleaned = without_constant_runs(values, Cleaning(constant_run="3D"), DAY)
    np.testing.assert_array_equal(cleaned, [1, NAN, NAN, NAN, 2, 2, NAN, 2, 3])
    assert without_constant_runs(values, Cleaning(constant_run="3D"), 7 * DAY)[0] == 1


def test_winsorising_takes_its_quartiles_from_the_training_rows_and_spares_rain():
    cleaned = clean_record(panel_of([1, 2, 3, 4, 5, 1000, -1000, 1000, 1000]), Cleaning(winsorize=3), 5)
    assert cleaned.values.ravel().tolist() == [1, 2, 3, 4, 5, 10, -4, 10, 10]
    assert fences(np.array([0, 0, 0, 0, 0, 30.0]), 3).tolist() == [-np.inf, np.inf]


def test_min_max_scaling_is_reversible():
    scaler = Scaler.fit(np.array([2.0, 4, 6]).reshape(3, 1, 1), ["x"], method="minmax")
    scaled = scaler.forward(np.array([2.0, 6, 10]).reshape(3, 1, 1))
    assert scaled.ravel().tolist() == [0, 1, 2]
    assert scaler.backward(scaled[..., None]).ravel().tolist() == [2, 6, 10]


def candidates():
    target, noise = np.random.default_rng(0).normal(size=(2, 4000))
    patchy = np.where(np.arange(4000) % 4, NAN, target)
    values = np.stack([target, -target, noise, patchy, np.full(4000, NAN)], -1)[:, None]
    return panel_of(values, ("target", "mirror", "noise", "patchy", "absent"))


def test_the_70_percent_rule_and_pearson_selection():
    values = candidates().values
    assert useful_variables(values, 1, Preparation(max_missing=0.7)).tolist() == [0, 1, 2]
    assert useful_variables(values, 1, Preparation(min_correlation=0.05)).tolist() == [0, 1, 3]


def test_inputs_are_chosen_on_training_rows_and_the_choice_is_saved(tmp_path):
    panel, options = candidates(), QUICK | {"max_missing": 0.7, "min_correlation": 0.1}
    panel.values[3000:, 0, 2] = panel.values[3000:, 0, 0]
    model, loaded = (model_for(panel, "gru", **options) for _ in range(2))
    model.fit(panel, 3000)
    assert model.details["left_out"] == ["noise", "patchy", "absent"]
    model.save(tmp_path)
    loaded.load(tmp_path)
    altered = replace(panel, values=panel.values * np.float32([1, 1, 9, 9, 9]))
    assert loaded.predict(altered, np.array([4000])).equals(model.predict(panel, np.array([4000])))
    with pytest.raises(WqgeoError, match="have no absent"):
        model_for(panel, "gru").fit(panel, 3000)


def test_a_winsorising_model_ignores_how_far_beyond_the_fence_a_spike_goes():
    panel = panel_of(np.sin(np.arange(200)))
    model = model_for(panel, "dlinear", winsorize=3, **QUICK)
    model.fit(panel, 150)
    spiked = [panel_of([*panel.values.ravel()[:-1], spike]) for spike in (50, 5000)]
    assert model.predict(spiked[0], np.array([200])).equals(model.predict(spiked[1], np.array([200])))


def test_schedules():
    def shares(stalls=0, **options):
        return [rate_share(TrainingOptions(**options), 10 * epoch + 3, 10, stalls) for epoch in range(4)]

    assert shares(schedule="decay") == [1, 0.5, 0.25, 0.125]
    assert shares(schedule="decay", decay=0.8, decay_after=3) == [1, 1, 1, 0.8]
    assert shares(2, schedule="plateau") == [0.25] * 4
    assert shares(2, schedule="constant") == [1] * 4


def test_critical_values_weigh_more_and_huber_is_linear_far_out():
    output, observed = torch.zeros(3, 1), torch.tensor([-3.0, 1, NAN])
    assert masked_loss(output, observed, critical=torch.tensor([-2, np.inf]))[0].item() == pytest.approx(1.2 * 9 + 1)
    assert masked_loss(output, observed, huber=True)[0].item() == 2.5 + 0.5
    panel = panel_of(5 + np.sin(np.arange(200)))
    losses = []
    for limit in ({}, {"x": 100}):
        model = model_for(panel, "gru", critical_below=limit, learning_rate=1e-12, **QUICK)
        model.fit(panel, 150)
        losses.append(model.details["losses"][0]["validation"])
    assert losses[1] == pytest.approx(1.2 * losses[0])


def test_a_preset_gives_way_to_the_users_options_and_those_to_an_ablation():
    panel = panel_of([1.0])
    model = model_for(panel, "harmonicformer", lookback=None, preset="paper", width=8, layers=2, ablation="layers_3")
    assert (model.options.width, model.options.layers, model.options.routers, model.lookback) == (8, 3, 16, 96)
    with pytest.raises(WqgeoError, match="Did you mean 'no_revin'"):
        model_for(panel, "harmonicformer", ablation="norevin")
    with pytest.raises(WqgeoError, match="gru is ta_bi_gru with its `ablation` fixed"):
        model_for(panel, "gru", ablation="one_way")


def test_the_graph_is_from_links_or_else_distances_or_else_training_correlations():
    noise = np.random.default_rng(0).normal(size=(400, 2))
    panel = panel_of(noise[:, [0, 0, 1]])
    panel.values[300:, 2] = 100 * panel.values[300:, 0]
    placed = replace(panel, positions={"S0": (179.99, 0), "S1": (170, 0), "S2": (-179.99, 0)})
    linked = replace(placed, links=(("S1", "S2"),))
    found = [station_graph(each, 300, "auto") for each in (linked, placed, panel)]
    assert [(kind, np.argwhere(graph > 0.5).tolist()) for kind, graph in found] == [
        ("links", [[1, 2]]),
        ("distance", [[0, 2], [2, 0]]),
        ("correlation", [[0, 1], [1, 0]]),
    ]
    with pytest.raises(WqgeoError, match="no position is known for S0"):
        station_graph(panel, 300, "distance")


def test_links_reach_a_graph_network_and_a_change_fits_it_again(tmp_path):
    project = river_project(tmp_path, {"name": "graph_wavenet"} | QUICK)
    assert read_record(wqgeo.train(project.folder))["details"]["graph"] == "distance"
    assert read_record(wqgeo.train(project.folder, overrides={"links": {"7": "b"}}))["details"]["graph"] == "links"
    with pytest.raises(WqgeoError, match="links: the cube has no station 'C'"):
        wqgeo.train(project.folder, overrides={"links": {"B": "C"}})


def test_the_adapter_passes_arguments_and_leaves_the_callers_random_state(monkeypatch):
    pytest.importorskip("neuralforecast.models")
    panel = panel_of(np.sin(np.arange(200)))
    before = random.getstate(), np.random.get_state()[1].tolist(), dict(os.environ).get("PL_GLOBAL_SEED")
    model = model_for(panel, "nhits", arguments={"mlp_units": [["4", "4"]] * 3}, **QUICK)
    model.fit(panel, 150)
    assert model.size < 3000
    assert (random.getstate(), np.random.get_state()[1].tolist(), os.environ.get("PL_GLOBAL_SEED")) == before
    with pytest.raises(WqgeoError, match="unknown key 'default_root_dir'"):
        model_for(panel, "nhits", arguments={"default_root_dir": "x"}).fit(panel, 150)
    monkeypatch.setitem(sys.modules, "neuralforecast", None)
    with pytest.raises(WqgeoError, match="Install the extra"):
        model_for(panel, "nhits").fit(panel, 150)
