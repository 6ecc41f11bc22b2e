"""Each shipped study, from files of the layout that it asks for to its table."""

import json
from urllib.parse import parse_qs, urlsplit

import netCDF4
import numpy as np
import pandas as pd
import pytest
import stand_ins
from helpers import TINY_XFMNET, hours, write_geotiff

import wqgeo
from wqgeo.config.loading import load_pipeline
from wqgeo.models.registry import MODELS

QUICK = {"epochs": 1, "batches_per_epoch": 1, "batch_size": 4}
ENCODER = {key: TINY_XFMNET[key] for key in ("encoder", "weights")}
ROWS = 400


@pytest.fixture(autouse=True)
def _no_charts(monkeypatch):
    monkeypatch.setattr("wqgeo.products.benchmark_charts.benchmark_charts", lambda *_: ())
    for name in ("BEIJING_DATA", "BENCHMARK_DATA", "ALABAMA_DATA"):
        monkeypatch.delenv(name, raising=False)


def readings(times, columns, time="time", stations=None):
    random, tables = np.random.default_rng(0), []
    for station in stations or [None]:
        values = 7 + np.sin(np.arange(len(times)) / 4)[:, None] + random.normal(0, 0.2, (len(times), len(columns)))
        labels = {time: times} | ({"station": station} if station else {})
        tables.append(pd.DataFrame(labels).join(pd.DataFrame(values.round(3), columns=list(columns))))
    return pd.concat(tables)


def start(tmp_path, name):
    file = wqgeo.init(tmp_path, template=name)
    (tmp_path / "data").mkdir()
    return load_pipeline(file)


def check(tmp_path, pipeline, **overrides):
    """All its entries are valid, and its first model runs at its first horizon, beside the paper's figure."""
    section = pipeline.benchmark
    horizon, first = (section.horizons or [pipeline.forecast.horizon])[0], section.models[0]
    overrides = {"benchmark.options": section.options | QUICK} | overrides
    settings = {"protocol": "paper", "horizons": horizon, "seeds": 0}
    plan = wqgeo.benchmark(tmp_path, dry_run=True, overrides=overrides, **settings)
    assert {entrant.title for entrant in section.models} <= set(plan.model)
    assert {name.split()[0] for table in section.published for name in table.figures} <= set(MODELS.names)
    overrides["benchmark.options"] |= ENCODER if first.name == "xfmnet" else {"width": 8}
    targets = None if section.together else plan.target[0]
    table = wqgeo.benchmark(
        tmp_path, models=first.title, ablations=[], targets=targets, overrides=overrides, **settings
    )
    assert np.isfinite(table[section.metrics].iloc[0]).all()
    assert table[f"published_{section.metrics[0]}"][0] > 0
    return table


@pytest.mark.parametrize(
    ("name", "file", "step", "spelling"),
    [
        ("etth1", "ETTh1.csv", "1h", "%Y-%m-%d %H:%M:%S"),
        ("etth2", "ETTh2.csv", "1h", "%Y-%m-%d %H:%M:%S"),
        ("ili", "national_illness.csv", "7D", "%Y-%m-%d %H:%M:%S"),
        ("exchange", "exchange_rate.csv", "1D", "%Y/%m/%d %H:%M"),
    ],
)
def test_public_benchmarks(tmp_path, name, file, step, spelling):
    pipeline = start(tmp_path, name)
    table = readings(hours(ROWS + 50, "2002-01-01", step).strftime(spelling), ["0", "% WEIGHTED ILI", "OT"], "date")
    table.to_csv(tmp_path / "data" / file, index=False)
    check(tmp_path, pipeline, **{"forecast.split": [250, 100, 100]})


@pytest.mark.parametrize(
    ("name", "times", "time", "stations"),
    [
        ("pearl_river", hours(ROWS, step="4h"), "time", ["S1", "S2", "S3"]),
        ("wastewater", hours(ROWS, step="10min"), "time", None),
        ("xiduan", hours(785, "2020-01-01", "1D").date, "date", None),
        ("guangdong", hours(1400, "2021-06-01", "12h"), "time", ["永安桥", "龙石"]),
    ],
)
def test_private_studies(tmp_path, name, times, time, stations):
    pipeline = start(tmp_path, name)
    readings(times, pipeline.observations[0].variables, time, stations).to_csv(
        tmp_path / f"data/{name}.csv", index=False
    )
    table = check(tmp_path, pipeline)
    assert name != "xiduan" or "have 540, 95 and 150 rows" in table.attrs["notes"][1]


def test_beijing_as_published(tmp_path):
    pipeline, times = start(tmp_path, "beijing_published"), hours(700, "2019-01-01", "4h")
    readings(times.strftime("%Y/%m/%d %H:%M"), ["shawo", "wucun"], "date").to_csv(tmp_path / "data/BJ.csv", index=False)
    for time in times[::10]:
        write_geotiff(tmp_path / f"data/data_tif_BJ/{time:%Y-%m-%d %H_%M_%S}.tif", np.ones((67, 65)), 113.4, 42.7)
    check(tmp_path, pipeline, **{"forecast.split": [300, 200, 200]})


def test_carquinez(tmp_path, server):
    pipeline = start(tmp_path, "carquinez")
    columns = list(pipeline.observations[0].variables)
    table = readings(hours(ROWS, "2016-09-01 08:00").strftime("%Y-%m-%dT%H:%M:%SZ"), columns)
    info = "Row Type,Variable Name,Attribute Name,Data Type,Value\n"
    info += "".join(f"variable,{name},,double,\n" for name in table)
    rows = table.to_csv(index=False).replace("\n", "\nUTC" + "," * len(columns) + "\n", 1)
    server.answer = lambda address: (200, info if "/info/rtcctdCMAysi" in address else rows)
    check(tmp_path, pipeline, **{"observations.0.erddap.server": server.url, "cube.end": "2016-09-17"})
    assert wqgeo.open_cube(tmp_path / "out/carquinez/cube.zarr").lat.values.item() == 38.067


def test_alabama_takes_its_positions_from_usgs(tmp_path, server):
    pipeline, times = start(tmp_path, "alabama"), hours(ROWS + 40, "2020-01-01 06:00")

    def answer(address):
        site = parse_qs(urlsplit(address).query)["monitoring_location_id"][0]
        fixed = {"monitoring_location_id": site, "parameter_code": "00300", "unit_of_measure": "mg/l"}
        geometry = {"type": "Point", "coordinates": [10.5, 50.5]}  # made up, like the readings
        records = readings(times.strftime("%Y-%m-%dT%H:%M:%S+00:00"), ["value"]).astype(str).to_dict("records")
        return 200, json.dumps({"features": [{"properties": fixed | row, "geometry": geometry} for row in records]})

    server.answer = answer
    (tmp_path / "imerg").mkdir()
    for time in [*hours(4, times[100], "30min"), *hours(4, times[250], "30min"), *hours(4, times[350], "30min")]:
        with netCDF4.Dataset(tmp_path / f"imerg/3B-HHR.MS.MRG.3IMERG.{time:%Y%m%d-S%H%M%S}.V07B.HDF5", "w") as file:
            grid = file.createGroup("Grid")
            axes = {"time": [0], "lon": 9.55 + np.arange(20) / 10, "lat": 49.55 + np.arange(20) / 10}
            for name, values in axes.items():
                grid.createDimension(name, len(values))
                grid.createVariable(name, "f8", name)[:] = values
            grid["time"].units = f"seconds since {time}"
            grid.createVariable("precipitation", "f4", tuple(axes))[:] = 2
    changes = {"observations.0.usgs.server": server.url, "cube.end": "2020-01-20", "forecast.split": [200, 120, 120]}
    check(tmp_path, pipeline, **changes)
    cube = wqgeo.open_cube(tmp_path / "out/alabama/cube.zarr")
    assert (cube.station.values[0], cube.lon.values.tolist()) == ("02423130", [10.5] * 5)
    assert cube.catchment_precipitation.max() == pytest.approx(2)


def test_etth1_gives_the_known_figures(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHMARK_DATA", str(shared / "data/benchmarks"))
    table = wqgeo.benchmark(
        stand_ins.PIPELINES / "etth1.yaml", models="dlinear", horizons=96, seeds=0, protocol="paper", out=tmp_path
    ).set_index("model")
    assert table.loc["seasonal_mean", ["windows", "mse", "mae"]].tolist() == pytest.approx(
        [2785, 0.406, 0.396], abs=5e-4
    )
    assert table.mse["dlinear"] == pytest.approx(table.published_mse["dlinear"], rel=0.05)


@pytest.mark.parametrize("name", ["pearl_river", "guangdong", "xiduan", "carquinez", "wastewater"])
def test_the_stand_ins_fit_their_protocols(shared, tmp_path, name):
    assert stand_ins.run(shared, name, tmp_path, dry_run=True).windows.min() > 50
