"""Speed and memory of building a cube, each job beside its peer, with a check that the results agree.

    python perf/preparation.py --release FOLDER_OF_BEIJING_GEOTIFFS [--scale 10] [JOB ...]

It needs the `perf` extra. Commands are timed whole, from a cold start of Python, on a warm file cache.
"""

import argparse
import io
import shutil
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil
import workloads
import xarray as xr

import wqgeo

MEMORY_LIMIT = 20e9  # a process that passes this is stopped, before it takes the machine down


def command(*words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a Python process with its workers; NaN seconds if it runs out of memory."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-W", "ignore", *map(str, words)], stdout=DEVNULL, stderr=DEVNULL)
    waiter = threading.Thread(target=process.wait)
    waiter.start()
    while waiter.is_alive():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children())))
            if peak > MEMORY_LIMIT:
                process.kill()
        waiter.join(0.1)
    if process.returncode and peak <= MEMORY_LIMIT:
        raise RuntimeError(f"{words} failed")
    return np.nan if process.returncode else time.perf_counter() - began, peak / 1e6


def build(folder: Path, *, fresh: bool = True) -> tuple[float, float]:
    if fresh:
        shutil.rmtree(folder / "out", ignore_errors=True)
    return command("-m", "wqgeo", "build", folder)


def against_peer(job: str, folder: Path, variable: str, repeats: int) -> dict:
    runs: dict[str, list] = {"wqgeo": [], "usual": [], "tuned": []}
    for _ in range(repeats):
        runs["wqgeo"].append(build(folder))
        for kind in ("usual", "tuned"):
            shutil.rmtree(folder / "peer.zarr", ignore_errors=True)
            runs[kind].append(command(Path(__file__).with_name("peers.py"), job, folder, kind))
            if not np.isnan(runs[kind][-1][0]):
                theirs = xr.open_zarr(folder / "peer.zarr", group="4h", consolidated=False)[variable]
                theirs = theirs.sortby("lat", ascending=False) if "lat" in theirs.dims else theirs
                ours = wqgeo.open_cube(folder / "out/job/cube.zarr")[variable]
                np.testing.assert_allclose(ours[-2000:], theirs[-2000:], rtol=1e-5, atol=1e-5)
    return {name: tuple(np.median(found, 0)) for name, found in runs.items()}


def timed(function: Callable[[], np.ndarray], repeats: int) -> tuple[float, np.ndarray]:
    result, seconds = function(), []  # the first call pays for imports
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds)), result


def catchment_means(scale: int, repeats: int) -> dict:
    """From frames in memory and outlines to means, the weights included."""
    import xagg
    import xvec  # noqa: F401

    from wqgeo.cube.grid_layer import catchment_means
    from wqgeo.geo.weights import cell_weights
    from wqgeo.sources.grids.cells import Cells

    outlines = workloads.catchments()
    x, y = 100.05 + 0.1 * np.arange(100), 29.95 - 0.1 * np.arange(100)
    frames = workloads.showers(np.random.default_rng(0), (2000 * scale, 100, 100))
    times = pd.date_range("2020-01-01", periods=len(frames), freq="4h")
    rain = xr.DataArray(frames, {"time": times, "lat": y, "lon": x}, ("time", "lat", "lon"), "rain")

    def ours() -> np.ndarray:
        weights = cell_weights(outlines.geometry.to_numpy(), Cells(x, y, 0.1, 0.1, "EPSG:4326"))
        return catchment_means(frames.reshape(len(frames), -1), weights)[0]

    def with_xagg() -> np.ndarray:
        with xagg.set_options(silent=True), redirect_stdout(io.StringIO()):
            means = xagg.aggregate(rain.to_dataset(), xagg.pixel_overlaps(rain.to_dataset(), outlines))
            return means.to_dataset()["rain"].transpose("time", ...).to_numpy()

    def with_xvec() -> np.ndarray:
        grid = rain.rename(lon="x", lat="y")
        means = grid.xvec.zonal_stats(outlines.geometry, x_coords="x", y_coords="y", method="exactextract")
        return means.transpose("time", ...).to_numpy()

    seconds, expected = timed(ours, repeats)
    peers = {}
    for name, function in (("xagg", with_xagg), ("xvec", with_xvec)):
        peers[name], result = timed(function, repeats)
        np.testing.assert_allclose(result, expected, rtol=0.02, atol=2e-3)  # xvec ignores that cells shrink northwards
    return {name: (value, np.nan) for name, value in {"wqgeo": seconds, **peers}.items()}


def one_more_day(folder: Path, scale: int, repeats: int) -> dict:
    day = workloads.ten_years(folder, scale)
    rebuild = build(folder)
    updates, calls = [], []
    wqgeo.build(folder)  # pays for the imports
    for later in range(2 * repeats):
        workloads.add_days(folder, pd.DatetimeIndex([day + pd.Timedelta(days=later)]))
        began = time.perf_counter()
        if later % 2:
            updates.append(build(folder, fresh=False))
        else:
            wqgeo.build(folder)
            calls.append(time.perf_counter() - began)
    began = time.perf_counter()
    wqgeo.build(folder, out=folder / "again")
    again = time.perf_counter() - began
    print(f"as Python calls: update {np.median(calls):.2f} s, rebuild {again:.1f} s ({again / np.median(calls):.1f}×)")
    return {"wqgeo": tuple(np.median(updates, 0)), "rebuild": rebuild}


def main() -> None:
    jobs = ["geotiffs", "netcdf_files", "catchment_means", "csv_table", "one_more_day"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=jobs, help=", ".join(jobs))
    parser.add_argument("--release", type=Path, help="the unpacked data_tif_BJ folder")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    scale, repeats = arguments.scale, arguments.repeats
    warnings.simplefilter("ignore")
    for job in arguments.jobs:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            if job == "catchment_means":
                result = catchment_means(scale, repeats)
            elif job == "one_more_day":
                result = one_more_day(folder, scale, repeats)
            else:
                getattr(workloads, job)(folder, scale, *([arguments.release] if job == "geotiffs" else []))
                result = against_peer(
                    job, folder, "dissolved_oxygen" if job == "csv_table" else "precipitation", repeats
                )
        for name, (seconds, megabytes) in result.items():
            ratio = seconds / result["wqgeo"][0]
            print(f"{job} ×{scale}  {name:8}{seconds:9.3f} s{megabytes:7.0f} MB{ratio:7.1f}×", flush=True)


if __name__ == "__main__":
    main()
