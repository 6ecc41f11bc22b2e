"""ERDDAP and USGS, against a server on this machine that behaves as they are known to."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from helpers import LONGITUDES, hours, observed, rain_grid

from wqgeo import WqgeoError


def error(code, message):
    return code, f'Error {{\n    code={code};\n    message="{message}";\n}}\n'


BUOY = pd.DataFrame(
    [
        ("2018-12-31T23:00:00Z", "Baía", 1, 8, 0),
        ("2018-12-31T23:00:00Z", "Baía", 20, 4, 0),
        ("2020-01-01T00:00:00Z", "Baía", 1, 9, 0),
        ("2020-06-01T00:00:00Z", "Baía", 1, 25, 2),
        ("2020-06-01T00:00:00Z", "other", 1, 7, 0),
    ],
    columns=["time", "buoy", "depth", "temp", "temp_qc"],
)
BUOY_INFO = """\
Row Type,Variable Name,Attribute Name,Data Type,Value
variable,time,,double,
attribute,time,actual_range,double,"1.5462972E9, 1.5909696E9"
variable,buoy,,String,
attribute,buoy,cf_role,String,timeseries_id
variable,depth,,float,
variable,temp,,float,
variable,temp_qc,,byte,
attribute,temp_qc,flag_values,byte,"0, 1, 2"
attribute,temp_qc,flag_meanings,String,quality_good out_of_range sensor_nonfunctional
"""
EXPECTED = {("2018-12-31 00:00", "Baía"): 8, ("2020-01-01 00:00", "Baía"): 9}


def tabledap(address, no_rows=(404, "Your query produced no matching results.")):
    if "/buoys" not in address:
        return error(404, "Not Found: Currently unknown datasetID=nope")
    if "/info/" in address:
        return 200, BUOY_INFO
    columns, *constraints = urlsplit(address).query.split("&")
    rows = BUOY
    for name, operator, value in (re.fullmatch(r"(\w+)([<>=]+)(.*)", text).groups() for text in constraints):
        rows = rows.query(f"{name} {'==' if operator == '=' else operator} {value if name != 'time' else repr(value)}")
    if rows.empty:
        return error(*no_rows)
    units = ",".join({"time": "UTC", "temp": "celsius"}.get(name, "") for name in columns.split(","))
    return 200, f"{columns}\n{units}\n" + rows[columns.split(",")].to_csv(index=False, header=False)


def from_erddap(project, server, dataset="buoys", depth=1, **service):
    server.answer = server.answer or tabledap
    erddap = {"server": f"{server.url}/erddap", "dataset": dataset, "constraints": {"buoy": "Baía"}} | service
    source = {"erddap": erddap, "variables": {"temp": "water_temperature"}, "depth": depth}
    return observed(project.build("1D", observations=[source]).water_temperature)


@pytest.mark.parametrize("status", [404, 500])
def test_tabledap_joins_periods_around_an_empty_one_and_applies_flags(project, server, status):
    server.answer = lambda address: tabledap(address, (status, "Your query produced no matching results."))
    assert from_erddap(project, server) == EXPECTED
    assert len(server.requests) == 4


def test_only_unsettled_periods_are_fetched_again(project, server):
    from_erddap(project, server, refresh="0")
    server.requests.clear()
    assert from_erddap(project, server, refresh="0") == EXPECTED
    assert [address for address in server.requests if "tabledap" in address] == []
    from_erddap(project, server, refresh="0", settles_after="36500D", constraints={}, start="2020-06-01")
    server.requests.clear()
    from_erddap(project, server, refresh="0", settles_after="36500D", constraints={}, start="2020-06-01")
    assert any("time>=2020-06-01" in address for address in server.requests)


def test_an_unknown_dataset_and_several_depths_are_refused(project, server):
    with pytest.raises(WqgeoError, match="Currently unknown datasetID"):
        from_erddap(project, server, "nope")
    assert len(server.requests) == 1
    with pytest.raises(WqgeoError, match="several depths"):
        from_erddap(project, server, depth=None)


@pytest.mark.parametrize("fault", [429, 503, 413, "dropped", "cut", "error midway"])
def test_tabledap_recovers_from_one_fault(project, server, fault):
    server.faults["time>=2020"] = [fault]
    assert from_erddap(project, server) == EXPECTED


@pytest.mark.parametrize("fault", [503, "dropped", "cut", "error midway"])
def test_a_download_cut_short_is_an_error_and_is_not_kept(project, server, fault):
    server.faults["time>=2020"] = [fault] * 5
    with pytest.raises(WqgeoError, match="Try again later"):
        from_erddap(project, server)
    assert not (project.out / "cube.zarr").exists()
    assert from_erddap(project, server) == EXPECTED


GRID = rain_grid(np.arange(8), hours(8, "2020-12-31 20:00"), "mm/h", lon=LONGITUDES + 270)
GRID = GRID.rename(lat="latitude", lon="longitude").expand_dims(altitude=[0], axis=1)
GRID_INFO = """\
Row Type,Variable Name,Attribute Name,Data Type,Value
dimension,time,,double,"nValues=8, evenlySpaced=true, averageSpacing=1h 0m 0s"
dimension,altitude,,double,"nValues=1, onlyValue=0.0"
dimension,latitude,,double,"nValues=10, evenlySpaced=true, averageSpacing=-0.1"
attribute,latitude,actual_range,double,"50.05, 50.95"
dimension,longitude,,double,"nValues=12, evenlySpaced=true, averageSpacing=0.1"
attribute,longitude,actual_range,double,"280.05, 281.15"
variable,rain,,float,"time, altitude, latitude, longitude"
"""


def griddap(address):
    if "/info/" in address:
        return 200, GRID_INFO
    if address.endswith("?time"):
        return 200, "time\nUTC\n" + "".join(f"{time:%Y-%m-%dT%H:%M:%SZ}\n" for time in GRID.indexes["time"])
    part = GRID
    for name, bracket in zip(GRID.rain.dims, re.findall(r"\[(.*?)\]", address), strict=True):
        if ends := re.findall(r"\((.*?)\)", bracket):
            values = [pd.Timestamp(end[:-1]) if name == "time" else float(end) for end in ends]
            first, last = GRID.indexes[name].get_indexer(values, "nearest")
            part = part.isel({name: slice(first, last + 1)})
    return 200, bytes(part.to_netcdf(engine="scipy"))


@pytest.mark.parametrize("fault", [None, "cut"])
def test_griddap(project, server, fault):
    server.answer, server.faults[".nc?"] = griddap, [fault]
    project.span("2020-12-31", stations={"A": (-79.45, 50.45)})
    erddap = {"server": server.url, "dataset": "rain"}
    cube = project.build(
        grids={"precipitation": {"erddap": erddap, "variable": "rain", "interval": "1h", "stamp": "start"}}
    )
    assert observed(cube.catchment_precipitation) == {("2020-12-31 20:00", "A"): 6, ("2021-01-01 00:00", "A"): 22}


def usgs(server, series=("a",)):
    features = [
        {
            "properties": {
                "time_series_id": name,
                "monitoring_location_id": "USGS-01646500",
                "parameter_code": "00300",
                "statistic_id": "00011",
                "time": time.isoformat() + "+00:00",
                "value": value,
                "unit_of_measure": "mg/l",
                "qualifier": None if value else ["ICE"],
            },
            "geometry": {"type": "Point", "coordinates": [-77.1, 38.9]},
        }
        for name in series
        for time, value in zip(hours(7, "2019-12-31 16:00", "4h"), ["1", "2", "3", "4", None, "5", "6"], strict=True)
    ][::-1]

    def answer(address):
        query = {key: values[0] for key, values in parse_qs(urlsplit(address).query).items()}
        first, last = (end.replace("Z", "+00:00") for end in query["time"].split("/"))
        rows = [feature for feature in features if first <= feature["properties"]["time"] <= last]
        rows = rows if query["monitoring_location_id"] == "USGS-01646500" else []
        page = int(query.get("page", 0))
        following = f"{server.url}{address.partition('&page')[0]}&page={page + 1}"
        links = [{"rel": "next", "href": following}] if len(rows) > 2 * page + 2 else []
        return 200, json.dumps({"features": rows[2 * page : 2 * page + 2], "links": links})

    server.answer = answer


def from_usgs(project, server, **keys):
    source = {"usgs": {"server": server.url, "sites": ["01646500", "09999999"]}, **keys}
    return project.build(
        observations=[source], cube={"steps": ["4h"], "start": "2019-12-31T16:00", "end": "2020-01-02"}
    )


@pytest.mark.parametrize("fault", [None, 429, "cut"])
def test_usgs_follows_every_page(project, server, fault):
    usgs(server)
    server.faults["page=1"] = [fault]
    cube = from_usgs(project, server).sel(station="01646500")
    np.testing.assert_array_equal(cube.dissolved_oxygen, [1, 2, 3, 4, np.nan, 5, 6, np.nan])
    assert (cube.dissolved_oxygen_count.max(), cube.lon) == (1, -77.1)


def everything_written(project):
    """The names and contents of all outputs and caches."""
    return b"".join(bytes(path) + path.read_bytes() for path in project.out.rglob("*") if path.is_file())


def test_a_page_that_keeps_failing_is_an_error_and_the_key_stays_secret(project, server, monkeypatch):
    monkeypatch.setenv("API_USGS_PAT", "s3cret-key")
    usgs(server)
    server.faults["page=1"] = [429] * 5
    with pytest.raises(WqgeoError, match="429") as refusal:
        from_usgs(project, server)
    assert from_usgs(project, server).dissolved_oxygen.count() == 6
    assert server.keys == {"s3cret-key"}
    assert b"s3cret" not in everything_written(project) + str(refusal.value).encode()


def test_a_key_that_the_server_repeats_stays_secret(project, server, monkeypatch):
    monkeypatch.setenv("API_USGS_PAT", "s3cret-key\n")
    server.answer = lambda address: (403, "no such key: s3cret-key")
    with pytest.raises(WqgeoError, match=r"403 \(no such key: …\). Check the key"):
        from_usgs(project, server)


def test_a_login_from_netrc_reaches_the_server_and_no_output(project, server, monkeypatch, command):
    netrc = project.write("netrc", "machine 127.0.0.1 login me password s3cret\n")
    monkeypatch.setenv("NETRC", str(netrc))
    times = hours(200, "2019-06-01", "4h").strftime("%Y-%m-%dT%H:%M:%SZ")
    rows = pd.DataFrame({"time": times, "buoy": "Baía", "depth": 1, "temp": np.arange(200) % 7, "temp_qc": 0})
    monkeypatch.setitem(globals(), "BUOY", rows)
    from_erddap(project, server)
    pipeline = project.configure(forecast={"targets": "water_temperature", "horizon": "1D", "model": "persistence"})
    results = [command(name, pipeline) for name in ("check", "train", "forecast")]
    assert (server.logins, [status for status, *_ in results]) == ({"Basic bWU6czNjcmV0"}, [0, 0, 0])
    assert not re.search(b"s3cret|bWU6czNjcmV0", everything_written(project) + str(results).encode())


def test_a_token_in_a_redirect_stays_secret(project, server, command):
    server.answer = lambda address: (404, "gone") if "token" in address else (302, "/login?token=s3cret")
    erddap = {"server": server.url, "dataset": "buoys"}
    status, *printed = command("check", project.configure(observations=[{"erddap": erddap}]))
    assert (status, server.requests[-1], "404" in printed[0]) == (2, "/login?token=s3cret", True)
    assert b"s3cret" not in everything_written(project) + str(printed).encode()


@pytest.mark.parametrize("address", ["http://me:s3cret@{}/erddap", "http://{}/erddap?token=s3cret", "me:s3cret@{}"])
def test_an_address_with_a_secret_is_refused_without_repeating_it(project, server, command, address):
    address = address.format(server.url.removeprefix("http://"))
    sources = [{"erddap": {"server": address, "dataset": "a"}}, {"usgs": {"server": address, "sites": "1"}}]
    for source in [*sources, {"erddap": address}, *[{"path": address}] * address.startswith("http")]:
        status, *printed = command("check", project.configure(observations=[source]))
        assert (status, server.requests) == (2, [])
        assert b"s3cret" not in everything_written(project) + str(printed).encode()


def test_several_series_of_one_parameter_need_a_choice(project, server):
    usgs(server, ("top", "bottom"))
    with pytest.raises(WqgeoError, match=r"several series .*\(bottom, top\)"):
        from_usgs(project, server)
    assert from_usgs(project, server, keep="time_series_id != 'bottom'").dissolved_oxygen.count() == 6


def test_recorded_erddap_errors(shared, project, server):
    """Real servers' replies, replayed."""
    folder = shared / "formats/samples/erddap"

    def replaying(status, name):
        server.answer = lambda address: (
            (status, (folder / name).read_bytes()) if "time>=2019" in address else tabledap(address)
        )
        return from_erddap(project, server, constraints={"buoy": "Baía", "depth<": status + len(name)})

    assert replaying(404, "error_404_no_matching.txt") == replaying(500, "error_500_no_rows_v182.html") == EXPECTED
    with pytest.raises(WqgeoError, match="unknown datasetID"):
        replaying(404, "error_404_unknown_dataset.html")
    with pytest.raises(WqgeoError, match=r"400 .*Unrecognized variable"):
        replaying(400, "error_400_bad_variable.txt")


def test_recorded_usgs_replies(shared, project, server):
    folder = shared / "formats/samples/usgs"
    server.answer = lambda address: (
        200,
        (folder / f"ogc_continuous_{'15484000' if '15484000' in address else 'empty'}.json").read_bytes(),
    )
    source = {"usgs": {"server": server.url, "sites": ["15484000", "01"]}}
    cube = project.build(observations=[source], cube={"steps": ["15min"], "start": "2022-09-30", "end": "2022-10-01"})
    assert (cube.water_temperature[0, 0], cube.water_temperature.count()) == (pytest.approx(4.4), 96)
