"""Peak memory of `wqgeo train` on generated cubes that are up to ten times its `memory` option.

    python perf/streaming.py [--memory 200]

It needs the `perf` extra. Each cube has hourly values at 200 stations; its size is that of the values and their delays.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from preparation import command

STATIONS = 200
BYTES_PER_VALUE = 8


def write_study(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    for first in range(0, rows, 20_000):
        hours = np.arange(first, min(first + 20_000, rows))
        values = 8 + np.sin(2 * np.pi * hours[:, None] / 24) + random.normal(0, 0.3, (len(hours), STATIONS))
        times = pd.Index(pd.Timestamp("1850-01-01", tz="UTC") + pd.to_timedelta(hours, "h"), name="time")
        pd.DataFrame(values.round(2), times).add_prefix("S").reset_index().to_parquet(folder / f"{first}.parquet")
    pipeline = {
        "name": "job",
        "observations": {"path": "*.parquet", "variable": "dissolved_oxygen"},
        "cube": {"steps": "1h"},
        "forecast": {"targets": "dissolved_oxygen", "horizon": 24, "model": "harmonicformer"},
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", type=int, default=200, help="in MB")
    memory, results = parser.parse_args().memory, []
    for share in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            write_study(folder := Path(scratch), share * memory * 10**6 // (STATIONS * BYTES_PER_VALUE))
            command("-m", "wqgeo", "build", folder)
            for cap in (f"{memory}MB", "100GB"):
                settings = f"--set=forecast.model.memory={cap}", f"--cube={folder}/out/job/cube.zarr"
                seconds, peak = command("-m", "wqgeo", "train", folder, "--force", *settings)
                record = json.loads((folder / "out/job/models/harmonicformer/model.json").read_text())["details"]
                loss = min(epoch["validation"] for epoch in record["losses"])
                results.append((share * memory, cap, record["run"]["blocks"], seconds, peak, loss))
    columns = ["cube, MB", "memory", "blocks", "seconds", "peak, MB", "validation loss"]
    print(pd.DataFrame(results, columns=columns).to_markdown(index=False, floatfmt=".4g"))


if __name__ == "__main__":
    main()
