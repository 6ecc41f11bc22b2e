"""Generated look-alikes of each station format."""

import json

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import OXYGEN, hours, observed, river

from wqgeo import WqgeoError

MINUTES = {"steps": ["15min"]}


def read(project, name, content=None, cube=MINUTES, **keys):
    if content is not None:
        project.write(name, content)
    return project.build(observations=[{"path": name, **keys}], cube=cube)


def rdb(site, columns, *rows):
    header = "\t".join(
        ["agency_cd", "site_no", "datetime", "tz_cd", *(f"{c}{end}" for c in columns for end in ("", "_cd"))]
    )
    widths = "\t".join(["5s", "15s", "20d", "6s", *["14n", "10s"] * len(columns)])
    return "\n".join(
        ["# A comment", '# with, "marks', header, widths, *(f"USGS\t{site}\t" + r.replace("|", "\t") for r in rows), ""]
    )


def test_rdb_zones_words_qualifiers_and_several_sites(project):
    text = rdb(
        "01234567", ["11_00300"], "2019-11-03 01:30|EDT|1|A", "2019-11-03 01:30|EST|2|A:e", "2019-11-03 01:45|EST|Ice|P"
    )
    text += rdb("02", ["7_00010", "8_00300", "9_71851"], "2019-11-03 01:30|PST|5|P|0.4|P:<|62.004|A")
    cube = read(project, "a.rdb", text)
    assert observed(cube.dissolved_oxygen) == {
        ("2019-11-03 05:30", "01234567"): 1,
        ("2019-11-03 06:30", "01234567"): 2,
        ("2019-11-03 09:30", "02"): 0.2,
    }
    assert cube.dissolved_oxygen_flag.sel(time="2019-11-03 06:30", station="01234567") == 3
    assert observed(read(project, "a.rdb", variables={"71851": "nitrate"}).nitrate) == {
        ("2019-11-03 09:30", "02"): 14.007
    }


def test_two_sensors_of_one_parameter_need_a_choice(project):
    text = rdb("01", ["1_00010", "2_00010"], "2019-11-03 12:00|EST|5|P|9|P")
    with pytest.raises(WqgeoError, match="could be any of the columns 1_00010, 2_00010"):
        read(project, "a.rdb", text)
    assert read(project, "a.rdb", variables={"2_00010": "water_temperature"}).water_temperature.item() == 9


WQP = "Location_Identifier,Activity_TypeCode,Activity_StartDate,Activity_StartTime,Activity_StartTimeZone,"
WQP += "Result_Characteristic,Result_SampleFraction,Result_Measure,Result_MeasureUnit,Result_MethodSpeciation,"
WQP += "Result_ResultDetectionCondition,DetectionLimit_MeasureA,DetectionLimit_MeasureUnitA\n"
WQP += """\
S,Sample,2023-07-01,09:00:00,CDT,Phosphorus,Unfiltered,0.10,mg/L,as P,,0.02,mg/L
S,Sample,2023-07-01,09:00:00,CDT,Phosphorus,Filtered field and/or lab,0.03,mg/L,as P,,,
S,Quality Control Sample-Field Blank,2023-07-01,09:00:00,CDT,Phosphorus,Unfiltered,0,mg/L,as P,,,
S,Sample,2023-07-02,,,Phosphorus,Unfiltered,,,as P,Not Detected,20,ug/L
S,Sample,2023-07-03,09:00:00,CDT,Phosphorus,Unfiltered,,,as P,,0.02,mg/L
S,Sample,2023-07-01,09:00:00,CDT,Nitrate,Dissolved,2.71,mg/L,as N,,,
S,Sample,2023-07-01,09:00:00,CDT,Nitrate,Dissolved,12.0,mg/L,as NO3,,,
S,Sample,2023-07-03,23:00:00,CDT,Nitrate,Dissolved,6.2004,mg/L,as NO3,,,
"""


def test_water_quality_portal(project):
    cube = read(project, "a.csv", WQP, {"steps": ["1D"]}).squeeze()
    np.testing.assert_allclose(cube.total_phosphorus, [0.1, 0.01, np.nan, np.nan])
    assert cube.total_phosphorus_censored.values.tolist() == [0, 1, 0, 0]
    np.testing.assert_allclose(cube.nitrate, [2.71, np.nan, np.nan, 1.4007])
    with pytest.raises(WqgeoError, match=r"could be any of Phosphorus \[Dissolved\], Phosphorus \[Total\]"):
        read(project, "a.csv", variables={"Phosphorus": "total_phosphorus"})


@pytest.mark.parametrize(
    ("rule", "values"), [(None, [0.01, 9, 0.02]), ("limit", [0.02, 9, 0.04]), ("zero", [0, 9, 0]), ("drop", [])]
)
def test_censored_values(project, rule, values):
    rows = zip(hours(4, step="4h"), ["<0.02", "> 9", "0.04L", "5"], strict=True)
    cube = project.read("time,station,do\n" + "".join(f"{time},A,{cell}\n" for time, cell in rows), censored=rule)
    np.testing.assert_allclose(cube.dissolved_oxygen[:, 0], [*values, 5])
    assert cube.dissolved_oxygen_censored[:, 0].values.tolist() == [1] * len(values) + [0]


@pytest.mark.parametrize(
    ("name", "units", "value", "expected"),
    [
        ("nitrate", "mg/L as NO3", 10, 2.259),
        ("nitrate", "mg NO3/L", 10, 2.259),
        ("nitrate", "mg/L NO3-N", 10, 10),
        ("nitrate", "µmol/L", 1000, 14.007),
        ("ammonia_nitrogen", "ug/L as NH4", 1000, 0.7765),
        ("total_phosphorus", "mg/l asPO4", 1, 0.3261),
        ("dissolved_oxygen", "mL/L", 7, 10.003),
        ("dissolved_oxygen", "umol/kg", 250, 8),
    ],
)
def test_forms_and_moles(project, name, units, value, expected):
    cube = project.read(
        f"time,station,do\n2021-01-01 00:00,A,{value}\n", variables={"do": {"name": name, "units": units}}
    )
    assert cube[name].item() == pytest.approx(expected, rel=2e-4)


def test_a_form_of_another_element_is_refused(project):
    with pytest.raises(WqgeoError, match="cannot convert"):
        project.read(
            "time,station,do\n2021-01-01 00:00,A,1\n", variables={"do": {"name": "nitrate", "units": "mg/L as P"}}
        )


CNEMC = ["省份", "断面名称", "监测时间", "溶解氧(mg/L)", "叶绿素α(mg/L)", "站点情况"]


def test_cnemc_years_states_revisions_and_namesakes(project):
    rows = [
        "甲省,桥,12-31 20:00,7,0.095,正常",
        "甲省,桥,01-02 08:00,8,*,正常",
        "甲省,桥,01-02 08:00,8.5,--,正常",
        "甲省,桥,01-03 08:00,0,0,维护",
        "乙省,桥,01-02 08:00,3,*,正常",
    ]
    text = "\n".join([",".join(CNEMC), *rows])
    cube = read(project, "2021-01/a.csv", text, {"steps": ["4h"]})
    assert observed(cube.dissolved_oxygen) == {
        ("2020-12-31 12:00", "甲省/桥"): 7,
        ("2021-01-02 00:00", "甲省/桥"): 8.5,
        ("2021-01-02 00:00", "乙省/桥"): 3,
    }
    assert cube.chlorophyll.max() == 95
    with pytest.raises(WqgeoError, match="no year"):
        read(project, "x/y/a.csv", text)


def test_a_cnemc_snapshot_gives_unrounded_values_on_a_leap_day(project):
    cell = "<span title='原始值：{0}.781'>{0}.78</span>"
    names = [f"<span title='所在地市:某'>站{n}</span>" for n in [*range(60), 0]]
    body = [["甲省", name, "02-29 08:00", cell.format(n // 10), "*", "正常"] for n, name in enumerate(names)]
    header = [name.replace("(", "<br/><span class='unit'>(") + "</span>" for name in CNEMC]
    cube = read(
        project,
        "2020-02-29.json",
        json.dumps({"thead": header, "tbody": [*body, ["甲省", "停", None, "--", "--", "停站"]]}),
    )
    found = observed(cube.dissolved_oxygen)
    assert (found["2020-02-29 00:00", "甲省/站0"], found["2020-02-29 00:00", "甲省/站0 #2"], len(found)) == (
        0.781,
        6.781,
        61,
    )


@pytest.mark.parametrize(
    "resave",
    [
        lambda table: table.iloc[:, ::-1],
        lambda table: table.rename(columns=str.upper),
        lambda table: table.replace(" D", "\xa0D", regex=True),
    ],
)
def test_a_format_is_known_after_a_spreadsheet_has_saved_it(project, resave):
    expected = read(project, "a.csv", WQP, {"steps": ["1D"]})
    text = resave(pd.read_csv(project.folder / "a.csv", dtype=str)).to_csv(index=False, sep=";")
    xr.testing.assert_equal(read(project, "a.csv", text, {"steps": ["1D"]}), expected)


def test_exo_tells_its_near_twins_apart(project):
    text = "sep=,\nKorEXO MEASUREMENT DATA FILE EXPORT\n\n,,MEAN VALUE:,1,2,3,4,5,6,7\n"
    text += "Date (MM/DD/YYYY),Time (HH:mm:ss),Site Name,Cond µS/cm,SpCond mS/cm,ODO % sat,ODO mg/L,pH mV,pH,Temp °F\n"
    text += "9/8/2021,1:48:37 PM,Pier,900,1.1,65,5.5,-30,6.9,50\n"
    cube = read(project, "a.csv", text.encode("utf-16"), timezone="UTC-5").sel(time="2021-09-08 18:45", station="Pier")
    assert [cube[name] for name in ("conductivity", "dissolved_oxygen", "ph", "water_temperature")] == pytest.approx(
        [1100, 5.5, 6.9, 10]
    )
    with pytest.raises(WqgeoError, match="no time zone"):
        read(project, "a.csv")
    with pytest.raises(WqgeoError, match="cannot convert '% sat'"):
        read(project, "a.csv", timezone="UTC", variables={"ODO % sat": "dissolved_oxygen"})


def test_toa5_columns_in_another_order(project):
    text = '"TOA5","1","CR6"\n"ph","RECORD","TIMESTAMP"\n"","RN","TS"\n"Smp","",""\n7.5,0,"2021-01-01 23:30:00"\n'
    cube = read(project, "a.dat", text, timezone="UTC", station={"id": "A"}, variables=["ph"])
    assert observed(cube.ph) == {("2021-01-01 23:30", "A"): 7.5}


def test_toa5_sums_end_at_their_stamp(project):
    text = '"TOA5","1","CR6"\n"TIMESTAMP","RECORD","t","rain"\n"TS","RN","Deg F","in"\n"","","Smp","Tot"\n'
    text += '"2021-01-01 23:30:00",0,50,0.1\n"2021-01-01 23:45:00",1,"NAN",0\n"2021-01-01 24:00:00",2,7999,1\n'
    cube = read(
        project,
        "a.dat",
        text,
        timezone="UTC",
        station={"id": "A"},
        variables={"t": "water_temperature", "rain": "precipitation"},
    )
    assert observed(cube.water_temperature) == {("2021-01-01 23:30", "A"): 10}
    assert observed(cube.precipitation) == {
        ("2021-01-01 23:15", "A"): 2.54,
        ("2021-01-01 23:30", "A"): 0,
        ("2021-01-01 23:45", "A"): 25.4,
    }


def test_hobo_takes_its_offset_and_units_from_the_header(project):
    text = (
        '\ufeff"Plot Title: 7"\n"#","Date Time, GMT-07:00","Temp, °F (LGR S/N: 7, SEN S/N: 7)","Stopped (LGR S/N: 7)"\n'
    )
    text += "1,07/08/21 02:30:00 PM,50,\n2,07/08/21 02:45:00 PM,-888.88,\n3,07/08/21 02:46:10 PM,,Logged\n"
    assert observed(read(project, "a.csv", text, station={"id": "A"}).water_temperature) == {
        ("2021-07-08 21:30", "A"): 10
    }


ERDDAP = """\
time,station,z,longitude,latitude,sea_water_temperature,sea_water_temperature_qc_agg
UTC,,m,degrees_east,degrees_north,degree_Celsius,
2021-01-01T00:00:00Z,Baía,-1,-70,43,8,2
2021-01-01T00:00:00Z,Baía,-20,-70,43,4,1
2021-01-01T00:15:00Z,Baía,-1,-70,43,30,4
2021-01-01T00:30:00Z,Baía,-1,-70,43,9,3
"""


def test_erddap_flags_and_depths(project):
    with pytest.raises(WqgeoError, match=r"several depths \(1.0, 20.0 m\)"):
        read(project, "a.csv", ERDDAP)
    cube = read(project, "a.csv", ERDDAP.encode("latin1"), depth=1, format="erddap").sel(station="Baía")
    np.testing.assert_array_equal(cube.water_temperature, [8, np.nan, 9])
    assert (cube.water_temperature_flag.values.tolist(), cube.lon) == ([1, 4, 3], -70)


def save_netcdf(table, path, form):
    table = table.sort_values(["station", "time"])
    if form == "orthogonal":
        table.set_index(["station", "time"]).to_xarray().to_netcdf(path)
        return
    names, index, sizes = np.unique(table.station.to_numpy(str), return_inverse=True, return_counts=True)
    dataset = xr.Dataset({name: ("obs", table[name].to_numpy()) for name in ("time", "do")})
    dataset["name"] = ("site", names, {"cf_role": "timeseries_id"})
    if form == "contiguous":
        dataset["size"] = ("site", sizes, {"sample_dimension": "obs"})
    else:
        dataset["owner"] = ("obs", index, {"instance_dimension": "site"})
    dataset.to_netcdf(path)


CONTAINERS = {
    "a.xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2),
    "a.parquet": lambda table, path: table.to_parquet(path),
    "zoned.parquet": lambda table, path: table.assign(
        time=table.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ).to_parquet(path),
    "a.json": lambda table, path: table.to_json(path, orient="records", date_format="iso"),
    **{
        f"{form}.nc": lambda table, path: save_netcdf(table, path, path.stem)
        for form in ("orthogonal", "contiguous", "indexed")
    },
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_cube_as_csv(project, name):
    table = river(5)[0]
    expected = project.read(table.to_csv(index=False))
    CONTAINERS[name](table, project.folder / name)
    xr.testing.assert_equal(project.build(observations=[OXYGEN | {"path": name}]), expected)


def test_netcdf_flags_of_another_scheme(project):
    with netCDF4.Dataset(project.folder / "a.nc", "w") as file:
        file.createDimension("row", 3)
        for name, values, attributes in (
            ("time", [0, 899.99999, 1800], {"units": "seconds since 2021-01-01"}),
            ("do", [8, 9, 10], {"ancillary_variables": "do_qc"}),
            (
                "do_qc",
                [0, 0, 2],
                {"flag_values": [0, 1, 2], "flag_meanings": "quality_good out_of_range sensor_nonfunctional"},
            ),
        ):
            variable = file.createVariable(name, "f8", "row")
            variable[:] = values
            variable.setncatts(attributes)
    cube = read(project, "a.nc", station={"id": "A"}, variables={"do": "dissolved_oxygen"})
    np.testing.assert_array_equal(cube.dissolved_oxygen[:, 0], [8, 9, np.nan])


def test_a_workbook_with_several_tables_needs_a_sheet(project):
    with pd.ExcelWriter(project.folder / "a.xlsx") as book:
        pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="Notes", index=False)
        for sheet, value in (("2020", 1), ("2021", 2)):
            pd.DataFrame({"time": hours(1), "station": 7, "do": value}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(WqgeoError, match="several sheets: 2020, 2021"):
        read(project, "a.xlsx", variables=["do"])
    assert read(project, "a.xlsx", variables=["do"], sheet=2021, cube={"steps": ["1D"]}).do.sel(station="7").item() == 2


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.nc", "a.json", "a.csv.gz", "a.zip/*.csv", "a.tar.gz/*.csv"])
def test_a_damaged_file_is_named(project, name):
    project.write(name.partition("/")[0], b"PK\x03\x04 not what it claims")
    with pytest.raises(WqgeoError, match=f"{name[:3]}.*: cannot be read"):
        read(project, name, variables=["do"])


@pytest.mark.parametrize("piece", [300, 1000, 5000])
def test_a_long_file_reads_the_same_in_pieces(project, monkeypatch, piece):
    """The first pieces cannot tell day from month, and the repeated autumn hour may fall on a cut."""
    times = pd.date_range("2021-10-10", "2021-11-03", freq="1h", tz="Europe/Berlin")
    text = "time;station;do;note\r\n" + "".join(
        f'{t:%d/%m/%Y %H:%M};A;{n % 50},5;"a\r\nb"\r\n' for n, t in enumerate(times)
    )
    monkeypatch.setattr("wqgeo.sources.tables.delimited.PIECE_BYTES", piece)
    monkeypatch.setattr("wqgeo.sources.tables.readings.MAX_JOINED_TABLES", 20)
    cube = project.read(text, timezone="Europe/Berlin", sections={"cube": {"steps": ["1h"]}})
    assert cube.dissolved_oxygen[:, 0].values.tolist() == [n % 50 + 0.5 for n in range(len(times))]
    assert len(list(project.out.rglob("*.arrow"))) > 2


def test_drop_interpolated_keeps_the_ends_of_a_fill(project):
    rows = zip(hours(7, step="4h"), [5, 1, 2, 3, 4, 9, 2], strict=True)
    cube = project.read(
        "time,station,do\n" + "".join(f"{time},A,{value}\n" for time, value in rows), drop_interpolated=True
    )
    np.testing.assert_array_equal(cube.dissolved_oxygen[:, 0], [5, 1, np.nan, np.nan, 4, 9, 2])
