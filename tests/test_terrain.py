"""Traced catchments, river links, and the audit of station lists."""

import numpy as np
import pyproj
import pytest
import shapely
from helpers import write_geotiff

import wqgeo
from wqgeo import WqgeoError
from wqgeo.config.places import Catchments
from wqgeo.geo.catchments import Catchment, circle, read_catchments
from wqgeo.geo.links import nested_links
from wqgeo.geo.stations import Station

UTM = "EPSG:32632"
TO_DEGREES = pyproj.Transformer.from_crs(UTM, 4326, always_xy=True)
ROWS, COLUMNS = np.mgrid[:41, :100]
# A valley of 100 m cells, 4.1 km wide, whose stream runs east along its middle row.
HEIGHTS = 500 - 0.1 * COLUMNS + 5 * np.abs(ROWS - 20)
DIRECTIONS = np.select([ROWS < 20, ROWS > 20], [4, 64], 1)


def station(name, column, metres_off=0):
    return Station(name, name, *TO_DEGREES.transform(500_050 + 100 * column, 5_597_950 + metres_off))


def raster(path, values, **profile):
    write_geotiff(path, values, 500_000, 5_600_000, 100, crs=UTM, **profile)
    return path


def square_kilometres(catchment):
    return abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(catchment.shape)[0]) / 1e6


@pytest.mark.parametrize(("key", "values"), [("dem", HEIGHTS), ("flow_direction", DIRECTIONS)])
def test_stations_snap_to_the_stream_and_catchments_nest(tmp_path, caplog, key, values):
    pytest.importorskip("pyflwdir")
    section = Catchments.parse({key: raster(tmp_path / "terrain.tif", values)})
    stations = [station("upper", 29, 240), station("lower", 79, -130), station("twin", 79), station("hill", 50, 1500)]
    found = read_catchments(section, stations, tmp_path)
    areas = [square_kilometres(found[name]) for name in ("upper", "lower", "twin")]
    # On terrain each cell drains to its lowest neighbour, which here is diagonal, so the divides run at 45°.
    assert areas == pytest.approx(4.1 * (np.array([3, 8, 8]) - (key == "dem")), rel=0.02)
    assert (found["hill"].is_circle, "no catchment for hill" in caplog.text, "meets the edge" in caplog.text) == (
        True,
    ) * 3
    assert list(nested_links(found)) == ["upper"]
    assert read_catchments(section, stations, tmp_path)["upper"].shape.equals(found["upper"].shape)


@pytest.mark.parametrize(
    ("settings", "values", "message"),
    [({}, DIRECTIONS + 2, "not D8 codes"), ({"stream_km2": 900}, DIRECTIONS, "no station lies within 500 m")],
)
def test_unusable_terrain(tmp_path, settings, values, message):
    pytest.importorskip("pyflwdir")
    section = Catchments.parse({"flow_direction": raster(tmp_path / "terrain.tif", values)} | settings)
    with pytest.raises(WqgeoError, match=message):
        read_catchments(section, [station("A", 50)], tmp_path)


def test_each_station_links_to_the_next_one_down_only():
    shapes = {
        "north": (0, 1, 1, 2),
        "south": (0, 0, 1, 1),
        "town": (0.02, 0, 2, 2),
        "sea": (0, 0, 3, 2),
        "apart": (2.4, 1, 4, 1.5),
    }
    catchments = {name: Catchment(shapely.box(*box)) for name, box in shapes.items()}
    catchments["ring"] = Catchment(circle(1, 1, 900), is_circle=True)
    assert nested_links(catchments) == {"north": ["town"], "south": ["town"], "town": ["sea"]}


@pytest.mark.parametrize(
    ("zone", "positions", "swapped"),
    [
        ("UTC", [(10.1, 50.2), (50.4, 10.3), (10.6, 50.0)], ["B"]),
        ("Europe/Berlin", [(50.2, 10.1), (50.4, 10.3), (50.0, 10.6)], ["A", "B", "C"]),
        ("Europe/Berlin", [(10.1, 50.2), (10.3, 50.4), (24.0, 60.2)], []),
    ],
)
def test_swapped_positions_and_ids_without_readings(project, zone, positions, swapped):
    project.span(stations=dict(zip("ABC", positions, strict=True)))
    project.write("stations.csv", (project.folder / "stations.csv").read_text() + "Dee,10,50\n")
    found = {
        finding["code"]: finding["stations"] for finding in wqgeo.check(project.configure(timezone=zone))["findings"]
    }
    assert (found.get("swapped_position", []), found["unmatched_station"]) == (swapped, ["Dee"])
