"""Station files, as people save them."""

import gzip
import io
from datetime import datetime

import openpyxl
import pytest
from helpers import OXYGEN, observed

from wqgeo import WqgeoError

CLEAN = "time,station,do\n2021-01-02 00:00,007,8.5\n2021-01-13 16:00,007,10.25\n2021-01-13 16:00,B,7\n"
EXPECTED = {("2021-01-02 00:00", "007"): 8.5, ("2021-01-13 16:00", "007"): 10.25, ("2021-01-13 16:00", "B"): 7}
ROWS = CLEAN.splitlines()


def dated(first, second):
    return CLEAN.replace("2021-01-02 00:00", first).replace("2021-01-13 16:00", second)


SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and quotes": "\n".join(", ".join(f'"{cell}"' for cell in row.split(",")) for row in ROWS),
    "title": "Oxygen, river sites\nDate,2021-02-01\n\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n2021-01-13", "\n\n  \n,,\n2021-01-13"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("time,station,do", " Time ,STATION,DO (mg/L)"),
    "row of units": CLEAN.replace("do\n", "do\nUTC,,mg/L\n"),
    "files joined with their headers": "\n".join([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "footer": CLEAN + "Exported by the logger\n",
    "newest first": "\n".join([ROWS[0], *ROWS[:0:-1]]),
    "repeated row": CLEAN + ROWS[1],
    "full-width digits": CLEAN.replace("8.5", "８.５"),
    "day first": dated("02/01/2021 00:00", "13/01/2021 16:00"),
    "month first": dated("1/2/2021 12:00:00 AM", "1/13/2021 4:00:00 PM"),
    "dots": dated("02.01.2021 00:00", "13.01.2021 16:00"),
    "month names": dated("2 Jan 2021 00:00", "13 Jan 2021 16:00"),
    "chinese": dated("2021年1月2日 0:00", "2021年1月13日 16:00"),
    "hour only": dated("2021-01-02 00", "2021-01-13 16"),
    "compact": dated("202101020000", "202101131600"),
    "midnight left out": dated("2021/1/2", "2021/1/13 16:00"),
    "spreadsheet serials": dated("44198", "44209.66666"),
    "offsets": dated("2021-01-02T08:00+08:00", "2021-01-13T16:00:00.000Z"),
    "date and time apart": CLEAN.replace("time", "date,time").replace(" ", ","),
    "date and time apart, in german": CLEAN.replace("time", "Datum,Uhrzeit").replace(" ", ","),
    "date and hour apart": dated("2021-01-02,0", "2021-01-13,16").replace("time", "date,hour"),
    "serial and time apart": dated("44198,00:00", "44209,16:00").replace("time", "sample date,sample time"),
    "serials among dates": dated("2021-01-02 00:00", "44209.66666"),
    "a spreadsheet's short dates": dated("2-Jan-21 00:00", "13-Jan-21 16:00"),
    "chinese clock": dated("2021年1月2日0时", "2021/1/13 下午 4:00"),
    "excel's unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "files joined with their marks": "\n".join(["\ufeff" + ROWS[0], ROWS[1], "\ufeff" + ROWS[0], *ROWS[2:]]),
    "invisible characters": CLEAN.replace("007,10", "007\0\0,10").replace("B", "B\u200b") + "\x1a",
    "guarded ids": CLEAN.replace("007,8", '"=""007""",8').replace("007,10", "'007,10"),
    "line break in a header": CLEAN.replace("do\n", '"DO\n(mg/L)"\n'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_every_spelling_gives_the_same_cube(project, text):
    assert observed(project.read(text).dissolved_oxygen) == EXPECTED


REFUSED = {
    "day or month first": (
        dated("02/01/2021 00:00", "03/01/2021 16:00"),
        "line 2: .*day or the month first.*time_format",
    ),
    "both orders": (dated("01/14/2021 00:00", "13/01/2021 16:00"), "day or the month first"),
    "two-digit year": (dated("21-01-02 00:00", "21-01-13 16:00"), "line 2: cannot read '21-01-02 00:00'"),
    "impossible date": (dated("2021-01-02 00:00", "2021-02-30 16:00"), "line 3: cannot read '2021-02-30"),
    "word in a number": ("Title\n\n" + CLEAN.replace("10.25", "about 10"), "line 5: 'about 10' in column 'do'"),
    "comma of either kind": ('time,station,do\n2021-01-02 00:00,A,"1,234"\n', "decimals or thousands"),
    "unquoted decimal comma": (CLEAN.replace("8.5", "8,5"), "line 2: has more cells"),
    "totals": (CLEAN + "Total,,25.75\n", "line 5"),
    "stray quote": (CLEAN.replace("B,", '"B,'), "line 4: a quotation mark"),
    "two values": (CLEAN + "2021-01-02 00:00,007,9\n", r"line 2 \(8.5\): .*two values.*line 5 \(9\)"),
    "two columns of one name": ("time,station,do,do\n2021-01-02 00:00,A,1,2\n", "more than one column"),
    "saturation": (CLEAN.replace("do\n", "do (%)\n"), "cannot convert '%' to mg/L"),
    "no such column": (CLEAN.replace("do\n", "dox\n"), "no column 'do'. Did you mean 'dox'"),
    "no station": ("time,do\n2021-01-02 00:00,1\n", "no column names the station"),
    "other encoding": (CLEAN.replace("B", "河").encode("gb18030"), "Set `encoding`"),
    "stray year": (CLEAN + "2201-01-02 00:00,007,9\n", "near 2201-0.*years from the others"),
    "utf-16 without its mark": (CLEAN.encode("utf-16-le"), "Set `encoding`"),
    "point of either kind": ("time;station;do\n2021-01-02 00:00;A;1.234\n", "decimals or thousands.*`decimal`"),
    "half converted by a spreadsheet": (dated("2021-02-01 00:00", "13/01/2021 16:00"), "line 3: .*exchanged"),
    "a clock under another name": (
        CLEAN.replace("time", "date,start").replace(" ", ","),
        r"`time: \[date, start\]`",
    ),
    "rounded id": (CLEAN.replace("B", "3.85E+14"), "rounded by a spreadsheet"),
    "empty": ("", "no station file holds a reading"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_what_is_ambiguous_is_refused_with_its_cause(project, text, message):
    with pytest.raises(WqgeoError, match=message) as refusal:
        project.read(text)
    assert "readings.csv" in str(refusal.value)


def workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_with_numbers_and_text_in_one_column(project, decimal):
    cells = [1.125, "2,5", 8.5, "1.234,5", "2.000"]
    rows = [[datetime(2021, 1, 2, 4 * row), 7, cell] for row, cell in enumerate(cells)]
    project.write("a.xlsx", workbook([["Conductivity"], [], ["Time", "Station", "EC"], *rows]))
    project.write("~$a.xlsx", "Excel's lock")
    source = OXYGEN | {"path": "*.xlsx", "variables": {"ec": "conductivity"}, "decimal": decimal}
    cube = project.build(observations=[source])
    assert cube.conductivity.sel(station="7")[:5].values.tolist() == [1.125, 2.5, 8.5, 1234.5, 2000]


@pytest.mark.parametrize(("other", "expected"), [("12,5", 1250), ("12.5", 1.25)])
def test_other_columns_settle_a_point(project, other, expected):
    text = f"time;station;ec;temp\n2021-01-02 00:00;A;1.250;{other}\n"
    assert project.read(text, variables={"ec": "conductivity"}).conductivity.item() == expected


def test_units_at_the_end_of_a_header(project):
    text = "time,station,temp_f,EC_mScm,chl_mg_l\n1609545600,A,50,2,0.5\n"
    names = {"temp_f": "water_temperature", "EC_mScm": "conductivity", "chl_mg_l": "chlorophyll"}
    cube = project.read(text, variables=names, time_format="%s", timezone=None).sel(time="2021-01-02T00")
    assert [cube[name].item() for name in names.values()] == [10, 2000, 500]


LIST = "id,name,lon,lat\n007,Mühle,-10.455,50.5\nUpper Creek,河口,110.25,-30.75\n"
SAME_LIST = {
    "clean": LIST,
    "windows, with a title": "\ufeffOur sites\r\n\r\n" + LIST.replace("\n", "\r\n,,,\r\n"),
    "semicolons and decimal commas": LIST.replace(",", ";").replace(".", ","),
    "excel's unicode text": LIST.replace(",", "\t").encode("utf-16"),
    "headers": LIST.replace("id,name,lon,lat", "Station ID , NAME,Longitude (°E),Lat_DD"),
    "hemispheres": LIST.replace("-10.455,50.5", "10°27′18″W,50°30'N").replace("-30.75", "30.75 S"),
    "workbook": workbook(
        [["id", "name", "lon", "lat"], ["007", "Mühle", -10.455, "50,5"], ["Upper  Creek", "河口", 110.25, -30.75]]
    ),
}


@pytest.mark.parametrize("content", SAME_LIST.values(), ids=SAME_LIST)
def test_every_spelling_of_a_station_list_gives_the_same_cube(project, content):
    name = project.write("stations.xlsx" if content[:2] == b"PK" else "stations.csv", content).name
    text = "time,station,do\n2021-01-02 00:00,7.0,1\n2021-01-02 00:00,UPPER  creek,2\n"
    cube = project.read(text, sections={"stations": name})
    assert cube.station_name.to_series().to_dict() == {"007": "Mühle", "Upper Creek": "河口"}
    assert [*cube.lon.values, *cube.lat.values] == pytest.approx([-10.455, 110.25, 50.5, -30.75])


@pytest.mark.parametrize("lon", ["77.5", "-77.5"])
def test_a_header_in_degrees_west(project, lon):
    cube = project.read(f"time,station,do,Longitude (°W),Latitude (°N)\n2021-01-02 00:00,A,1,{lon},39\n")
    assert (cube.lon.item(), cube.lat.item()) == (-77.5, 39)


def test_declared_encoding_and_compression(project):
    project.write("a.csv.gz", gzip.compress(CLEAN.replace("B", "河").encode("gb18030")))
    cube = project.build(observations=[OXYGEN | {"path": "a.csv.gz", "encoding": "gb18030"}])
    assert cube.station.values.tolist() == ["007", "河"]


def test_one_station_spelled_in_several_ways(project, caplog):
    rows = zip(range(5), ["Pré", "PRÉ", "Pre\u0301", "7", "007"], strict=True)
    cube = project.read("time,station,do\n" + "".join(f"2021-01-02 0{hour}:00,{name},1\n" for hour, name in rows))
    assert cube.dissolved_oxygen_count.sum("time").to_series().to_dict() == {"007": 1, "7": 1, "PRÉ": 3}
    assert "[similar_ids] stations: 007, 7" in caplog.text


def test_wide_table(project):
    text = "date,007,B,dead,Remarks\n2021-01-02 00:00,8.5,,n/a,\n2021-01-13 16:00,10.25,7,,cleaned probe 2\n"
    cube = project.read(text, variables=None, variable="dissolved_oxygen")
    assert observed(cube.dissolved_oxygen) == EXPECTED
    assert cube.station.values.tolist() == ["007", "B", "dead"]


def test_a_wide_table_s_other_columns_are_no_stations(project):
    text = ",No.,007 (ug/L),B,B_flag,C (old),Mean\n2021-01-02 00:00,1,8500,,9,,8.5\n2021-01-13 16:00,2,10250,7,1,,8.6\n"
    cube = project.read(text, variables=None, variable="dissolved_oxygen")
    assert observed(cube.dissolved_oxygen) == EXPECTED
    assert cube.station.values.tolist() == ["007", "B", "C (old)"]


def test_table_with_a_row_for_each_parameter(project):
    rows = ["00:00,A,Temp,50,degF", "04:00,A,temp,11,degC", "00:00,A,colour,red,"]
    text = "time,site,what,result,unit\n" + "".join(f"2021-01-02 {row}\n" for row in rows)
    cube = project.read(text, parameter="what", value="result", unit="unit", variables={"temp": "water_temperature"})
    assert cube.water_temperature.values.ravel().tolist() == [10, 11]


def test_station_from_the_path_or_from_several_columns(project):
    project.write("s/0042.do.csv", "time,do\n2021-01-02 00:00,1\n")
    project.write("b.csv", "time,province,name,do\n2021-01-02 00:00,x,y,2\n")
    sources = [OXYGEN | {"path": "s/{station}.do.csv"}, OXYGEN | {"path": "b.csv", "station": ["province", "name"]}]
    assert project.build(observations=sources).station.values.tolist() == ["0042", "x/y"]


@pytest.mark.parametrize(
    "cell", ["-999999", "-9999.0", "Ice", "Eqp", '"NAN"', "--", "*", "#N/A", "inf", "", "OFF", "777"]
)
def test_no_value_codes_are_never_readings(project, cell):
    text = f"time,station,do\n2021-01-02 00:00,A,8\n2021-01-02 01:00,A,{cell}\n2021-01-02 02:00,A,9\n"
    cube = project.read(text, missing=["off", 777], sections={"quality": "off"})
    assert (cube.dissolved_oxygen.item(), cube.dissolved_oxygen_count.item()) == (8.5, 2)


@pytest.mark.parametrize(
    ("cells", "decimal"),
    [
        (("1,234.5", "2"), None),
        (("1.234,5", "2"), None),
        (("1 234,5", "2"), None),
        (("1,234", "2.5"), None),
        (("1,234", "2"), "."),
    ],
)
def test_thousands(project, cells, decimal):
    text = f"time;station;ec\n2021-01-02 00:00;A;{cells[0]}\n2021-01-02 04:00;A;{cells[1]}\n"
    assert int(project.read(text, variables={"ec": "conductivity"}, decimal=decimal).conductivity[0, 0]) == 1234


def test_units_from_the_pipeline_beat_the_header(project):
    text = "time,station,Temp (°F),ec [uS/cm]\n2021-01-02 00:00,A,50,2\n"
    cube = project.read(text, variables={"temp": "water_temperature", "ec": {"name": "conductivity", "units": "mS/cm"}})
    assert (cube.water_temperature.item(), cube.conductivity.item(), cube.conductivity.units) == (10, 2000, "uS/cm")


def test_the_first_time_format_that_fits_wins(project):
    text = "time,station,do\n2021/1/4 0:00,A,1\n2021/1/13 0:00,A,2\n"
    cube = project.read(text, time_format=["%Y/%d/%m %H:%M", "%Y/%m/%d %H:%M"])
    assert observed(cube.dissolved_oxygen) == {("2021-01-13 00:00", "A"): 2, ("2021-04-01 00:00", "A"): 1}


@pytest.mark.parametrize(
    ("keep", "mean"),
    [
        ("flag == 0", 1),
        ("flag != 0", 3),
        ("0 < flag <= 150", 2),
        ("`site type` in ['River', 'x'] and not flag == 150", 1),
        ("flag == 0 or `site type` == ''", 2.5),
    ],
)
def test_keep(project, keep, mean):
    rows = ["00:00,A,1,0,river", "01:00,A,2,150,river", "02:00,A,4,,"]
    text = "time,station,do,flag,site type\n" + "".join(f"2021-01-02 {row}\n" for row in rows)
    assert project.read(text, keep=keep).dissolved_oxygen.item() == mean


@pytest.mark.parametrize(("policy", "value"), [("first", 8.5), ("last", 9.5), ("mean", 9)])
def test_duplicates(project, policy, value):
    cube = project.read(CLEAN + "2021-01-02 00:00,007,9.5\n", duplicates=policy)
    assert (cube.dissolved_oxygen[0, 0], cube.dissolved_oxygen_count[0, 0]) == (value, 1)


HOURLY = {"cube": {"steps": ["30min"]}}


def test_a_time_without_a_zone_is_not_taken_for_utc(project):
    with pytest.raises(WqgeoError, match=r"readings.csv: line 2: .* has no time zone. Add `timezone`"):
        project.read(CLEAN, timezone=None)


def test_a_fixed_offset_ignores_summer_time(project):
    text = "time,station,do\n2019-03-10 02:30,A,1\n2019-07-01 12:00,A,2\n"
    cube = project.read(text, timezone="UTC-5", sections=HOURLY)
    assert observed(cube.dissolved_oxygen) == {("2019-03-10 07:30", "A"): 1, ("2019-07-01 17:00", "A"): 2}
    with pytest.raises(WqgeoError, match=r'never happened.*"-05:00"'):
        project.read(text, timezone="America/New_York")


@pytest.mark.parametrize("direction", [1, -1])
def test_the_repeated_hour_is_settled_by_row_order(project, direction):
    rows = [f"2019-11-03 {time},A,{value}" for value, time in enumerate(["00:30", "01:30", "01:30", "02:30"])]
    cube = project.read(
        "\n".join(["time,station,do", *rows[::direction]]), timezone="America/New_York", sections=HOURLY
    )
    assert observed(cube.dissolved_oxygen) == {(f"2019-11-03 0{4 + value}:30", "A"): value for value in range(4)}


def test_a_lone_reading_in_the_repeated_hour_needs_a_choice(project):
    text = "time,station,do\n2019-11-03 01:30,A,1\n"
    with pytest.raises(WqgeoError, match=r"happened twice.*repeated_hour"):
        project.read(text, timezone="America/New_York")
    cube = project.read(text, timezone="America/New_York", repeated_hour="later", sections=HOURLY)
    assert observed(cube.dissolved_oxygen) == {("2019-11-03 06:30", "A"): 1}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Australia/Sydney"])
def test_a_date_is_that_local_day_all_year(project, zone):
    text = "date,station,do\n2021-01-05,A,1\n2021-07-05,A,2\n"
    cube = project.read(text, "1D", {"timezone": zone}, timezone=None).swap_dims(time="local_time")
    assert observed(cube.dissolved_oxygen) == {("2021-01-05 00:00", "A"): 1, ("2021-07-05 00:00", "A"): 2}
