"""The same jobs done with the usual libraries: python perf/peers.py JOB FOLDER usual|tuned

`usual` is the documented way, with the standard advice on speed. `tuned` adds what an expert would try.
"""

import sys
from pathlib import Path

import pandas as pd
import xarray as xr


def totals(rain: xr.DataArray, step: str, count: int, tuned: bool) -> xr.DataArray:
    if tuned:  # the steps are regular, so `coarsen` can stand in for `resample`
        return rain.coarsen(time=count, coord_func="min").reduce(lambda values, axis: values.sum(axis))
    return rain.resample(time=step).sum(skipna=False)


def geotiffs(folder: Path, tuned: bool) -> None:
    import rasterio
    import rioxarray

    files = sorted((folder / "rain").glob("*.tif"))
    times = pd.DatetimeIndex(pd.to_datetime([file.stem for file in files], format="%Y-%m-%d %H_%M_%S"), name="time")
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        frames = [rioxarray.open_rasterio(file, masked=True).squeeze("band", drop=True).load() for file in files]
    rain = 4 * xr.concat(frames, times, coords="minimal", compat="override", join="override").drop_attrs()
    for step, count in (("4h", 1), ("8h", 2), ("1D", 6)):
        summed = totals(rain, step, count, tuned)
        summed.to_dataset(name="precipitation").to_zarr(folder / "peer.zarr", group=step, consolidated=False)


def netcdf_files(folder: Path, tuned: bool) -> None:
    files = sorted((folder / "rain").glob("*.nc4"))
    dataset = xr.open_mfdataset(
        files,
        combine="nested",
        concat_dim="time",
        data_vars="minimal",
        coords="minimal",
        compat="override",
        join="override",
        preprocess=lambda part: part[["precipitation"]].isel(lon=slice(50, 115), lat=slice(50, 117)),
    )
    depths = 0.5 * dataset["precipitation"]
    summed = totals(depths.chunk(time=240) if tuned else depths, "4h", 8, tuned)
    summed.transpose("time", "lat", "lon").to_dataset(name="precipitation").to_zarr(
        folder / "peer.zarr", group="4h", consolidated=False
    )


def csv_table(folder: Path, tuned: bool) -> None:
    table = pd.read_csv(folder / "readings.csv", engine="pyarrow" if tuned else "c", parse_dates=["time"])
    wide = table.pivot(index="time", columns="station", values="do")
    for step in ("4h", "1D"):
        means = xr.DataArray(wide.resample(step).mean().astype("float32"), name="dissolved_oxygen")
        means.assign_coords(station=means["station"].astype(object)).to_zarr(
            folder / "peer.zarr", group=step, consolidated=False
        )


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), sys.argv[3] == "tuned")
