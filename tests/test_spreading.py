"""A benchmark's runs in several processes, on a Dask cluster, and as a SLURM array."""

import os
import subprocess
from functools import partial

import pandas as pd
import pytest
from helpers import river_project

import wqgeo
from wqgeo import WqgeoError
from wqgeo.config.loading import override_pairs
from wqgeo.core.tasks import as_finished
from wqgeo.workflows import workers
from wqgeo.workflows.slurm import setting_argument

# Runs each job at once, as SLURM would: an array once for each index.
SBATCH = """#!/bin/bash
echo "$*" >> submitted
last=$(sed -n 's/^#SBATCH --array=1-//p' "${@: -1}")
for index in $(seq "${last:-1}"); do SLURM_ARRAY_TASK_ID=$index bash "${@: -1}" >&2 || exit; done
echo "77;cluster"
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr("wqgeo.products.benchmark_charts.benchmark_charts", lambda *_: ())
    project = river_project(tmp_path / "a $(touch hacked) 'study'", lookback=12)
    project.configure(benchmark={"models": ["dlinear"], "seeds": [0, 1], "options": {"epochs": 1}})
    return project


def assert_as_in_one_process(study):
    spread = pd.read_csv(study.out / "benchmark/strict/runs.csv")
    alone = pd.read_csv(wqgeo.benchmark(study.folder, out=study.folder / "alone").attrs["folder"] / "runs.csv")
    assert len(spread) == 7
    pd.testing.assert_frame_equal(spread[["model", "seed", "crps"]], alone[["model", "seed", "crps"]], rtol=1e-3)


def test_workers(study, monkeypatch):
    with monkeypatch.context() as here:
        here.setattr("wqgeo.evaluation.trials.Trial.run", None)
        wqgeo.benchmark(study.folder, workers=2)
    assert_as_in_one_process(study)
    record = pd.read_parquet(next((study.out / "benchmark/runs").iterdir())).attrs
    assert {"settings", "versions", "data", "curves", "seconds"} <= record.keys()


def test_a_dask_cluster(study):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        wqgeo.build(study.folder)
        wqgeo.benchmark(study.folder, scheduler=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 7
    assert_as_in_one_process(study)


def test_a_slurm_array(study, tmp_path):
    (tmp_path / "sbatch").write_text(SBATCH)
    (tmp_path / "sbatch").chmod(0o755)
    runs = wqgeo.benchmark(study.folder, slurm=2, overrides={"benchmark.note": "it's `id` $HOME"})
    assert not runs.done.any()
    (study.folder / "readings.csv").rename(tmp_path / "away.csv")  # the jobs read the cube alone
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run([runs.attrs["submit"], "--gpus=1"], env=environment, check=True, capture_output=True)
    assert (study.out / "benchmark/slurm/submitted").read_text().splitlines() == [
        "--parsable --gpus=1 runs.sbatch",
        "--dependency=afterany:77 --gpus=1 tables.sbatch",
    ]
    assert set(pd.read_csv(study.out / "benchmark/strict/summary.csv").note) == {"it's `id` $HOME"}
    assert not list(tmp_path.rglob("hacked"))
    (tmp_path / "away.csv").rename(study.folder / "readings.csv")
    assert_as_in_one_process(study)


@pytest.mark.parametrize("setting", ["a.path={station}/*.csv", "a=[1, 2h]", "a=", "a={b: 007, c: [河]}", "a=1e-5"])
def test_a_job_gets_the_same_settings(setting):
    (pair,) = override_pairs([setting])
    assert override_pairs([setting_argument(*pair).removeprefix("--set=")]) == [pair]


def test_each_worker_gets_a_gpu_of_those_that_are_visible(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, 7")

    def gpus(count, **options):
        return [x.get("CUDA_VISIBLE_DEVICES") for x in workers.worker_environments(count, **options)]

    assert gpus(None, uses_gpus=True) == ["5", "7"]
    assert gpus(3, uses_gpus=True) == ["5", "7", "5"]
    assert gpus(None, uses_gpus=False) == gpus(1, uses_gpus=True) == []
    with pytest.raises(WqgeoError, match="at least 1"):
        gpus(0, uses_gpus=False)


def test_a_worker_that_dies_is_replaced():
    results = dict(as_finished([partial(os._exit, 1), partial(os.getenv, "MARK")], [{"MARK": "set"}]))
    assert "was killed" in str(results[0])
    assert results[1] == "set"
