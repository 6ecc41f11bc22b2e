"""The models, by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wqgeo.core.registry import Registry
from wqgeo.models.base import Forecaster, Task

BASELINES = ("seasonal_naive", "persistence", "climatology", "mean")

MODELS: Registry[type[Forecaster]] = Registry(
    "model",
    {
        "auto": "wqgeo.models.auto:Auto",
        "xfmnet": "wqgeo.models.xfmnet:XFMNetForecaster",
        "persistence": "wqgeo.models.baselines:Persistence",
        "seasonal_naive": "wqgeo.models.baselines:SeasonalNaive",
        "climatology": "wqgeo.models.baselines:Climatology",
        "mean": "wqgeo.models.baselines:Mean",
    },
)


def create_model(
    name: str,
    task: Task,
    options: Mapping[str, Any] | None = None,
    *,
    folder: Path | None = None,
    cache: Path | None = None,
) -> Forecaster:
    """An unfitted model. Paths among its options are relative to `folder`; it may keep files in `cache`."""
    kind = MODELS.load(name)
    return kind(name, task, kind.Options.parse(dict(options or {}), folder=folder, place="forecast.model"), cache)
