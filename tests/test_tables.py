"""Station files, as people save them."""

import gzip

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
    "empty": ("", "no station file holds a reading"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_what_is_ambiguous_is_refused_with_its_cause(project, text, message):
    with pytest.raises(WqgeoError, match=message) as refusal:
        project.read(text)
    assert "readings.csv" in str(refusal.value)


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


@pytest.mark.parametrize("keep", ["open('ran', 'w')", "do.real == 1", "do == len('a')", "do = 1", "do"])
def test_keep_runs_no_code(project, keep):
    with pytest.raises(WqgeoError, match="keep: cannot use"):
        project.read(CLEAN, keep=keep)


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
