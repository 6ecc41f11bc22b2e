"""Accuracy and time on the tasks of the water suite, scored by the suite's own script.

    python perf/suite.py DATA_FOLDER                      # the five papers' models
    python perf/suite.py DATA_FOLDER --models chronos2:peer,auto,auto_large
    python perf/suite.py DATA_FOLDER beijing --seeds 3 --models xfmnet,xfmnet:no_imagery,xfmnet:shuffled

`--validation` leaves out the test periods and scores the last quarter of what remains, for choosing designs.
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
from wqgeo.evaluation.scores import headline

PROJECT = Path(__file__).resolve().parent.parent
MODELS = "xfmnet,harmonicformer,ft_crossformer,ta_bi_gru,dsc_sdp_tf,seasonal_naive"
VARIANTS = {
    "": {},
    "no_imagery": {"forecast.model.imagery": "none"},
    "shuffled": {"forecast.model.imagery": "shuffled"},
    "peer": {"forecast.calibrate": False},
    "rain": {"forecast.inputs": "catchment_precipitation"},
    "tuned": {"forecast.model.fine_tune_steps": 100},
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
        grids = {"precipitation": rain, "air_temperature": rain | {"variable": "air_temperature"}}
        return {"stations": str(data / "selke/stations.csv"), "grids": grids}
    return {}


def write_pipeline(root: Path, task: str, folder: Path) -> dict:
    """Write the task's pipeline file, and return the task."""
    details = json.loads((root / "suite/tasks.json").read_text())[task]
    extras = rain_settings(root / "data", task)
    last = pd.read_csv(root / f"suite/{task}.csv").time.iloc[-1]  # the last rows may be empty
    end = (pd.Timestamp(last) + pd.Timedelta(details["step"])).isoformat()
    pipeline = {
        "name": task,
        "observations": [{"path": str(root / f"suite/{task}.csv"), "variable": details["variable"]}],
        "quality": "off",
        "cube": {"steps": [details["step"]], "end": end, "bounds": extras.pop("bounds", None)},
        "forecast": {"targets": [details["variable"]], "horizon": details["horizon"]},
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline | extras))
    return details


def score(
    root: Path,
    task: str,
    folder: Path,
    model: dict,
    seed: int = 0,
    settings: dict | None = None,
    validation: bool = False,
) -> dict:
    """The time is that of the whole backtest on a cube that is already built."""
    details = write_pipeline(root, task, folder)
    start, overrides = details["test_from"], {"forecast.model": model, "forecast.seed": seed} | (settings or {})
    overrides |= {"cube.end": start} if validation else {}
    times = wqgeo.open_cube(wqgeo.build(folder, overrides=overrides)).indexes["time"]
    start = times[len(times) * 3 // 4] if validation else start
    began = time.perf_counter()
    scores = wqgeo.backtest(
        folder,
        models=model["name"],
        start=start,
        every=details["every"],
        controls=model["name"] == "auto",
        overrides=overrides,
    )
    costs = {"seconds": time.perf_counter() - began, "statement": scores.attrs["statements"][0]}
    if validation:
        return headline(scores).iloc[0][["crps", "mae", "coverage80"]].to_dict() | costs
    forecast = xr.load_dataset(folder / "out" / task / "backtest" / f"{model['name']}.nc")[details["variable"]]
    return runpy.run_path(str(root / "suite/score.py"))["score"](task, forecast, root / "suite") | costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    root, rows = arguments.root.resolve(), []
    anchors = pd.read_csv(root / "suite/anchors.csv")
    for task in arguments.tasks or anchors.task.unique():
        with tempfile.TemporaryDirectory() as folder:
            for label, seed in product(arguments.models.split(","), range(arguments.seeds)):
                name, _, variant = label.partition(":")
                rainless = name == "xfmnet" and not rain_settings(root / "data", task)
                settings = VARIANTS["no_imagery" if rainless else variant]
                figures = score(root, task, Path(folder), {"name": name}, seed, settings, arguments.validation)
                rows.append({"task": task, "model": label, "seed": seed} | figures)
                print(rows[-1], flush=True)
    runs = pd.DataFrame(rows)
    if not arguments.validation:
        runs = pd.concat([runs, anchors[anchors.task.isin(runs.task)].assign(model=anchors.peer + " (recorded)")])
    tables = {name: runs.pivot_table(name, "model", "task", sort=False) for name in ("crps", "coverage80", "seconds")}
    ratios = tables["crps"] / tables["crps"].iloc[0]
    tables["crps, as a ratio to the first"] = ratios.assign(geometric_mean=ratios.prod(axis=1) ** (1 / ratios.shape[1]))
    tables["seconds"]["total"] = tables["seconds"].sum(axis=1)
    for name, table in tables.items():
        print(name, table.round(4).to_string(), sep="\n")


if __name__ == "__main__":
    main()
