"""Real files of each format give the readings worked out for them. Skipped without WQGEO_TEST_DATA."""

import pandas as pd
import pyproj
import pytest

import wqgeo
from wqgeo import WqgeoError

IMERG_SUBSET = "3B-HHR.MS.MRG.3IMERG.20170103-S110000-E112959.0660.V06B.HDF5.SUB.hdf5"

# File, product, latitude, longitude, the start and length of a period in UTC, and its rain in mm.
GRIDS = [
    ("GPM_3IMERGHH_bounds.nc4", "imerg", 35.05, -29.75, "2020-01-01 12:00", "30min", 5.574),
    (IMERG_SUBSET, "imerg", 46.45, -91.75, "2017-01-03 11:00", "30min", 9.498),
    ("NLDAS_*", "nldas", 48.313, -101.313, "1981-12-31 23:00", "1h", 2.9856),
    ("CMORPH_*", "cmorph", -1.375, -72.625, "2017-01-01 01:00", "1h", 20.61),
    ("MultiSensor_*", "mrms", 27.905, -79.375, "2021-07-05 23:00", "1h", 81.4),
    ("ST4.*", "stage_iv", 33.6014, -112.0145, "2004-12-31 23:00", "1h", 13.0),
    ("test_stageiv_xyt.nc", "stage_iv", 33.9516, -77.3976, "2018-09-14 05:00", "1h", 163.75),
    ("PRISM_*", "prism", 30.4167, -88.75, "2016-12-31 12:00", "24h", 208.298),
    ("ERA5land_*", "era5_land", -3.0, 28.7, "2015-12-31 00:00", "24h", 38.919),
    ("ERA5land_*", "era5_land", -3.0, 28.7, "2016-01-01 00:00", "1h", 0.171),
    ("ERA5land_*", "era5_land", -3.0, 28.7, "2016-01-01 13:00", "1h", 8.384),
    ("ERA5land_*", "era5_land", -3.0, 28.7, "2016-01-01 00:00", "23h", 28.903),
    ("era5_newcds_morocco*", "era5", 34.5, -15.25, "2024-11-03 11:00", "1h", 8.209),
    ("era5_newcds_germany*", "era5", 54.75, 10.75, "2025-10-04 05:00", "1h", 7.027),
    ("chirps_final*", "chirps", -12.725, -57.025, "2024-01-15", "24h", 63.284),
    ("chirps_prelim*", "chirps", -12.725, -57.025, "2024-01-15", "24h", 41.036),
    ("chirps-v2.0.2010.01.tif", "chirps_monthly", 18.675, -71.775, "2010-01-01", "31D", 13),
    ("daymet_v3*", "daymet", 35.9, -78.0, "1999-09-15", "24h", 54),
    ("daymet_v3*", "daymet", 35.9, -78.0, "1999-09-16", "24h", 200),
]


def grid_cube(project, shared, name, product, lat, lon, start, length, **cube):
    start, step = pd.Timestamp(start), min(pd.Timedelta(length), pd.Timedelta("1h"))
    project.write("readings.csv", f"time,station,do,lon,lat\n{start},A,8,{lon},{lat}\n")
    limits = {"start": (start - 2 * step).isoformat(), "end": (start + pd.Timedelta(length) + 2 * step).isoformat()}
    return project.build(
        catchments={"radius_km": 0.01},
        grids={"precipitation": {"path": str(shared / "formats/samples/grids" / name), "product": product}},
        cube={"steps": [f"{step.seconds // 60}min", "1D"], **limits, **cube},
    )


@pytest.mark.parametrize(("name", "product", "lat", "lon", "start", "length", "depth"), GRIDS)
def test_grids(project, shared, name, product, lat, lon, start, length, depth):
    cube = grid_cube(project, shared, name, product, lat, lon, start, length).isel(time=slice(2, -2))
    assert cube.catchment_precipitation.sum(skipna=False) == pytest.approx(depth, abs=6e-3 if depth > 100 else 1e-3)
    crs = pyproj.CRS(cube.spatial_ref.crs_wkt)
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    assert cube.precipitation.sel(x=x, y=y, method="nearest").sum() == pytest.approx(depth, abs=6e-3)


def test_aorc_keeps_missing_cells_apart_from_dry_ones(project, shared):
    cube = grid_cube(project, shared, "AORC*", "aorc", 40, -77, "1983-12-31 23:00", "1h", bounds=[-100, 20, -60, 60])
    frame = cube.precipitation[2]
    assert (frame.size, frame.isnull().sum(), frame.max()) == (47_250, 5_804, 0)
    assert cube.precipitation[3].isnull().all()


def test_one_hour_in_24_makes_no_daily_total(project, shared):
    grid_cube(project, shared, "era5_newcds_morocco*", "era5", 34.5, -15.25, "2024-11-03", "48h")
    assert wqgeo.open_cube(project.out / "cube.zarr", "1D").precipitation.isnull().all()


def test_a_monthly_file_is_not_read_as_a_day(project, shared):
    with pytest.raises(WqgeoError, match="holds no time"):
        grid_cube(project, shared, "chirps-v2.0.2010.01.tif", "chirps", 18.675, -71.775, "2010-01-01", "24h")


ONE = {"station": {"id": "A"}}
SONDE = ONE | {"timezone": "UTC"}
BUOY = ONE | {"variables": {"temperature": "water_temperature", "salinity": "salinity"}}
DAYMET = ONE | {"time": ["year", "yday"], "time_format": "%Y.0 %j.0", "variables": {"prcp": "precipitation"}}
KELP = {"variables": {"Aplysia_californica_Mean_Density": "density"}}
LEGACY = {"keep": "MonitoringLocationIdentifier != ''"}
TOA5 = ONE | {"timezone": "UTC-5", "variables": {"doobs_1": "dissolved_oxygen", "EXO_wtr_1": "water_temperature"}}
FLOW = {"variables": {"00060": "discharge"}}

# File, keys, station, the start of a reading in UTC, and values.
TABLES = [
    ("grids/daymet_single_pixel.csv", DAYMET, "A", "2000-03-01", {"precipitation": 2}),
    (
        "erddap/tabledap_units_row.csv",
        KELP,
        "Anacapa_AdmiralsReef.nc.gz",
        "2007-07-01",
        {"density": 0.009722, "lon": -119.4167},
    ),
    ("erddap/M01_sbe37_all.csvp", BUOY, "A", "2020-10-04 20:00", {"water_temperature": 9.89, "salinity": 33.49964}),
    ("erddap/N01_sbe37_all.nc", BUOY, "A", "2018-12-12 23:00", {"water_temperature": 9.93}),
    (
        "erddap/M01_acc*",
        {"variables": ["significant_wave_height"]},
        "M01",
        "2020-10-04 16:30",
        {"significant_wave_height": 0.5669, "lat": 43.4969},
    ),
    (
        "erddap/griddap_point_tmp2m.json",
        ONE | {"variables": {"tmp2m": "air_temperature"}},
        "A",
        "2023-12-28",
        {"air_temperature": 7.00305},
    ),
    ("usgs/03401385_uv.rdb", {}, "03401385", "2014-03-09 06:00", {"water_temperature": 10.0, "dissolved_oxygen": 10.6}),
    ("usgs/03401385_uv.rdb", {}, "03401385", "2014-03-09 07:15", {"water_temperature": 9.9}),
    ("usgs/03290500_dv.rdb", FLOW, "03290500", "2012-09-09", {"discharge": 1480, "discharge_flag": 3}),
    ("usgs/nwis_iv_legacy.json", FLOW, "01491000", "2019-02-14 05:00", {"discharge": 974}),
    ("usgs/ogc_continuous_15484000.json", {}, "USGS-15484000", "2022-09-30", {"water_temperature": 4.4}),
    (
        "wqp/wqp_legacy*",
        {"keep": "MonitoringLocationIdentifier == 'STF_WQX-TMS01'", "variables": {"Conductivity": "conductivity"}},
        "STF_WQX-TMS01",
        "2014-09-29 16:25",
        {"conductivity": 111},
    ),
    (
        "wqp/wqp_legacy*",
        LEGACY | {"variables": {"Nitrogen [Suspended]": "n"}},
        "USGS-02306774",
        "2004-02-18 19:04",
        {"n": 0.011, "n_censored": 1},
    ),
    (
        "wqp/usgs_samples_wqx3.csv",
        {},
        "USGS-05406500",
        "2023-07-25 14:00",
        {
            "dissolved_oxygen": 8.4,
            "total_phosphorus": 0.045,
            "nitrate": 2.71,
            "ammonia_nitrogen": 0.01,
            "ammonia_nitrogen_censored": 1,
        },
    ),
    (
        "cnemc/2021-01-01.json",
        {},
        "天津市/三岔口",
        "2021-01-01",
        {"dissolved_oxygen": 12.781, "ammonia_nitrogen": 0.15, "total_nitrogen": 1.8641},
    ),
    ("cnemc/2020-05-08.json", {}, "北京市/广北滨河路(桥）", "2020-05-08 07:00", {"permanganate_index": 6.211}),
    (
        "cnemc/wusongkou*",
        {},
        "上海市/吴淞口",
        "2021-03-31 20:00",
        {"dissolved_oxygen": 7.67, "total_phosphorus": 0.123},
    ),
    ("cnemc/dianchinan*", {}, "云南省/滇池南", "2021-04-01", {"ph": 9.2, "chlorophyll": 95}),
    ("cnemc/dianchinan*", {}, "云南省/滇池南", "2021-04-01 16:00", {"total_nitrogen": 1.14}),
    (
        "sondes/exo_kor_export.csv",
        {"timezone": "UTC"},
        "GM",
        "2021-09-08 11:48",
        {"dissolved_oxygen": 5.46, "conductivity": 17004.9},
    ),
    ("sondes/exo_handheld.csv", SONDE, "A", "2021-09-15 11:20", {"water_temperature": 23.883, "ph": 7.13}),
    ("sondes/toa5_catwalk.csv", TOA5, "A", "2021-07-01 17:00", {"dissolved_oxygen": 1.38, "water_temperature": 20.65}),
    ("sondes/hobo_tidbit.csv", ONE, "A", "2021-07-07 17:35", {"water_temperature": 11.2}),
]


@pytest.mark.parametrize(("name", "keys", "station", "time", "expected"), TABLES)
def test_tables(project, shared, name, keys, station, time, expected):
    step = "1D" if "daymet" in name or "_dv" in name else "1min"
    start = pd.Timestamp(time)
    cube = project.build(
        observations=[{"path": str(shared / "formats/samples" / name), **keys}],
        cube={"steps": [step], "start": start.isoformat(), "end": (start + pd.Timedelta(step)).isoformat()},
    )
    assert {key: cube[key].sel(station=station).item() for key in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "keys", "variable", "count"),
    [
        ("erddap/tabledap_units_row.csv", KELP, "density", 37 - 4),
        ("erddap/N01_sbe37_all.nc", BUOY, "salinity", 8 - 1),
        ("usgs/03401385_uv.rdb", {}, "dissolved_oxygen", 598),
        ("usgs/ogc_continuous_15484000.json", {}, "water_temperature", 97),
        ("sondes/exo_kor_export.csv", {"timezone": "UTC"}, "dissolved_oxygen", 1149),
        ("sondes/toa5_catwalk.csv", TOA5, "dissolved_oxygen", 2155 - 8),
        ("sondes/hobo_tidbit.csv", ONE, "water_temperature", 5894),
    ],
)
def test_no_reading_is_lost(project, shared, name, keys, variable, count):
    """Counts are the rows, less the empty cells."""
    cube = project.build(observations=[{"path": str(shared / "formats/samples" / name), **keys}], quality="off")
    assert cube[f"{variable}_count"].sum() == count
