"""Replay consecutive mornings on NEON's lakes and rivers, as cron would, and check each alert's state.

    python perf/mornings.py DATA_FOLDER OUT_FOLDER

Each morning the readings grow by a day. The states are worked out again from `forecast.csv` alone.
DATA_FOLDER holds `data/`, which is not part of the project.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from wqgeo.core.quantiles import QUANTILES

LIMIT, DAYS, THRESHOLD = 6, 3, 0.3


def write_pipeline(data: Path, folder: Path) -> None:
    variables = {"oxygen": "dissolved_oxygen", "temperature": "water_temperature", "chla": "chlorophyll"}
    pipeline = {
        "name": "NEON",
        "stations": {"path": str(data / "stations.csv"), "id": "field_site_id"},
        "observations": [{"path": "readings.csv", "station": "site_id", "variables": variables}],
        "cube": {"steps": "1D"},
        "forecast": {"targets": "dissolved_oxygen", "horizon": "14D"},
        "alerts": [{"variable": "dissolved_oxygen", "below": LIMIT, "within": f"{DAYS}D", "probability": THRESHOLD}],
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))


def expected_states(forecast: pd.DataFrame, standing: set[str]) -> dict[str, str]:
    states = {}
    for station, rows in forecast[forecast.lead <= DAYS].groupby("station"):
        fresh = rows.status.iloc[0] != "no_data"
        chance = max(np.interp(LIMIT, quantiles, QUANTILES) for quantiles in rows.filter(regex=r"^q\d").to_numpy())
        raised = fresh and chance >= THRESHOLD
        if station in standing:
            states[station] = "cleared" if fresh and not raised else "continuing"
        elif raised:
            states[station] = "new"
    return states


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", default="2023-08-01")
    parser.add_argument("--mornings", type=int, default=30)
    arguments = parser.parse_args()
    data, folder = arguments.root.resolve() / "data/neon", arguments.out
    folder.mkdir(parents=True)
    write_pipeline(data, folder)
    readings, latest = pd.read_csv(data / "aquatics-targets.csv.gz"), folder / "out/NEON/forecasts/latest"
    standing, seen, seconds = set(), Counter(), []
    for day in pd.date_range(arguments.start, periods=arguments.mornings).strftime("%Y-%m-%d"):
        readings[readings.datetime < day].to_csv(folder / "readings.csv", index=False)
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "wqgeo", "run", folder, "--as-of", day], check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
        states = {
            alert["station"]: alert["state"] for alert in json.loads((latest / "alerts.json").read_text())["alerts"]
        }
        if states != (expected := expected_states(pd.read_csv(latest / "forecast.csv"), standing)):
            raise SystemExit(f"{day}: the states are {states}, and should be {expected}")
        standing = {station for station, state in states.items() if state != "cleared"}
        seen.update(states.values())
    print(f"All states agree: {dict(seen)}")
    print(f"First morning, with training: {seconds[0]:.1f} s")
    print(f"The others: median {np.median(seconds[1:]):.1f} s, longest {max(seconds[1:]):.1f} s")


if __name__ == "__main__":
    main()
