"""Water-quality forecasting from station series and gridded rain.

Each command is a function of the same name. They are imported on first use, so that importing
wqgeo is instant and preparing data never loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wqgeo.core.errors import StaleDataError, WqgeoError
    from wqgeo.cube.store import open_cube
    from wqgeo.workflows.analyze import analyze
    from wqgeo.workflows.backtest import backtest
    from wqgeo.workflows.benchmark import benchmark
    from wqgeo.workflows.build import build
    from wqgeo.workflows.check import check
    from wqgeo.workflows.demo import demo
    from wqgeo.workflows.fetch import fetch
    from wqgeo.workflows.forecast import forecast, run
    from wqgeo.workflows.init import init
    from wqgeo.workflows.map import map
    from wqgeo.workflows.plots import plot_forecast, plot_map, plot_record
    from wqgeo.workflows.train import train
    from wqgeo.workflows.tune import tune

__all__ = [
    "StaleDataError",
    "WqgeoError",
    "analyze",
    "backtest",
    "benchmark",
    "build",
    "check",
    "demo",
    "fetch",
    "forecast",
    "init",
    "map",
    "open_cube",
    "plot_forecast",
    "plot_map",
    "plot_record",
    "run",
    "train",
    "tune",
]

_ELSEWHERE = {
    "StaleDataError": "core.errors",
    "WqgeoError": "core.errors",
    "open_cube": "cube.store",
    "run": "workflows.forecast",
    **dict.fromkeys(("plot_forecast", "plot_map", "plot_record"), "workflows.plots"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("wqgeo.core.version").VERSION
    if name not in __all__:
        raise AttributeError(f"module 'wqgeo' has no attribute '{name}'")
    return getattr(import_module(f"wqgeo.{_ELSEWHERE.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
