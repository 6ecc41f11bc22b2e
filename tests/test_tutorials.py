"""The tutorials on comparing models and on the bulletin, followed on generated files of their layouts."""

import json

import numpy as np
import pandas as pd
from helpers import hours, write_geotiff
from tutorials import TUTORIALS, run_page


def test_comparing_models(tmp_path, monkeypatch):
    random, times = np.random.default_rng(0), hours(420, "2021-10-23", "4h")
    cycle = np.sin(2 * np.pi * times.hour.to_numpy() / 24)[:, None]
    oxygen = pd.DataFrame(8 + cycle + random.normal(0, 0.3, (len(times), 2)), columns=["shawo", "huairoushuiku"])
    dates = np.where(times.day <= 12, times.strftime("%Y/%d/%m %H:%M"), times.strftime("%Y/%m/%d %H:%M"))
    for time in times[::10]:
        path = tmp_path / f"data/data_tif_BJ/{time:%Y-%m-%d %H_%M_%S}.tif"
        write_geotiff(path, np.full((67, 65), random.random()), 113.4, 42.7)
    oxygen.set_axis(pd.Index(dates, name="date")).to_csv(tmp_path / "data/BJ.csv")
    monkeypatch.setenv("BEIJING_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("wqgeo.products.benchmark_charts.benchmark_charts", lambda *_: ())

    printed = run_page(TUTORIALS / "compare.md", tmp_path)
    assert "auto, dissolved_oxygen: skill over" in printed
    folder = tmp_path / "beijing/out/beijing/benchmark/strict"
    crps = pd.read_csv(folder / "summary.csv").pivot(index="horizon", columns="model", values="crps")
    assert (crps.index.tolist(), crps.shape[1], crps.notna().all(axis=None)) == ([6, 18], 7, True)
    assert (crps["auto"] < 0.9 * crps["seasonal_naive"]).all()
    assert f"auto & {crps['auto'][18]:.3f}" in (folder / "tables.tex").read_text(encoding="utf-8")


def test_the_morning_bulletin(tmp_path):
    random, days = np.random.default_rng(0), pd.date_range("2022-10-01", "2023-09-30")
    sites = {}
    for site in ("GOOD", "SAGS", "DEAD"):
        oxygen, others = 9 + random.normal(0, 0.15, len(days)).cumsum() / 3, random.normal(15, 1, (2, len(days)))
        sites[site] = pd.DataFrame({"chla": others[0], "oxygen": oxygen, "temperature": others[1]}, days)
    sites["SAGS"]["oxygen"] -= 6 * (days.month % 2 == 0)  # also through August, from its first day
    sites["DEAD"].loc["2023-07-20":] = np.nan
    (folder := tmp_path / "neon").mkdir()
    pd.concat(sites, names=["site_id", "datetime"]).to_csv(folder / "aquatics-targets.csv.gz", na_rep="NA")
    places = {"field_site_id": list(sites), "field_site_name": ["Good Creek", "Sagging Lake", "Dead River"]}
    places |= {"field_latitude": [39, 30, 45], "field_longitude": [-102, -82, -110]}
    pd.DataFrame(places).to_csv(folder / "stations.csv", index=False)

    printed = run_page(TUTORIALS / "bulletin.md", tmp_path)
    assert ("false alarms" in printed, printed.count("Using the model")) == (True, 2)
    mornings = [json.loads(file.read_bytes()) for file in sorted(folder.glob("out/neon/forecasts/2*/alerts.json"))]
    states = [[(alert["station"], alert["state"]) for alert in morning["alerts"]] for morning in mornings]
    assert states == [[], [("SAGS", "new")], [("SAGS", "continuing")]]
    assert [row["status"] for row in mornings[-1]["stations"]] == ["no_data", "clear", "alert"]
    page = (folder / "out/neon/forecasts/latest/report.html").read_text(encoding="utf-8")
    assert ("Sagging Lake" in page, "in the last backtest" in page) == (True, True)
