"""Accuracy on tasks of the water suite, scored by the suite's own script.

    python perf/suite.py DATA_FOLDER beijing selke --seeds 3

DATA_FOLDER holds `suite/` and `data/`. Neither is part of the project.
"""

import argparse
import json
import runpy
import tempfile
import time
from pathlib import Path

import pandas as pd
import xarray as xr
import yaml

import wqgeo

PROJECT = Path(__file__).resolve().parent.parent
RUNS = {
    "xfmnet": {"name": "xfmnet"},
    "xfmnet, no imagery": {"name": "xfmnet", "imagery": "none"},
    "xfmnet, shuffled imagery": {"name": "xfmnet", "imagery": "shuffled"},
    **{name: {"name": name} for name in ("seasonal_naive", "persistence", "climatology", "mean")},
}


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
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    root = arguments.root.resolve()
    for task in arguments.tasks:
        rows = []
        for label, model in RUNS.items():
            is_network = model["name"] == "xfmnet"
            if is_network and model.get("imagery") != "none" and not rain_settings(root / "data", task):
                continue
            for seed in range(arguments.seeds if is_network else 1):
                with tempfile.TemporaryDirectory() as folder:
                    rows.append({"model": label, "seed": seed} | score(root, task, Path(folder), model, seed))
                print(task, rows[-1], flush=True)
        summary = pd.DataFrame(rows).groupby("model", sort=False)
        table = summary[["crps", "mae", "coverage80", "seconds"]].mean()
        print(table.assign(lowest=summary.crps.min(), highest=summary.crps.max()).round(4).to_string())
        print(pd.read_csv(root / "suite/anchors.csv").query("task == @task").to_string(index=False))


if __name__ == "__main__":
    main()
