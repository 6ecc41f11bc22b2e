"""The report in a real browser, and the layers and plots beside it."""

import base64
import io
import json
import shutil
import subprocess

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from helpers import OXYGEN, Project, hours, river, river_project
from matplotlib import image

import wqgeo

HOSTILE = '</script><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three mornings and a backtest. Station B has gone silent, and 007 is on alert."""
    project = river_project(tmp_path_factory.mktemp("report"), "seasonal_naive")
    readings, rain = river()
    readings[(readings.station != "B") | (readings.time < "2021-02-24")].to_csv(
        project.folder / "readings.csv", index=False
    )
    rain["rain"] = rain.rain * (rain.lat > 50.3) * (rain.lon < 10.9)
    rain.rain.assign_attrs(units="mm").to_netcdf(project.folder / "rain.nc")
    names = {"name": [HOSTILE, "=1+1", "怀柔水库"], "lon": [10.45, 10.65, 10.55], "lat": [50.55, 50.45, 50.35]}
    pd.DataFrame({"id": ["007", "B", "河"]} | names).to_csv(project.folder / "stations.csv", index=False)
    shapes = [shapely.box(10.2, 50.3, east, 50.7) for east in (10.45, 10.7, 10.55)]
    gpd.GeoDataFrame({"station": ["007", "B", "河"]}, geometry=shapes, crs=4326).to_file(project.folder / "areas.gpkg")
    rule = {"variable": "dissolved_oxygen", "below": 11, "stations": "007"}
    project.configure(timezone="Asia/Shanghai", catchments="areas.gpkg", standard="GB 3838-2002", alerts=[rule])
    wqgeo.backtest(project.folder, models="seasonal_naive")
    for day in ("2021-02-26T08:00", "2021-02-27T08:00", "2021-03-01T08:00"):
        project.latest = wqgeo.run(project.folder, as_of=day)
    return project


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a page. Whatever the test then does, it may log no error, and ask for nothing that it does not expect."""
    context, errors = browser.new_context(viewport={"width": 1200, "height": 900}), []

    def open_page(path):
        page = context.new_page()
        page.on(
            "console", lambda message: errors.append(message.text) if message.type in ("error", "warning") else None
        )
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(path.as_uri())
        return page

    def answer(route):
        open_page.requests.append(route.request.url)
        route.fulfill(content_type="image/svg+xml", body='<svg xmlns="http://www.w3.org/2000/svg"/>')

    open_page.requests = []
    context.route(lambda address: not address.startswith("file:"), answer)
    yield open_page
    context.close()
    assert (errors, open_page.requests) == ([], [])


def click_station(page, index):
    page.locator("#map").scroll_into_view_if_needed()
    point = page.evaluate(f"map.latLngToContainerPoint(place(data.stations[{index}]))")
    page.locator("#map").click(position=point)


def test_attention_comes_first_in_local_time_and_names_stay_text(study, visit):
    page = visit(study.latest / "report.html")
    headings = ["Needs attention", "Map", "Forecasts", "How good the forecasts have been", "Data health"]
    assert page.locator("h2").all_inner_texts() == headings
    alert, stale = page.locator(".attention li").all_inner_texts()
    assert alert.startswith(f"continuing {HOSTILE}: Dissolved oxygen below 11 mg/L")
    assert ("Raised Fri 26 Feb 2021, 08:00" in alert, "1 of 3 stations: =1+1" in stale) == (True, True)
    assert page.title() == "study: water-quality forecast"
    assert sorted(page.locator(".leaflet-tooltip").all_text_contents()) == sorted([HOSTILE, "=1+1", "怀柔水库"])
    assert "in the last backtest" in page.content()


def test_a_click_shows_a_stations_history_band_limits_and_rain(study, visit):
    page = visit(study.latest / "report.html")
    for index, name, limits in ((2, "河", 0), (0, "007", 1)):
        click_station(page, index)
        assert f"{name} · class" in page.inner_text("#chosen p")
        counts = [page.locator(f"#chosen .{part}").count() for part in ("past", "band", "limit", "rain")]
        assert (counts[:3], counts[3] > 0) == ([1, 1, limits], True)
    median = pd.read_csv(study.latest / "forecast.csv", dtype={"station": str}).query("station == '007'").q50.iloc[-1]
    time, value = page.locator("#chosen title").last.text_content().split(": ")
    assert (time, float(value.split()[0])) == ("02 Mar 04:00", pytest.approx(median, abs=0.01))
    page.click("table a:text('=1+1')")
    assert "no data B" in page.inner_text("#chosen p")


def test_the_map_pans_zooms_and_plays_the_rain_and_fetches_tiles_only_when_asked(study, visit):
    page = visit(study.latest / "report.html")
    zoom, east = page.evaluate("[map.getZoom(), map.getCenter().lng]")
    page.click(".leaflet-control-zoom-in")
    page.wait_for_function(f"() => map.getZoom() == {zoom + 1} && !map._animatingZoom")
    page.locator("#map").press("ArrowRight")
    page.wait_for_function(f"() => map.getCenter().lng > {east + 0.01}")

    rain = river()[1].rain[336:354, 0, 0].to_numpy()
    for step in (rain.argmax(), rain.argmin(), 17):
        page.fill("#rain-time", str(step))
        address = page.get_attribute(".leaflet-image-layer", "src")
        painted = image.imread(io.BytesIO(base64.b64decode(address.partition(",")[2])))[..., 3] > 0.5
        assert (painted[5, 5], painted[-5, 5], painted[5, -5]) == (rain[step] > 0, False, False)
    assert (page.inner_text("#rain-end"), visit.requests) == ("Mon 01 Mar, 08:00", [])
    with page.expect_response("https://tile.openstreetmap.org/**"):
        page.check("#show-tiles")
    page.uncheck("#show-tiles")
    page.wait_for_load_state("networkidle")
    visit.requests[:] = [address for address in visit.requests if "tile.openstreetmap.org" not in address]


def test_it_fits_a_phone_and_prints(study, visit):
    page = visit(study.latest / "report.html")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.emulate_media(media="print")
    assert (page.locator("#curves svg").first.is_visible(), page.is_visible("#choice")) == (True, False)
    assert page.locator("#map canvas").count() == 0  # Chromium prints one opaque, over the rain


def test_labels_give_way_to_each_other_and_old_values_are_marked(study, visit):
    page = visit(study.latest / "report.html")
    page.evaluate("void map.setZoom(7, {animate: false})")
    edges = [label.bounding_box() for label in page.locator(".leaflet-tooltip:visible").all()]
    boxes = [shapely.box(e["x"], e["y"], e["x"] + e["width"], e["y"] + e["height"]) for e in edges]
    assert (len(boxes), shapely.union_all(boxes).area) == (3, pytest.approx(sum(box.area for box in boxes), rel=0.05))
    assert page.locator("tr:has(.old) a").all_inner_texts() == ["=1+1"]


def test_the_map_page_and_the_analysis_open_cleanly(study, visit):
    page = visit(wqgeo.map(study.folder) / "map.html")
    assert page.locator("#chosen svg").count() == 2
    page = visit(wqgeo.analyze(study.folder) / "analysis.html")
    assert page.evaluate("[...document.images].every((picture) => picture.naturalWidth > 0)")


@pytest.mark.parametrize(("count", "placed", "megabytes"), [(40, True, 1), (1700, True, 5), (2, False, 1)])
def test_small_and_large_networks(tmp_path, visit, count, placed, megabytes):
    project, random = Project(tmp_path), np.random.default_rng(0)
    ids = [f"站{number}" for number in range(count)]
    values = pd.DataFrame(random.normal(7, 1.5, (150, count)).round(2), hours(150, step="4h"), ids)
    values.rename_axis("time").to_csv(tmp_path / "readings.csv")
    positions = {"id": ids, "lon": random.uniform(100, 120, count), "lat": random.uniform(22, 42, count)}
    pd.DataFrame(positions).to_csv(tmp_path / "stations.csv", index=False)
    project.configure(
        stations="stations.csv" if placed else None,
        observations=[OXYGEN | {"variables": None, "variable": "dissolved_oxygen"}],
        forecast={"targets": "dissolved_oxygen", "horizon": "3D", "model": "persistence"},
        alerts=[{"variable": "dissolved_oxygen", "below": 5}],
    )
    report = wqgeo.forecast(tmp_path) / "report.html"
    assert report.stat().st_size < megabytes * 1e6
    page = visit(report)
    page.select_option("#choice", label=ids[-1])
    assert (ids[-1] in page.inner_text("#chosen p"), page.is_visible("#map")) == (True, placed)
    assert page.locator("#curves svg").count() == min(count, 12)


def test_the_record_is_of_the_forecasts_that_were_issued(study):
    oxygen = river()[0].set_index(["station", "time"]).do
    rows = pd.concat(
        pd.read_csv(study.out / f"forecasts/202102{day}T000000Z/forecast.csv", dtype={"station": str})
        for day in (26, 27)
    )
    rows = rows.query("lead == 2 and status != 'no_data' and station != 'B'")
    observed = oxygen.reindex(
        list(zip(rows.station, pd.to_datetime(rows.valid_time).dt.tz_localize(None), strict=True))
    )
    record = pd.read_csv(study.latest / "record.csv").set_index("lead")
    assert record.model[2] == pytest.approx(np.nanmean(abs(rows.q50.to_numpy() - observed)), abs=1e-3)


@pytest.mark.parametrize("command", ["forecast", "map"])
def test_the_layers(study, command):
    folder = study.latest if command == "forecast" else wqgeo.map(study.folder)
    layers = {
        name: gpd.read_file(folder / f"{command}.gpkg", layer=name)
        for name in gpd.list_layers(folder / f"{command}.gpkg").name
    }
    assert sorted(layers) == ["alerts", "catchments", "forecast", "layer_styles", "links", "stations"]
    stations = layers["stations"].set_index("station")
    assert (stations.status.tolist(), stations["class"].notna().tolist()) == (
        ["alert", "no_data", "clear"],
        [True, False, True],
    )
    assert (
        stations[["dissolved_oxygen_skill", "water_temperature_latest", "water_temperature_coverage"]]
        .notna()
        .all(axis=None)
    )
    assert layers["links"][["upstream", "downstream"]].to_numpy().tolist() == [["007", "河"], ["河", "B"]]
    assert (len(layers["forecast"]), layers["alerts"].state.tolist()) == (18, ["continuing"])
    assert gpd.read_file(folder / "links.geojson").geometry[0].coords[0] == (10.45, 50.55)
    with rasterio.open(folder / "rain.tif") as file:
        last = 354 if command == "forecast" else 360
        totals = [river()[1].rain[last - 6 * days : last, 0, 0].sum() for days in (1, 3, 7)]
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        np.testing.assert_allclose(list(file.sample([(10.55, 50.35), (10.55, 50.25)])), [totals, [0] * 3], rtol=1e-5)


def test_qgis_opens_each_layer_with_its_style(study, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    if (
        not shutil.which(python := "/usr/bin/python3")
        or subprocess.run([python, "-c", "import qgis.core"], capture_output=True).returncode
    ):
        pytest.skip("QGIS is not installed")
    script = """
import json, sys
from qgis.core import QgsApplication, QgsVectorLayer
application = QgsApplication([], False)
application.initQgis()
layers = [QgsVectorLayer(f"{sys.argv[1]}|layername={name}") for name in sys.argv[2:]]
found = [[len(layer), len(layer.renderer().categories()), layer.labelsEnabled()] for layer in layers]
print(json.dumps(found), flush=True)
"""
    arguments = [study.latest / "forecast.gpkg", "stations", "catchments", "links", "forecast", "alerts"]
    found = json.loads(subprocess.run([python, "-c", script, *arguments], capture_output=True).stdout)
    assert found == [[3, 3, True], [3, 2, False], [2, 1, False], [18, 1, False], [1, 3, False]]


def test_the_plots_are_figures(study):
    forecast = wqgeo.plot_forecast(study.latest, "7")
    median = pd.read_csv(study.latest / "forecast.csv").q50[:6]
    lines = [line.get_ydata() for line in forecast.axes[0].lines]
    assert (list(lines[1]), list(lines[-1])) == (pytest.approx(median, abs=1e-4), [11, 11])
    assert len(forecast.axes[1].patches) == 30
    assert len(wqgeo.plot_map(study.latest).axes[0].images) == 1
    assert len(wqgeo.plot_record(study.latest).axes[0].lines) == 3
    with pytest.raises(wqgeo.WqgeoError, match=r"has no forecast\.nc"):
        wqgeo.plot_forecast(study.folder, "7")
