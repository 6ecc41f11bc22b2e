"""Stations, catchments and their rain."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from helpers import hours, rain_grid, write_geotiff

from wqgeo import WqgeoError
from wqgeo.geo.catchments import circle

FOUR_HOURS = {"interval": "4h"}


def outline(project, crs=4326, **shapes):
    layer = gpd.GeoDataFrame({"Station": list(shapes)}, geometry=list(shapes.values()), crs=4326)
    layer.to_crs(crs).to_file(project.folder / "catchments.gpkg")
    project.settings["catchments"] = "catchments.gpkg"


def means(cube):
    return cube.catchment_precipitation[0].values.tolist()


@pytest.mark.parametrize("crs", [4326, 3857])
def test_small_catchments_get_their_exact_share(project, crs):
    project.span(stations={"A": (10.01, 50.99), "B": (10.1, 50.95)})
    outline(project, crs, A=shapely.box(10.01, 50.97, 10.03, 50.99), B=shapely.box(10.04, 50.94, 10.12, 50.95))
    frame = np.zeros((10, 12))
    frame[0, :2] = 10, 30
    assert means(project.rain(rain_grid(frame, hours(1)), **FOUR_HOURS)) == pytest.approx([10, 15])


def test_cells_weigh_by_their_area_on_the_ground(project):
    project.span(stations={"A": (15, 45)})
    outline(project, A=shapely.box(0, 0, 30, 60))
    grid = rain_grid([[10, 10], [0, 0]], hours(1), lon=[15.0, 45.0], lat=[45.0, 15.0])
    north = (np.sin(np.radians(60)) - 0.5) / np.sin(np.radians(60))
    assert means(project.rain(grid, **FOUR_HOURS)) == pytest.approx([10 * north])


def test_the_mean_is_over_the_valid_cells(project):
    project.span(stations={"A": (10.1, 0)})
    outline(project, A=shapely.box(10, -0.1, 10.2, 0.1))
    write_geotiff(project.folder / "2021.01.01.tif", [[10, 20], [30, -9999]], north=0.1)
    cube = project.rain(None, "1D", path="{time:%Y.%m.%d}.tif", units="mm", interval="1D", stamp=None)
    assert means(cube) == pytest.approx([20])
    assert cube.catchment_precipitation_coverage[:2, 0].values.tolist() == pytest.approx([0.75, 0])


def test_the_default_catchment_is_a_true_25_km_circle():
    area, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(circle(179.9, 65, 25))
    assert abs(area) / 1e6 == pytest.approx(np.pi * 25**2, rel=1e-3)


@pytest.mark.parametrize(("lon", "expected"), [(-77, 283), (-0.05, 0), (179.99, 180)])
def test_longitudes_from_0_to_360(project, lon, expected):
    project.span(stations={"A": (lon, 40)})
    longitudes, latitudes = np.arange(0, 360, 0.25), np.arange(42, 38, -0.25)
    grid = rain_grid(np.broadcast_to(longitudes, (16, 1440)), hours(1), lon=longitudes, lat=latitudes)
    cube = project.rain(grid, sections={"catchments": {"radius_km": 1}}, **FOUR_HOURS)
    assert means(cube) == pytest.approx([expected])
    assert cube.sizes["x"] < 8
    np.testing.assert_allclose(cube.precipitation[0, 0], cube.x % 360)


@pytest.mark.parametrize(("units", "factor"), [("m", 1), ("km", 1000)])
def test_a_projected_grid(project, units, factor):
    x, y = 500_500 + 1000.0 * np.arange(100), 5_600_500 - 1000.0 * np.arange(80)
    lon, lat = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(x[60], y[30])
    project.span(stations={"A": (lon, lat)})
    frame = np.arange(100) + 2 * np.arange(80)[:, None]
    grid = rain_grid(frame, hours(1), lon=x / factor, lat=y / factor).rename(lon="x", lat="y")
    grid.x.attrs["units"] = grid.y.attrs["units"] = units
    with pytest.raises(WqgeoError, match="Set `crs`"):
        project.rain(grid, **FOUR_HOURS)
    grid = grid.assign(mapping=((), 0, pyproj.CRS(32632).to_cf()))
    grid.rain.attrs["grid_mapping"] = "mapping"
    assert means(project.rain(grid, **FOUR_HOURS)) == pytest.approx([120], abs=0.01)


def test_bounds_cut_the_frames_but_not_the_catchments(project):
    project.span()
    grid = rain_grid(np.random.default_rng(0).random((10, 12)), hours(1))
    whole = project.rain(grid, **FOUR_HOURS)
    cut = project.rain(None, sections={"cube": {"steps": ["4h"], "bounds": [10.5, 50.4, 10.7, 50.5]}}, **FOUR_HOURS)
    assert cut.precipitation.shape[1:] == (1, 2)
    assert means(cut) == pytest.approx(means(whole))


def test_nested_catchments_from_a_label_raster(project):
    project.span(stations={"upper": (10.05, 50.95), "lower": (10.15, 50.95)})
    labels, frame = np.zeros((10, 12)), np.zeros((10, 12))
    labels[0, :3], frame[0, :3] = (1, 2, 2), (3, 6, 9)
    write_geotiff(project.folder / "labels.tif", labels, dtype="uint8", nodata=0)
    catchments = {"catchments": {"path": "labels.tif", "labels": {"upper": 1, "lower": [1, 2]}}}
    assert means(project.rain(rain_grid(frame, hours(1)), sections=catchments, **FOUR_HOURS)) == pytest.approx([6, 3])


@pytest.mark.parametrize("position", [(11.25, 50.5), (50.5, 10.5)])
def test_a_station_outside_the_grid_is_refused_by_name(project, position):
    project.span(stations={"A": (10.5, 50.5), "far": position})
    with pytest.raises(WqgeoError, match=r"station 'far' .* outside the grid, which spans lon 10.00 to 11.20"):
        project.rain(rain_grid(1, hours(4)))


def test_a_station_without_a_position_has_no_rain(project):
    project.span(stations={"A": (10.5, 50.5), "B": ("", "")})
    np.testing.assert_allclose(means(project.rain(rain_grid(1, hours(4)))), [4, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "id,lon,lat\n007,10.5,50.25\n",
        "Our sites\n\nLatitude;Site ID;Longitude (°)\n50,250;007;10,500\n",
        "lat\tlon\tstation\n50.25\t10.5\t007",
    ],
)
def test_catalogues_as_people_save_them(project, text):
    project.span(stations={"7": (0, 0)})
    project.write("stations.csv", text)
    cube = project.build()
    assert (cube.station.item(), cube.lon.item(), cube.lat.item()) == ("007", 10.5, 50.25)


def test_a_vector_catalogue_in_another_crs(project):
    project.span(stations={"a": (0, 0)})
    points = gpd.GeoDataFrame({"id": ["A"], "name": ["闸口"]}, geometry=[shapely.Point(10.5, 50.25)], crs=4326)
    points.to_crs(25832).to_file(project.folder / "sites.gpkg")
    cube = project.build(stations="sites.gpkg")
    assert (cube.station_name.item(), cube.lon.item(), cube.lat.item()) == (
        "闸口",
        pytest.approx(10.5),
        pytest.approx(50.25),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,lon,lat\nA,40,116\n", "line 2: .*swapped"),
        ("id,lon,lat\nA,1,2\nA,3,4\n", "line 3: 'A' is listed again"),
        ("id,e,n\nA,1.5,2\n", "headed lon"),
    ],
)
def test_bad_catalogues(project, text, message):
    project.span()
    project.write("stations.csv", text)
    with pytest.raises(WqgeoError, match=f"stations.csv: .*{message}"):
        project.build()


def test_a_listed_station_without_a_position_keeps_its_name_and_takes_the_readings_position(project):
    project.write("stations.csv", "id,name,lon,lat\n,,deg,deg\nA,Upper weir,,\nB,Lower weir,10.5,50.5\n")
    text = "time,station,do,lon,lat\n2021-01-01 00:00,A,8,11,51\n2021-01-01 00:00,B,8,12,52\n"
    cube = project.read(text, sections={"stations": "stations.csv"})
    assert (cube.station_name.values.tolist(), cube.lon.values.tolist()) == (["Upper weir", "Lower weir"], [11, 10.5])
