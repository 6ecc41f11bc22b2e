"""What `wqgeo init` drafts must build the right cube, however the files are named."""

import pytest
import xarray as xr
import yaml
from helpers import hours, rain_grid, write_geotiff

import wqgeo

OXYGEN = "date,do\n2021-01-0{day},{value}\n"
VALUE = "date,value\n2021-01-0{day},{value}\n"
LIST = {"stations.csv": "id,lon,lat\n2011,10.5,50.5\n2012,10.6,50.5\n"}


def files(layout, *names):
    return {name: layout.format(day=value, value=value) for value, name in enumerate(names, 1)}


def oxygen(**sums):
    return {("dissolved_oxygen", station.strip("_")): total for station, total in sums.items()}


BOTH = oxygen(A=1, B=2) | {("turbidity", "A"): 3}
FOLDERS = {
    "a file for each station": (files(OXYGEN, "A.csv", "upper_creek.CSV"), oxygen(A=1, upper_creek=2)),
    "and for each year": (files(OXYGEN, "a_b_2020.csv", "a_b_2021.csv", "C_2021.csv"), oxygen(a_b=3, C=3)),
    "a folder for each station": (files(OXYGEN, "A/2021-01.csv", "A/2021-02.csv", "B/2021-01.csv"), oxygen(A=3, B=3)),
    "ids like years, beside their list": (files(OXYGEN, "2011.csv", "2012.csv") | LIST, oxygen(_2011=1, _2012=2)),
    "variables in the names": (files(VALUE, "A.oxygen.csv", "B.oxygen.csv", "A.turbidity.csv"), BOTH),
    "after an underscore": (files(VALUE, "A_dissolved_oxygen.csv", "B_dissolved_oxygen.csv", "A_turbidity.csv"), BOTH),
    "in the folders": (files(VALUE, "oxygen/A.csv", "oxygen/B.csv", "turbidity/A.csv"), BOTH),
    "wide tables": ({"oxygen.csv": "date,A,B\n2021-01-01,1,2\n", "turbidity.csv": "date,A,B\n2021-01-01,3,\n"}, BOTH),
    "a row for each result": (
        {
            "lab [2] {x}.csv": "date;site;parameter;result;unit\n1.1.2021;A;Oxygen;1;mg/L\n"
            "1.1.2021;B;Oxygen;2000;ug/L\n1.1.2021;A;Turbidity;3;NTU\n1.1.2021;A;Colour;9;Pt\n"
        },
        BOTH,
    ),
    "other layouts and other files beside them": (
        files(OXYGEN, "A.csv", "B.csv")
        | {"c.csv": "date,site,Turb_RFU,turb\n2021-01-01,A,9,3\n", "notes.csv": "a,b\n1,2\n", "old.zip": ""},
        BOTH,
    ),
    "specific conductance": ({"A.csv": "date,Cond,SpCond,Seconds\n2021-01-01,1,2,3\n"}, {("conductivity", "A"): 2}),
}


@pytest.mark.parametrize(("contents", "expected"), FOLDERS.values(), ids=FOLDERS)
def test_the_draft_builds(project, contents, expected):
    for name, text in contents.items():
        project.write(name, text)
    cube = wqgeo.open_cube(wqgeo.build(wqgeo.init(project.folder)))
    names = [name for name in cube if f"{name}_count" in cube]
    assert cube[names].sum("time", min_count=1).to_array().to_series().dropna().to_dict() == expected


def test_netcdf_series_are_no_rain_and_a_product_is_known_by_its_names(project):
    times = hours(2, step="30min")
    series = xr.Dataset({"oxygen": ("time", [7.0, 9.0]), "lon": 10.5, "lat": 50.5}, {"time": times})
    series.to_netcdf(project.folder / "buoy.nc")
    (project.folder / "2021").mkdir()
    for time in times:
        grid = rain_grid([4], [time], "mm/hr").rename(rain="precipitation")
        grid.to_netcdf(project.folder / f"2021/3B-HHR.MS.MRG.3IMERG.{time:%Y%m%d-S%H%M%S}.V07B.nc4")
    write_geotiff(project.folder / "terrain.tif", [[1]])
    cube = wqgeo.open_cube(wqgeo.build(pipeline := wqgeo.init(project.folder))).sel(station="buoy").load()
    assert (cube.dissolved_oxygen[0], cube.catchment_precipitation[0]) == (8, pytest.approx(4))
    assert "# Left out: terrain.tif" in pipeline.read_text()


@pytest.mark.parametrize("name", ["usgs", "wqp", "sondes", "erddap", "cnemc", "grids"])
def test_drafts_of_real_samples_have_only_readable_entries(shared, tmp_path, name):
    (tmp_path / "samples").symlink_to(shared / "formats/samples" / name)
    pipeline = wqgeo.init(tmp_path)
    pipeline.write_text(pipeline.read_text().replace("# timezone:", "timezone:"))
    if name == "grids":
        assert yaml.safe_load(pipeline.read_text())["grids"]["precipitation"]["product"] == "imerg"
        return
    span = {"steps": "1D", "start": "2000-01-01", "end": "2027-01-01"}  # the samples are years apart
    report = wqgeo.check(pipeline, overrides={"forecast": None, "cube": span})
    assert [found for found in report["findings"] if found["severity"] == "error"] == []
    assert report["coverage"]
