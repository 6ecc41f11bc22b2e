"""The papers' protocols on public data that stand in for theirs. The runs are reduced, to fit two cores.

    python perf/stand_ins.py DATA_FOLDER OUT_FOLDER [STUDY ...]

DATA_FOLDER holds `data/`, which is not part of the project.
"""

import argparse
from pathlib import Path

import wqgeo

PIPELINES = Path(__file__).resolve().parent.parent / "pipelines"
SMALL_CROSSFORMER = {"width": 32, "hidden": 64, "epochs": 4, "batches_per_epoch": 100}
QIANTANG = {
    "水温(℃)": "water_temperature",
    "溶解氧(mg/L)": "dissolved_oxygen",
    "电导率(uS/cm)": "conductivity",
    "浊度(NTU)": "turbidity",
    "高锰酸盐指数(mg/L)": "permanganate_index",
    "氨氮(mg/L)": "ammonia_nitrogen",
    "pH": "ph",
    "总氮(mg/L)": "total_nitrogen",
    "总磷(mg/L)": "total_phosphorus",
}
BAFFLE = {
    "Chloraphylla_ugL": "chlorophyll",
    "Temp_degC": "water_temperature",
    "EC_uScm": "conductivity",
    "Turbidity_NTU": "turbidity",
    "DO_mg": "dissolved_oxygen",
    "pH": "ph",
}
PLANT = [f"{kind}_line{line}" for line in (2, 3) for kind in ("TSS", "NO3", "CODtot", "CODsol", "Flow")]
PLANT += ["NH4_infl", "PO4_efflPST"]


def stand_ins(data: Path) -> dict[str, tuple[str, dict, dict]]:
    """For each study: what stands in, its source, and the other settings that change."""
    qiantang = {
        "path": str(data / "qiantang/zhakou_2020.csv"),
        "timezone": "+08:00",
        "time": "检测时间",
        "station": "站点名称",
        "variables": QIANTANG,
    }
    return {
        "pearl_river": (
            "one Qiantang River station in 2020, at one horizon",
            qiantang,
            {"benchmark.horizons": [24]},
        ),
        "guangdong": (
            "one Qiantang River station in 2020, for 30 epochs",
            qiantang,
            {
                "forecast.inputs": list(QIANTANG.values())[:-1],
                "forecast.split": [0.7, 0.1, 0.2],
                "benchmark.options.epochs": 30,
            },
        ),
        "xiduan": (
            "oxygen, temperature and chlorophyll in NEON's Lake Barco, for 30 epochs",
            {
                "path": str(data / "neon/aquatics-targets.csv.gz"),
                "station": "site_id",
                "keep": "site_id == 'BARC'",
                "variables": {"oxygen": "dissolved_oxygen", "temperature": "water_temperature", "chla": "chlorophyll"},
            },
            {
                "forecast.targets": ["dissolved_oxygen", "water_temperature", "chlorophyll"],
                "benchmark.options.epochs": 30,
                "benchmark.horizons": [1, 7, 30],
            },
        ),
        "carquinez": (
            "the Baffle Creek buoy, with a small network and a short schedule",
            {
                "path": str(data / "baffle/all_season.csv"),
                "timezone": "+10:00",
                "time_format": "%d/%m/%Y %H:%M",
                "station": {"id": "baffle"},
                "variables": BAFFLE,
            },
            {
                "timezone": "+10:00",
                "cube": {"steps": ["1h"]},
                "forecast.inputs": list(BAFFLE.values())[1:],
                "benchmark.options": SMALL_CROSSFORMER,
                "benchmark.seeds": [0],
            },
        ),
        "wastewater": (
            "twelve channels of another plant in January 2013, at one horizon, with small networks trained briefly",
            {
                "path": str(data / "wastewater/201301.txt.gz"),
                "timezone": "UTC",
                "time_format": "%d-%m-%y %H:%M",
                "station": {"id": "plant"},
                "variables": PLANT,
            },
            {
                "forecast.targets": PLANT,
                "benchmark.options": SMALL_CROSSFORMER,
                "benchmark.horizons": [24],
                "benchmark.seeds": [0],
            },
        ),
    }


def run(root: Path, study: str, out: Path, **arguments):
    what, source, settings = stand_ins(root / "data")[study]
    note = f"STAND-IN, REDUCED RUN: {what}. The published figures are on the paper's own data, and do not compare."
    overrides = {"stations": None, "observations": [source], "benchmark.note": note} | settings
    return wqgeo.benchmark(PIPELINES / f"{study}.yaml", protocol="paper", out=out, overrides=overrides, **arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("studies", nargs="*")
    arguments = parser.parse_args()
    for study in arguments.studies or stand_ins(arguments.root):
        table = run(arguments.root.resolve(), study, arguments.out / study)
        print((table.attrs["folder"] / "tables.md").read_text(encoding="utf-8"), flush=True)


if __name__ == "__main__":
    main()
