"""The training loop and the image path."""

import json
from importlib.metadata import version

import numpy as np
import pytest
import timm
import torch
import xarray as xr
from helpers import TINY_XFMNET, river, river_project
from safetensors.numpy import load_file
from safetensors.torch import save_file
from torch import nn

import wqgeo
from wqgeo import WqgeoError
from wqgeo.core.quantiles import QUANTILES
from wqgeo.models.training.averaging import Average
from wqgeo.models.training.feeds import Example
from wqgeo.models.training.frames import shuffled_rows
from wqgeo.models.training.loop import Model, Trainer
from wqgeo.models.training.losses import masked_loss
from wqgeo.networks.image_encoder import FrameEncoder, ImageOptions
from wqgeo.networks.options import TrainingOptions
from wqgeo.windows.batches import Batch
from wqgeo.windows.sampling import Sampler, in_batches


def test_gaps_add_nothing_to_the_loss_or_its_gradient():
    output = torch.tensor([[1.0], [5.0], [2.0]], requires_grad=True)
    total, count = masked_loss(output, torch.tensor([3.0, np.nan, 2.0]))
    total.backward()
    assert (total.item(), count.item(), output.grad.ravel().tolist()) == (4, 2, [-4, 0, 0])


def test_pinball_loss():
    quantiles = torch.linspace(-1, 1, len(QUANTILES))
    errors = 0.3 - quantiles.numpy()
    expected = 2 * np.maximum(QUANTILES * errors, (QUANTILES - 1) * errors).mean()
    assert masked_loss(quantiles[None], torch.tensor([0.3]))[0].item() == pytest.approx(expected)


class Level(nn.Module):
    """Forecasts one number."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1, 1))

    def forward(self, batch):
        return batch.values @ self.weight


def feed_of(*targets):
    observed = torch.tensor(targets)
    return lambda batches: (Example(Batch(*[torch.ones(len(rows), 1)] * 5), observed[rows]) for rows in batches)


@pytest.mark.parametrize("size", [1, 4, 16])
def test_the_validation_loss_does_not_depend_on_the_batch_size(size):
    trainer = Trainer(Model({"network": Level()}), TrainingOptions())
    assert trainer.mean_loss(feed_of(*[1.0] * 8, 11, 11), in_batches(np.arange(10), size, 10)) == 25


def test_early_stopping_restores_the_best_epoch():
    trainer = Trainer(Model({"network": (layer := Level())}), TrainingOptions(epochs=40, learning_rate=0.1, patience=2))
    feed = feed_of(*[10.0] * 8, 1, 1)  # training pulls the weight past what validation wants
    curves = trainer.train(feed, Sampler(np.arange(8), 2, 40, None, seed=0, block=10), [np.arange(8, 10)])
    losses = [epoch["validation"] for epoch in curves]
    assert len(losses) == np.argmin(losses) + 3 < 40
    assert (layer.weight.item() - 1) ** 2 == pytest.approx(min(losses), abs=1e-6)


def weights(project, **overrides):
    return load_file(wqgeo.train(project.folder, force=True, overrides=overrides) / "weights.safetensors")


def changed(first, second, part):
    return [name for name in first if part in name and not np.array_equal(first[name], second[name])]


def test_the_seed_decides_everything_and_the_callers_state_is_kept(tmp_path):
    project = river_project(tmp_path, TINY_XFMNET)
    state = torch.get_rng_state()
    first, again, other = weights(project), weights(project), weights(project, **{"forecast.seed": 1})
    assert not changed(first, again, "")
    assert changed(first, other, "network")
    assert torch.equal(torch.get_rng_state(), state)


def test_the_imagery_reaches_the_forecast(tmp_path):
    """Only the frames tell that oxygen is about to sag, so the network must do better with them."""
    model = TINY_XFMNET | {"epochs": 3, "batches_per_epoch": 60, "batch_size": 16, "levels": 1, "learning_rate": 0.01}
    project = river_project(tmp_path, model, days=200, lookback=8, horizon=3)
    errors = {}
    for imagery in ("frames", "shuffled", "none"):
        scores = wqgeo.backtest(project.folder, models="xfmnet", overrides={"forecast.model.imagery": imagery})
        errors[imagery] = scores.query("station == 'all' and lead == 'all' and metric == 'crps'").value.iloc[0]
    assert errors["frames"] < 0.7 * min(errors["shuffled"], errors["none"])


def test_the_shuffled_control_cannot_look_ahead():
    rows = np.arange(500)
    assert (shuffled_rows(rows, 0) <= rows).all()
    assert (shuffled_rows(rows, 0) != rows).mean() > 0.95
    assert (shuffled_rows(rows[:100], 0) == shuffled_rows(rows, 0)[:100]).all()


def test_frozen_features_are_computed_once(tmp_path, monkeypatch):
    project = river_project(tmp_path, TINY_XFMNET, days=200)
    encoded, forward = [], FrameEncoder.forward
    monkeypatch.setattr(
        FrameEncoder, "forward", lambda self, frames: encoded.append(len(frames)) or forward(self, frames)
    )
    first = weights(project)
    cold, _ = sum(encoded), encoded.clear()
    assert not changed(first, weights(project), "")
    assert sum(encoded) < cold < 200 * 6 / 3  # dry frames are encoded once for each block


def test_local_weights_and_a_trainable_encoder(tmp_path):
    source = timm.create_model("test_efficientnet").state_dict()
    save_file(source, tmp_path / "encoder.safetensors")
    project = river_project(tmp_path, TINY_XFMNET | {"weights": "encoder.safetensors"})
    frozen, trained = weights(project), weights(project, **{"forecast.model.train_encoder": True})
    np.testing.assert_array_equal(frozen["torch.encoder.backbone.conv_stem.weight"], source["conv_stem.weight"])
    assert changed(frozen, trained, "conv_stem")
    assert not changed(frozen, trained, "running_")

    (tmp_path / "encoder.safetensors").unlink()  # the saved model holds its own encoder
    folder = wqgeo.forecast(project.folder, overrides={"forecast.model.train_encoder": True})
    assert xr.load_dataset(folder / "forecast.nc").dissolved_oxygen.notnull().all()


def test_weights_are_never_silently_random(tmp_path, monkeypatch):
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    (tmp_path / "text.safetensors").write_text("not weights")
    for name in ("other", "text", "absent"):
        options = ImageOptions(encoder="test_efficientnet", weights=str(tmp_path / f"{name}.safetensors"))
        with pytest.raises(WqgeoError, match=f"{name}.safetensors: cannot be read"):
            FrameEncoder(options, (8, 8), 3600)

    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WqgeoError, match=r"could not be fetched.*forecast\.model\.weights"):
        FrameEncoder(ImageOptions(), (8, 8), 3600)


def test_fetched_weights_need_no_network(tmp_path, monkeypatch, command):
    project = river_project(tmp_path, TINY_XFMNET | {"weights": "pretrained"})
    source, repository = timm.create_model("test_efficientnet").state_dict(), "test_efficientnet.r160_in1k"
    kept = tmp_path / "hub" / f"models--timm--{repository}"

    def download(*_):
        for folder in ("refs", "snapshots/1"):
            (kept / folder).mkdir(parents=True)  # fails if it is asked twice
        (kept / "refs/main").write_text("1")
        save_file(source, kept / "snapshots/1/model.safetensors")
        return kept / "snapshots/1/model.safetensors"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(kept.parent))
    assert command("fetch", project.folder)[:2] == (0, f"Weights: {kept}/snapshots/1/model.safetensors\n")
    assert wqgeo.fetch(project.folder, models="auto,dlinear") == []
    stem = weights(project)["torch.encoder.backbone.conv_stem.weight"]
    np.testing.assert_array_equal(stem, source["conv_stem.weight"])


def test_a_run_records_how_it_went(tmp_path):
    project = river_project(tmp_path, {"name": "dlinear", "epochs": 2, "batches_per_epoch": 3, "batch_size": 5})

    def record(**overrides):
        return json.loads((wqgeo.train(project.folder, overrides=overrides) / "model.json").read_text())

    first = record()
    run, curves = first["details"]["run"], first["details"]["losses"]
    assert first["settings"]["options"]["batch_size"] == 5
    assert (run["versions"]["torch"], run["ranks"]) == (version("torch"), 1)
    assert [row["windows"] for row in curves] == pytest.approx([15, 15], abs=1)
    assert run["windows_per_second"] == pytest.approx(30 / sum(row["seconds"] for row in curves), rel=0.05)
    assert record(**{"forecast.seed": 1})["details"]["run"]["data"] == run["data"]
    river(seed=1)[0].to_csv(tmp_path / "readings.csv", index=False)
    assert record()["details"]["run"]["data"] != run["data"]


def test_a_pipeline_that_names_a_gpu_still_forecasts_with_its_saved_model_where_there_is_none(tmp_path):
    project, absent = river_project(tmp_path, TINY_XFMNET), {"forecast.model.device": "cuda:99"}
    with pytest.raises(WqgeoError, match="no device 'cuda:99'"):
        wqgeo.train(project.folder, overrides=absent)
    wqgeo.train(project.folder)
    forecast = xr.load_dataset(wqgeo.forecast(project.folder, overrides=absent) / "forecast.nc")
    assert forecast.dissolved_oxygen.notnull().all()


@pytest.mark.parametrize(
    "missing", [slice(0, 252), slice(252, 288), slice(288, None)], ids=["training", "validation", "test"]
)
def test_a_split_without_frames_is_refused(tmp_path, missing, request):
    project = river_project(tmp_path, TINY_XFMNET)
    rain = river()[1]
    rain.rain[missing] = np.nan
    rain.to_netcdf(tmp_path / "rain.nc")
    with pytest.raises(WqgeoError, match=f"needs rain frames, and the {request.node.callspec.id} rows"):
        wqgeo.backtest(project.folder, models="xfmnet")


def test_a_model_whose_cells_have_left_the_cube_is_fitted_again(tmp_path):
    project = river_project(tmp_path, TINY_XFMNET)
    wqgeo.forecast(project.folder, as_of="2021-02-20")
    project.write("stations.csv", "id,lon,lat\n007,10.05,50.95\n")
    assert xr.load_dataset(wqgeo.forecast(project.folder) / "forecast.nc").trained_until.startswith("2021-03-02")


def test_the_papers_loss_still_gives_quantiles(tmp_path):
    model = TINY_XFMNET | {"loss": "mse", "normalize": "none", "calendar": "linear"}
    scores = wqgeo.backtest(river_project(tmp_path, model, days=120).folder, models="xfmnet")
    assert 0.65 < scores.query("station == 'all' and lead == 'all' and metric == 'coverage80'").value.iloc[0] < 0.92


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_forecasts_on_a_cpu(tmp_path):
    project = river_project(tmp_path, TINY_XFMNET)
    on_gpu, on_cpu = (
        xr.load_dataset(wqgeo.forecast(project.folder, overrides={"forecast.model.device": device}) / "forecast.nc")
        for device in ("cuda", "cpu")
    )
    xr.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)


def test_the_average_is_the_weighted_mean_of_the_steps_and_leaves_the_weights_alone():
    weight, values = torch.zeros(1), [5.0, 1.0, 4.0, 2.0]
    average = Average([weight])
    for step, value in enumerate(values):
        weight.fill_(value)
        average.update(step)
    with average.in_use():
        assert weight.item() == pytest.approx(np.average(values, weights=[1, 4, 10, 20]))
    assert weight.item() == 2
