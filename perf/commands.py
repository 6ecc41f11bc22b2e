"""Wall time and peak memory of every command and its Python function, on a simulated network and on ten times it.

    python perf/commands.py [--stations 3,30] [--days 365] [--step 4h] [--targets 1] [--horizon 3D] [COMMAND ...]

The readings are hourly, with a rain grid. The commands run in order on one study, so `train` finds the cube built,
and `forecast` and `run` find the model fitted. A command starts Python; a function is timed after the imports.
Peak memory is that of the largest process. It needs Linux.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter

import wqgeo

COMMANDS = ("init", "check", "build", "train", "backtest", "forecast", "run", "map", "analyze", "benchmark", "demo")
VARIABLES = {"dissolved_oxygen": 8, "water_temperature": 15, "turbidity": 30, "ph": 7.5}
END = pd.Timestamp("2024-01-01")
SIDE = 20  # cells of 0.1°


def write_study(folder: Path, stations: int, settings: argparse.Namespace) -> None:
    from workloads import showers, write_frames

    random = np.random.default_rng(0)
    times = pd.date_range(end=END, periods=24 * settings.days + 1, freq="h")[:-1]
    rain = showers(random, (len(times), SIDE, SIDE))
    (folder / "sondes").mkdir(parents=True)
    write_frames(folder / "rain.nc", times, rain)
    places = random.uniform(0.4, 1.6, (stations, 2))
    names = [f"S{number:04}" for number in range(stations)]
    listed = pd.DataFrame({"id": names, "lon": 100 + places[:, 0], "lat": 20 + places[:, 1]})
    listed.to_csv(folder / "stations.csv", index=False)
    cycle, stamps = np.sin(2 * np.pi * times.hour.to_numpy() / 24), times.strftime("%Y-%m-%dT%H:%MZ")
    for name, (x, y) in zip(names, (10 * places).astype(int), strict=True):
        drift = lfilter([0.1], [1, -0.97], random.normal(size=(len(VARIABLES), len(times))) - rain[:, x, y])
        table = pd.DataFrame((drift + 0.5 * cycle).T + list(VARIABLES.values()), stamps, list(VARIABLES)).round(2)
        table[random.random(len(times)) > 0.05].to_csv(folder / f"sondes/{name}.csv", index_label="time")
    targets = list(VARIABLES)[: settings.targets]
    pipeline = {
        "name": "job",
        "simulated": True,
        "stations": "stations.csv",
        "observations": {"path": "sondes/{station}.csv", "variables": list(VARIABLES)},
        "grids": {"precipitation": {"path": "rain.nc", "interval": "1h", "stamp": "start"}},
        "cube": {"steps": settings.step},
        "forecast": {"targets": targets, "horizon": settings.horizon, "model": settings.model},
        "alerts": {"variable": targets[0], "below": 7},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(pipeline))


def arguments_of(name: str, folder: Path) -> tuple[list[Path], dict[str, str]]:
    if name == "init":
        (folder / "pipeline.yaml").unlink(missing_ok=True)
        return [folder], {}
    if name == "demo":  # with its network it would take as long as all the rest
        return [], {"out": str(folder / "out/demo"), "overrides": "forecast.model=seasonal_naive"}
    return [folder / "study.yaml"], {"as_of": f"{END:%Y-%m-%d}"} if name == "run" else {}


def _cost(began: float, usage: resource.struct_rusage) -> dict[str, float]:
    return {"s": time.perf_counter() - began, "CPU s": usage.ru_utime + usage.ru_stime, "MB": usage.ru_maxrss / 1e3}


def as_command(name: str, folder: Path) -> dict[str, float]:
    places, options = arguments_of(name, folder)
    flags = [f"--{key.replace('overrides', 'set').replace('_', '-')}={value}" for key, value in options.items()]
    with (log := folder / "log.txt").open("w") as file:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "wqgeo", name, *places, *flags], stdout=file, stderr=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(log.read_text())
    return _cost(began, usage)


def as_function(name: str, folder: Path) -> dict[str, float]:
    (places, options), function = arguments_of(name, folder), getattr(wqgeo, name)
    began = time.perf_counter()
    function(*places, **{key: [value] if key == "overrides" else value for key, value in options.items()})
    return _cost(began, resource.getrusage(resource.RUSAGE_SELF))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", default=COMMANDS)
    for option, default in {"stations": "3,30", "days": 365, "step": "4h", "targets": 1, "horizon": "3D"}.items():
        parser.add_argument(f"--{option}", type=type(default), default=default)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--through", default="command,function")
    parser.add_argument("--cpu", action="store_true", help="show CPU time, which other work hardly changes")
    settings = parser.parse_args()
    costs = {}
    # Each job gets a process of its own, so that none inherits another's caches or peak memory.
    context = get_context("forkserver")
    context.set_forkserver_preload([f"wqgeo.workflows.{name}" for name in COMMANDS if name != "run"])
    with tempfile.TemporaryDirectory() as scratch, context.Pool(1, maxtasksperchild=1) as pool:
        for number, stations in enumerate(settings.stations.split(",")):
            pool.apply(write_study, (folder := Path(scratch) / stations, int(stations), settings))
            for way in settings.through.split(","):
                shutil.rmtree(folder / "out", ignore_errors=True)
                for name in (name for name in settings.commands if name != "demo" or not number):
                    cost = as_command(name, folder) if way == "command" else pool.apply(as_function, (name, folder))
                    seconds = cost["CPU s" if settings.cpu else "s"]
                    costs.setdefault(f"{stations} stations, {way}", {})[name] = f"{seconds:.1f} s, {cost['MB']:.0f} MB"
    print(pd.DataFrame(costs).fillna("").to_markdown())


if __name__ == "__main__":
    main()
