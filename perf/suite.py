"""Accuracy on tasks of the water suite, scored by the suite's own script.

    python perf/suite.py DATA_FOLDER                        # the five papers' models on every task
    python perf/suite.py DATA_FOLDER beijing --seeds 3 --models xfmnet,xfmnet:no_imagery,xfmnet:shuffled

DATA_FOLDER holds `suite/` and `data/`. Neither is part of the project.
"""

import argparse
import json
import runpy
import tempfile
import time
from itertools import product
from pathlib import Path

import pandas as pd
import xarray as xr
import yaml

import wqgeo

PROJECT = Path(__file__).resolve().parent.parent
MODELS = "xfmnet,harmonicformer,ft_crossformer,ta_bi_gru,dsc_sdp_tf,seasonal_naive"
CONTROLS = {"": {}, "no_imagery": {"imagery": "none"}, "shuffled": {"imagery": "shuffled"}}


def rain_settings(data: Path, task: str) -> dict:
    """What a task has beside its table."""
    if task == "beijing":
        rain = {"path": str(data / "beijing/precip_2019_2021.nc"), "interval": "4h", "stamp": "start"}
        return {
            "stations": str(PROJECT / "stations/beijing.csv"),
            "grids": {"precipitation": rain},
            "bounds": [113.4, 36.0, 119.9, 42.7],
        }
    if task == "selke":
        rain = {"path": str(data / "selke/grid_2000_2015.nc"), "variable": "precipitation", "interval": "1D"}
        return {"stations": str(data / "selke/stations.csv"), "grids": {"precipitation": rain}}
    return {}


def write_pipeline(root: Path, task: str, folder: Path) -> dict:
    """Write the task's pipeline file, and return the task."""
    details = json.loads((root / "suite/tasks.json").read_text())[task]
    extras = rain_settings(root / "data", task)
    pipeline = {
        "name": task,
        "observations": [{"path": str(root / f"suite/{task}.csv"), "variable": details["variable"]}],
        "quality": "off",
        "cube": {"steps": [details["step"]], "bounds": extras.pop("bounds", None)},
        "forecast": {"targets": [details["variable"]], "horizon": details["horizon"]},
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline | extras))
    return details


def score(root: Path, task: str, folder: Path, model: dict, seed: int = 0) -> dict:
    details = write_pipeline(root, task, folder)
    began = time.perf_counter()
    overrides = {"forecast.model": model, "forecast.seed": seed}
    wqgeo.backtest(
        folder, models=model["name"], start=details["test_from"], every=details["every"], overrides=overrides
    )
    seconds = time.perf_counter() - began
    forecast = xr.load_dataset(folder / "out" / task / "backtest" / f"{model['name']}.nc")[details["variable"]]
    return runpy.run_path(str(root / "suite/score.py"))["score"](task, forecast, root / "suite") | {"seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    root, rows = arguments.root.resolve(), []
    anchors = pd.read_csv(root / "suite/anchors.csv")
    for task, label in product(arguments.tasks or anchors.task.unique(), arguments.models.split(",")):
        name, _, control = label.partition(":")
        rainless = name == "xfmnet" and not rain_settings(root / "data", task)
        model = {"name": name} | CONTROLS["no_imagery" if rainless else control]
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                rows.append({"task": task, "model": label, "seed": seed} | score(root, task, Path(folder), model, seed))
            print(rows[-1], flush=True)
    runs = pd.DataFrame(rows)
    peers = anchors[anchors.task.isin(runs.task)].assign(model=anchors.peer + " (recorded)")
    for figure in ("crps", "mae", "coverage80", "seconds"):
        print(figure, pd.concat([runs, peers]).pivot_table(figure, "model", "task", sort=False).round(4), sep="\n")


if __name__ == "__main__":
    main()
