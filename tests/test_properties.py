"""What must hold for any study, tried on seeded random ones."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import OXYGEN, TINY_XFMNET, hours, rain_grid, river, river_project
from test_store import groups

import wqgeo

ZONES = ["UTC", "Asia/Kolkata", "America/St_Johns", "Europe/Berlin", "Pacific/Auckland"]
STEPS = [["1h", "6h", "1D"], ["4h", "12h", "3D"], ["90min", "3h", "7D"]]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def random_readings(random, count, stations="ABC"):
    """At odd times over a year, with a few impossible values and spikes."""
    minutes = random.choice(365 * 24 * 60, count, replace=False)
    values = np.where(random.random(count) < 0.03, random.uniform(-5, 90, count), random.normal(8, 1, count))
    times = pd.Timestamp("2021-01-01") + pd.to_timedelta(minutes, "min")
    return pd.DataFrame({"time": times, "station": random.choice(list(stations), count), "do": values.round(2)})


def random_study(random, project):
    source = OXYGEN | {"path": "parts/*.csv", "latency": f"{random.integers(50)}h", "duplicates": "mean"}
    quality = {"dissolved_oxygen": {"reject": "spike"}}
    project.configure(timezone=pick(random, ZONES), observations=source, quality=quality)
    return project.configure(cube={"steps": pick(random, STEPS[1:])})


@pytest.mark.parametrize("seed", range(8))
def test_rain_is_conserved_across_steps(project, seed):
    random = np.random.default_rng(seed)
    minutes, is_rate, steps = pick(random, [20, 30, 60, 180, 300, 1440]), seed % 2, pick(random, STEPS)
    start = pd.Timestamp("2020-12-22") + pd.Timedelta(minutes=10 * random.integers(144))
    times = hours(50 * 1440 // minutes, start, f"{minutes}min")
    falls = (times > "2021-01-10") & (times < "2021-01-20") & (random.random(len(times)) < 0.5)
    values = random.exponential(1, (len(times), 10, 12)) * falls[:, None, None]
    depth = values.sum(0) * (minutes / 60 if is_rate else 1)
    project.span(end="2021-01-30T00:00")
    project.rain(
        rain_grid(values, times, "mm/h" if is_rate else "mm"),
        sections={"timezone": pick(random, ZONES), "cube": {"steps": steps, "bounds": [10, 50, 11.2, 51]}},
        interval=f"{minutes}min",
        stamp=pick(random, ["start", "end"]),
    )
    names = ["precipitation", "catchment_precipitation"]
    cubes = [wqgeo.open_cube(project.out / "cube.zarr", step)[names].load().sum("time") for step in steps]
    for cube in cubes:
        np.testing.assert_allclose(cube.precipitation, depth, rtol=1e-4)
        np.testing.assert_allclose(cube.catchment_precipitation, cubes[0].catchment_precipitation, rtol=1e-4)
        assert depth.min() < cube.catchment_precipitation.item() < depth.max()


@pytest.mark.parametrize("seed", range(5))
def test_order_and_file_splits_do_not_matter(project, seed):
    random = np.random.default_rng(seed)
    readings, pipeline = random_readings(random, 3000), random_study(random, project)
    whole = project.write("parts/whole.csv", readings.sort_values("time").to_csv(index=False))
    expected = groups(wqgeo.build(pipeline))
    whole.unlink()
    repeated = pd.concat([readings, readings.sample(200, random_state=random)]).sample(frac=1, random_state=random)
    for number, part in repeated.groupby(random.integers(2 + seed, size=len(repeated))):
        project.write(f"parts/{number}.csv", part[random.permutation(part.columns)].to_csv(index=False))
    xr.testing.assert_equal(groups(wqgeo.build(pipeline, out=project.folder / "split")), expected)


@pytest.mark.parametrize("seed", range(4))
def test_updates_equal_a_rebuild(project, seed):
    random = np.random.default_rng(seed)
    pipeline = random_study(random, project)
    project.write("parts/kept.csv", random_readings(random, 3000, "AB").to_csv(index=False))
    for turn in range(5):
        # A file for some weeks arrives, is revised or goes; it may bring a station of its own.
        name, first = f"parts/{random.integers(2)}.csv", pd.Timestamp(2021, random.integers(1, 13), 1)
        if (project.folder / name).exists() and random.random() < 0.4:
            (project.folder / name).unlink()
        else:
            more = random_readings(random, 3000, pick(random, ["A", "AB", "BD"]))
            more = more[more.time.between(first, first + pd.Timedelta("20D"))]
            project.write(name, more.assign(time=more.time + pd.Timedelta(days=15 * turn)).to_csv(index=False))
        rebuilt = wqgeo.build(pipeline, out=project.folder / f"fresh{turn}")
        xr.testing.assert_identical(groups(wqgeo.build(pipeline)), groups(rebuilt))


MODELS = [
    "seasonal_naive",
    "climatology",
    {"name": "auto", "effort": 0.1},
    {"name": "ta_bi_gru", "epochs": 1, "batches_per_epoch": 3, "fill": "linear", "device": "cpu"},
    TINY_XFMNET,
]


@pytest.mark.parametrize("seed", range(len(MODELS)))
def test_no_look_ahead_under_any_latency(tmp_path, seed):
    """Whatever had not arrived is replaced. Then the newest step that had arrived is too, which must show."""
    random, step = np.random.default_rng(seed), pd.Timedelta("4h")
    delays = [pd.Timedelta(minutes=int(minutes)) for minutes in random.integers(0, 1800, 2)]
    issue = pd.Timestamp("2021-02-20") + step * random.integers(30)
    settings = {
        f"{source}.latency": f"{delay.total_seconds():.0f}s"
        for source, delay in zip(("observations.0", "grids.precipitation"), delays, strict=True)
    }

    def forecast(name, hidden_after):
        project = river_project(tmp_path / name, MODELS[seed], inputs="catchment_precipitation", lookback=16)
        readings, rain = river()
        readings.loc[readings.time + step + delays[0] > hidden_after, ["do", "temp"]] = 2.5
        readings.to_csv(project.folder / "readings.csv", index=False)
        rain.rain[rain.time + step + delays[1] > np.datetime64(hidden_after)] = 40
        rain.to_netcdf(project.folder / "rain.nc")
        wqgeo.backtest(project.folder, start=issue, every="1000", controls=False, overrides=settings)
        model = MODELS[seed] if isinstance(MODELS[seed], str) else MODELS[seed]["name"]
        return xr.load_dataset(project.out / f"backtest/{model}.nc").dissolved_oxygen

    true = forecast("true", pd.Timestamp("2100"))
    xr.testing.assert_equal(forecast("hidden", issue), true)
    assert not forecast("seen", issue - step).equals(true)
