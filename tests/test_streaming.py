"""Records that are read a block at a time."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import TINY_XFMNET, panel_of, river_project
from safetensors.numpy import load_file

import wqgeo
from wqgeo import WqgeoError
from wqgeo.models.base import Task
from wqgeo.models.registry import create_model
from wqgeo.models.training.feeds import Feeder, prefetched
from wqgeo.models.training.frames import FrameSource
from wqgeo.networks.image_encoder import FrameEncoder
from wqgeo.windows.sampling import POOLED_BLOCKS, Sampler, in_batches, pooled
from wqgeo.windows.streams import Stream
from wqgeo.workflows.fitting import study_model, study_stream
from wqgeo.workflows.study import Study


def test_blocks_and_kept_windows_give_the_windows_of_the_whole_record(tmp_path):
    project = river_project(tmp_path, TINY_XFMNET | {"train_encoder": True}, inputs=["water_temperature"], lookback=16)
    late = {"observations.0.latency": "9h", "grids.precipitation.latency": "5h"}
    study = Study.open(project.folder, None, late)
    model = study_model(study)
    model.block_rows = lambda *_: 37
    cube, streamed = study_stream(study, wqgeo.build(project.folder, overrides=late), model)
    streamed, whole = streamed.as_of(300), Stream.of(streamed.whole().as_of(300))
    issues, again = (np.concatenate(list(stream.usable_issues(20, 300, 16, 6))) for stream in (streamed, whole))
    assert issues.tolist() == again.tolist() == list(range(20, 295))

    cells = {axis: cube[axis].values.tolist() for axis in "yx"}
    frames = FrameSource(FrameEncoder(model.options, cube.precipitation.shape[1:], 3600), cells)
    feeds = [
        feed
        for stream in (whole, streamed)
        for feed in Feeder(stream, 16, 6, model.options, torch.device("cpu"), 0, frames).feed(issues, issues)
        if feed
    ]
    assert len(feeds) == 3

    def contents(example):
        batch = example.batch
        return (*batch[:4], batch.images[batch.frames] * (batch.frames >= 0)[..., None, None], example.observed)

    batches = in_batches(issues, 9, 37)
    for cut, kept, in_blocks in zip(*(map(contents, feed(batches)) for feed in feeds), strict=True):
        torch.testing.assert_close((kept, in_blocks), (cut, cut), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("run", [1, 16])
def test_a_pass_meets_every_window_once_and_reads_each_block_once(run):
    issues = np.arange(5, 2000)
    batches = list(Sampler(issues, 5, 1, None, 0, 100, run))
    assert np.sort(np.concatenate(batches)).tolist() == issues.tolist()
    assert all(len(set(rows // 100)) == 1 for rows in batches)
    assert [len(blocks) for blocks, _ in pooled(batches, 100)] == [POOLED_BLOCKS] * 5


def test_a_short_run_draws_on_the_whole_record():
    sampler = Sampler(np.arange(10_000), 5, 4, 10, 0, 500)
    assert set(sampler.rows // 500) == set(range(20))


def test_prefetching_runs_one_ahead_and_passes_errors_on():
    made = []

    def items():
        yield from (made.append(number) or number for number in range(1, 4))
        raise WqgeoError("damaged")

    ahead = prefetched(items())
    assert next(ahead) == 1
    ahead.close()
    assert made == [1, 2]
    with pytest.raises(WqgeoError, match="damaged"):
        list(prefetched(items()))


def endless_river(rows, block):
    """40 stations, of which the last reports only in one short stretch, far above the others."""

    def read(first, stop):
        times = np.arange(first, stop)[:, None]
        values = np.sin(times / 4 + np.arange(40)) + np.where(np.arange(40) == 39, 100, 8)
        values[:, 39] = np.where((times[:, 0] // 50) == 7, values[:, 39], np.nan)
        panel = panel_of(values)
        return replace(panel, axis=replace(panel.axis, start=panel.axis.instant(first)))

    return Stream(replace(read(0, 1).axis, length=rows), read, block, 24, 6)


def test_memory_stays_flat_and_the_model_is_as_good():
    def fit(rows, block):
        stream = endless_river(rows, block)
        model = create_model("dlinear", Task(stream.axis.clock, ("x",), 6, (), 24), {"epochs": 2, "device": "cpu"})
        tracemalloc.start()
        model.fit(stream, rows * 9 // 10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return model, peak

    whole = fit(10_000, 10_000)[0]
    (streamed, small), (_, large) = fit(10_000, 1000), fit(100_000, 1000)
    assert large - small < 0.1 * 90_000 * 40 * 4  # a tenth of the added values' own size
    assert streamed.stations == whole.stations
    np.testing.assert_allclose(streamed.arrays["centre"], whole.arrays["centre"], atol=0.1)
    assert streamed.details["losses"][-1]["validation"] < 1.3 * whole.details["losses"][-1]["validation"]


@pytest.mark.parametrize(
    ("model", "memory"),
    [(TINY_XFMNET, "150MB"), ({"name": "stgcn", "epochs": 1, "batches_per_epoch": 3, "loss": "mse"}, "1MB")],
    ids=["frames", "graph"],
)
def test_train_streams_a_record_that_is_over_its_memory(tmp_path, model, memory):
    project = river_project(tmp_path, model, days=1300)
    folder = wqgeo.train(project.folder, overrides={"forecast.model.memory": memory})
    assert json.loads((folder / "model.json").read_text())["details"]["run"]["blocks"] > 3
    assert load_file(folder / "weights.safetensors")["centre"].ravel() == pytest.approx([7.4, 8.4, 9.4], abs=0.25)


def test_too_little_memory_is_refused_with_the_amount_needed(tmp_path):
    with pytest.raises(WqgeoError, match=r"memory is too small.*at least 58\.5MB"):
        wqgeo.train(river_project(tmp_path, TINY_XFMNET).folder, overrides={"forecast.model.memory": "2MB"})
