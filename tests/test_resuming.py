"""A run that was stopped ends as if it had not been."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import TINY_XFMNET, river, river_project
from safetensors.numpy import load_file

import wqgeo
from wqgeo.models.training import loop

MODEL = {"name": "harmonicformer", "epochs": 4, "batches_per_epoch": 5, "batch_size": 4, "device": "cpu"}
STOPPED = """
import itertools, os, sys
import wqgeo
from wqgeo.models.training import loop

set_rate, steps = loop.set_rate, itertools.count(1)

def stop_in_the_eighth(*given):
    if next(steps) == 8:
        os.kill(os.getpid(), int(sys.argv[2]))
    set_rate(*given)

loop.set_rate = stop_in_the_eighth
wqgeo.train(sys.argv[1], overrides=sys.argv[3:])
"""


def outcome(folder):
    curves = json.loads((folder / "model.json").read_text())["details"]["losses"]
    return load_file(folder / "weights.safetensors"), [(x["training"], x["validation"], x["windows"]) for x in curves]


@pytest.fixture
def steps(monkeypatch):
    """The steps taken. Ctrl-C is pressed during the step whose number is `steps.stop_at`."""

    class Steps(list):
        stop_at = None

    taken, set_rate = Steps(), loop.set_rate

    def count(optimizer, share):
        taken.append(share)
        if len(taken) == taken.stop_at:
            signal.raise_signal(signal.SIGINT)
        set_rate(optimizer, share)

    monkeypatch.setattr(loop, "set_rate", count)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield taken
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.mark.parametrize(
    ("number", "settings", "done"),
    [(signal.SIGKILL, ["forecast.model.checkpoint_every=0s"], 7), (signal.SIGTERM, [], 8)],
    ids=["killed", "pre-empted"],
)
def test_a_process_that_is_ended(tmp_path, steps, number, settings, done):
    project = river_project(tmp_path, MODEL)
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [sys.executable, "-c", STOPPED, project.folder, str(number.value), *settings]
    assert subprocess.run(command, env=os.environ | threads, check=False).returncode == -number
    assert not (project.out / "models").exists()
    resumed = outcome(wqgeo.train(project.folder))
    assert len(steps) == 20 - done
    np.testing.assert_equal(resumed, outcome(wqgeo.train(project.folder, out=tmp_path / "unbroken")))
    assert not list(project.out.rglob("checkpoints/*"))


@pytest.mark.parametrize(
    ("model", "stop_at"),
    [
        (MODEL | {"schedule": "plateau", "learning_rate": 0.2, "epochs": 6, "patience": 6}, 25),
        (MODEL, 20),
        (MODEL | {"name": "filterts"}, 3),
        (TINY_XFMNET | {"train_encoder": True, "epochs": 2}, 2),
    ],
    ids=["after a stall", "in the last step", "complex weights", "a learning encoder"],
)
def test_ctrl_c(tmp_path, steps, model, stop_at):
    project, steps.stop_at = river_project(tmp_path, model), stop_at
    with pytest.raises(KeyboardInterrupt):
        wqgeo.train(project.folder)
    resumed, rates = outcome(wqgeo.train(project.folder)), steps[:]
    np.testing.assert_equal(resumed, outcome(wqgeo.train(project.folder, out=tmp_path / "unbroken")))
    assert steps == 2 * rates
    assert min(rates[:stop_at]) < 1


@pytest.mark.parametrize("change", ["readings", "rain", "settings", "damage"])
def test_another_runs_state_is_never_taken_up(tmp_path, steps, change):
    project, steps.stop_at = river_project(tmp_path, TINY_XFMNET), 2
    with pytest.raises(KeyboardInterrupt):
        wqgeo.train(project.folder)
    (file,) = project.out.rglob("checkpoints/*")
    readings, rain = river()
    if change == "readings":
        readings.drop(index=250).to_csv(tmp_path / "readings.csv", index=False)
    if change == "rain":
        rain.rain[270] = 3
        rain.to_netcdf(tmp_path / "rain.nc")
    if change == "damage":
        file.write_bytes(file.read_bytes()[:-9])
    wqgeo.train(project.folder, overrides={"forecast.model.clip": 2} if change == "settings" else {})
    assert len(steps) == 2 + 3
