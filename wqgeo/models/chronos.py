"""Chronos-2, Amazon's pretrained forecaster, through the chronos-forecasting package."""

import tempfile
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import AfterValidator, Field, PositiveFloat, ValidationInfo, field_serializer

from wqgeo.config.fields import Section, resolve_file
from wqgeo.core.errors import WqgeoError
from wqgeo.core.hub import fetch_weights
from wqgeo.core.metrics import crps
from wqgeo.core.progress import log
from wqgeo.core.quantiles import QUANTILES, mean_of
from wqgeo.core.seeds import global_seeds_kept
from wqgeo.models.base import Forecaster
from wqgeo.models.newcomers import forecast_newcomers
from wqgeo.models.storage import prefixed, unprefixed
from wqgeo.models.training.devices import choose_device, forecasting_device, seeded
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import RAIN_SERIES
from wqgeo.windows.scaling import centre_and_spread
from wqgeo.windows.splits import thinned, usable_issues

HUB_NAME = "amazon/chronos-2"
CONTEXT = 2048
SERIES_PER_GROUP = 64  # it was pretrained on groups of this order
SERIES_PER_BATCH = 24
TRIED_ISSUES = 24


def _source(text: str, info: ValidationInfo) -> str:
    return text if text == HUB_NAME else str(resolve_file(text, info))


class ChronosOptions(Section):
    weights: Annotated[str, AfterValidator(_source)] = HUB_NAME  # or a folder
    fine_tune_steps: int = Field(0, ge=0)
    learning_rate: PositiveFloat = 1e-5
    device: str = "auto"

    @field_serializer("weights")
    def _last_part(self, weights: str) -> str:
        return Path(weights).name


def _load(source: str, device: str) -> Any:
    try:
        from chronos import Chronos2Pipeline
    except ImportError as error:
        raise WqgeoError("chronos2 needs chronos-forecasting. Install the extra: pip install '.[large]'.") from error
    if not Path(source, "config.json").is_file():
        raise WqgeoError(f"weights: {source} has no config.json. Give a folder with a copy of {HUB_NAME}.")
    try:
        return Chronos2Pipeline.from_pretrained(source, device_map=device, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise WqgeoError(
            f"{source} could not be loaded ({str(error).splitlines()[0]}). Replace it with a whole copy of {HUB_NAME}."
        ) from error


_load_shared = lru_cache(maxsize=1)(_load)


class Chronos2(Forecaster):
    """Stations are forecast jointly. `inputs` are past covariates, and a rain forecast continues the rain."""

    Options = ChronosOptions

    @property
    def lookback(self) -> int:
        return self.task.lookback or CONTEXT

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.task.targets, *self.task.inputs]))

    @property
    def reads_coming_rain(self) -> bool:
        return self.uses_rain

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.pipeline.model.parameters())

    def fetch(self) -> list[Path]:
        return [fetch_weights(HUB_NAME, "config.json", "model.safetensors")] if self.options.weights == HUB_NAME else []

    @cached_property
    def pipeline(self) -> Any:
        fetched, device = self.fetch(), str(forecasting_device(self.options.device))
        source = str(fetched[0]) if fetched else self.options.weights
        if not (tuned := unprefixed("torch", self.arrays)):
            return _load_shared(source, device)
        pipeline = _load(source, device)
        pipeline.model.load_state_dict({name: torch.from_numpy(array) for name, array in tuned.items()})
        return pipeline

    def rainless(self) -> Forecaster:
        return Chronos2(self.name, super().rainless().task, self.options)  # without this one's fine-tuning

    def _groups(self, stations: int) -> list[np.ndarray]:
        return np.array_split(
            np.arange(stations), min(stations, -(-stations * len(self.variables) // SERIES_PER_GROUP))
        )

    def _input(self, panel: Panel, history: np.ndarray, group: np.ndarray, issue: int | None = None) -> dict[str, Any]:
        """One group of stations, from ``(time, station, variable)`` values."""
        series = np.moveaxis(history[:, group], 0, -1)
        past = {
            f"{name} {index}": station[column]
            for index, station in enumerate(series)
            for column, name in enumerate(panel.variables)
            if column >= panel.target_count
        }
        task = {"target": series[:, : panel.target_count].reshape(-1, len(history)), "past_covariates": past}
        rain = next((name for name in RAIN_SERIES if name in panel.variables[panel.target_count :]), None)
        if rain and panel.coming_rain and issue is not None:
            names = np.array(panel.stations, object)[group]
            coming = panel.coming_rain(np.full(len(group), issue), names, self.task.horizon)
            task["future_covariates"] = {f"{rain} {index}": values for index, values in enumerate(coming)}
        return task

    def _quantiles(self, pipeline: Any, panel: Panel, issues: np.ndarray) -> np.ndarray:
        panel, horizon = panel.narrow(self.variables, panel.target_count), self.task.horizon
        result = np.empty((len(issues), horizon, len(panel.stations), panel.target_count, len(QUANTILES)), np.float32)
        for group in self._groups(len(panel.stations)):
            size = max(1, SERIES_PER_BATCH // (len(group) * len(panel.variables)))
            for first in range(0, len(issues), size):
                rows = issues[first : first + size]
                tasks = [
                    self._input(panel, panel.history(np.array([row]), min(self.lookback, row))[0], group, row)
                    for row in rows
                ]
                found = pipeline.predict_quantiles(tasks, horizon, QUANTILES.tolist())[0]
                shaped = torch.stack(found).unflatten(1, (len(group), -1)).permute(0, 3, 1, 2, 4)
                result[first : first + size, :, group] = shaped.float().numpy()
        return np.sort(result)

    def _fine_tune(self, panel: Panel, validation: int) -> Any:
        past, device = (
            panel.narrow(self.variables, panel.target_count).as_of(validation),
            choose_device(self.options.device),
        )
        groups = self._groups(len(past.stations))  # its trainer wants groups of one size
        with tempfile.TemporaryDirectory() as scratch, global_seeds_kept(), seeded(self.task.seed, device):
            return self.pipeline.fit(
                [self._input(past, past.values, group) for group in groups if len(group) == len(groups[0])],
                self.task.horizon,
                context_length=self.lookback,
                learning_rate=self.options.learning_rate,
                num_steps=self.options.fine_tune_steps,
                batch_size=8,
                output_dir=scratch,
                remove_printer_callback=True,
                disable_tqdm=True,
                seed=self.task.seed,
            )

    def _fit(self, panel: Panel, validation: int) -> None:
        """Fine-tuned weights are kept only if they do better on the validation rows."""
        candidates = [self.pipeline]  # a missing package or download shows now, and not at the first forecast
        if not self.options.fine_tune_steps:
            return
        candidates.append(self._fine_tune(panel, validation))
        candidates[1].model.eval()
        issues = thinned(usable_issues(panel, validation, len(panel), self.lookback, self.task.horizon), TRIED_ISSUES)
        observed, spread = panel.future(issues, self.task.horizon), centre_and_spread(panel.target_values)[1]
        before, after = (
            float(np.mean((crps(self._quantiles(x, panel, issues), observed) / spread)[~np.isnan(observed)]))
            for x in candidates
        )
        self.details["validation_crps"] = {"pretrained": before, "fine_tuned": after if np.isfinite(after) else None}
        log.info("Validation CRPS: %.4f as pretrained, %.4f fine-tuned", before, after)
        if after < before:
            self.pipeline = candidates[1]
            self.arrays |= prefixed(
                "torch", {name: x.cpu().numpy() for name, x in self.pipeline.model.state_dict().items()}
            )

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quantiles = self._quantiles(self.pipeline, panel, issues)
        # Given no value at all, it would answer with numbers near zero, whatever the unit.
        if (silent := panel.latest(issues)[1] < (issues - self.lookback).clip(0)[:, None, None]).any():
            quantiles = np.where(
                silent[:, None, ..., None], forecast_newcomers(panel, issues, self.arrays)[1], quantiles
            )
        return mean_of(quantiles), quantiles
