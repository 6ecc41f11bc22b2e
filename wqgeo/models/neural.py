"""The one wrapper that makes any network a forecaster."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.core.forecasts import QUANTILES, mean_of
from wqgeo.core.progress import log
from wqgeo.models.base import Forecaster, Task
from wqgeo.models.frames import FrameSupply, shuffled_rows, trained_cells
from wqgeo.models.spread import error_quantiles
from wqgeo.models.storage import prefixed, unprefixed
from wqgeo.models.training import choose_device, seeded, train_network
from wqgeo.networks.base import Network, Shape
from wqgeo.networks.comparison.graphs import GraphNetwork
from wqgeo.networks.image_encoder import FrameEncoder
from wqgeo.windows.batches import Batch, cut_batch
from wqgeo.windows.cleaning import fences, without_constant_runs
from wqgeo.windows.graph import station_graph
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import Scaler, centre_and_spread
from wqgeo.windows.selection import useful_variables
from wqgeo.windows.splits import thinned, usable_issues

SERIES_PER_BATCH = 128
VALIDATION_SERIES = 3000
NEIGHBOURS_PER_RUN = 16  # with a trainable encoder, so that a batch shares most of its frames


class NeuralForecaster(Forecaster):
    modules: nn.ModuleDict

    def __init__(self, architecture: type[Network], name: str, task: Task, options: Any, cache: Path | None) -> None:
        super().__init__(name, task, options, cache)
        self.architecture = architecture

    @property
    def lookback(self) -> int:
        return self.task.lookback or self.options.lookback(self.task.clock.step)

    @property
    def needs_links(self) -> bool:
        return issubclass(self.architecture, GraphNetwork)

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.modules.parameters() if parameter.requires_grad)

    @property
    def needs_frames(self) -> bool:
        return getattr(self.options, "imagery", "none") != "none"

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.task.targets, *(self.task.inputs if self.options.reads_inputs else ())]))

    @property
    def required(self) -> tuple[str, ...]:
        selects = self.options.max_missing is not None or self.options.min_correlation is not None
        return self.task.targets if selects else self.variables

    @property
    def _kept(self) -> list[str]:
        return [name for name in self.variables if name not in self.details.get("left_out", ())]

    @property
    def _scaler(self) -> Scaler:
        return Scaler(*(self.arrays[name] for name in ("knee", "centre", "spread")))

    @property
    def _batch_size(self) -> int:
        return self.options.batch_size or max(1, round(SERIES_PER_BATCH / len(self.stations)))

    def rainless(self) -> Forecaster:
        twin = super().rainless()
        twin.options = self.options.model_copy(update={"imagery": "none"}) if self.needs_frames else self.options
        return twin

    def suits(self, details: dict[str, Any], panel: Panel) -> bool:
        return not (self.needs_frames and panel.imagery) or bool(trained_cells(panel.imagery, **details["cells"]))

    def _build(self, *, restoring: bool) -> None:
        modules: dict[str, nn.Module] = {}
        features = 0
        if self.needs_frames:
            cells = (len(self.details["cells"]["y"]), len(self.details["cells"]["x"]))
            modules["encoder"] = encoder = FrameEncoder(self.options, cells, self.task.clock.step, restoring=restoring)
            features = encoder.width
        outputs = len(QUANTILES) if self.options.loss == "quantile" else 1
        sizes = (len(self.stations), len(self._kept), len(self.task.targets), outputs, features, self.task.clock.step)
        # Seeded again here, so that the network starts the same with any encoder or none.
        torch.manual_seed(self.task.seed)
        modules["network"] = self.architecture(Shape(self.lookback, self.task.horizon, *sizes), self.options)
        self.modules = nn.ModuleDict(modules).to(choose_device(self.options.device)).eval()

    def _feeder(self, panel: Panel, issues: np.ndarray) -> Callable[[np.ndarray], Batch[Tensor]]:
        """A function that cuts batches, on the device, for any of these issue rows of a scaled panel."""
        device = choose_device(self.options.device)
        shuffled = self.needs_frames and self.options.imagery == "shuffled"

        def source_rows(rows: np.ndarray) -> np.ndarray:
            return np.where(rows >= 0, shuffled_rows(rows, self.task.seed), -1) if shuffled else rows

        supply, typical = None, self.arrays.get("typical", 0)  # a z-score has no need to store its mean
        if self.needs_frames and panel.imagery:
            rows = np.unique(source_rows(panel.frame_rows(issues, self.lookback)))
            if not (cells := trained_cells(panel.imagery, **self.details["cells"])):
                raise WqgeoError("the rain grid no longer has the cells that the model knows. Train it again.")
            encoder = self.modules["encoder"]
            assert isinstance(encoder, FrameEncoder)
            supply = FrameSupply(panel.imagery, cells, rows[rows >= 0], encoder, self.cache)

        def feed(rows: np.ndarray) -> Batch[Tensor]:
            batch = cut_batch(panel, rows, self.lookback, self.options.calendar, self.options, typical)
            frames, images = supply(source_rows(batch.frames)) if supply else (np.full_like(batch.frames, -1), None)
            return Batch._make([*(torch.from_numpy(part).to(device) for part in (*batch[:4], frames)), images])

        return feed

    def _outputs(self, feed: Callable[[np.ndarray], Batch[Tensor]], issues: np.ndarray) -> np.ndarray:
        size = 2 * self._batch_size
        with torch.no_grad():
            parts = [
                self.modules["network"](feed(issues[first : first + size])).cpu()
                for first in range(0, len(issues), size)
            ]
        return torch.cat(parts).numpy()

    def _prepared(self, panel: Panel) -> Panel:
        """The series that the network reads, in its units."""
        panel = panel.narrow(self._kept, panel.target_count)
        values = panel.values.clip(*self.arrays["fences"]) if self.options.winsorize else panel.values
        return replace(panel, values=self._scaler.forward(values))

    def _fit_preparation(self, panel: Panel, validation: int) -> None:
        options, targets = self.options, panel.target_count
        training = panel.narrow(self.variables, targets).values[:validation]
        kept = useful_variables(training, targets, options)
        if left_out := [name for index, name in enumerate(self.variables) if index not in kept]:
            self.details["left_out"] = left_out
            log.info("Leaving out %s", listing(left_out))
        training = training[..., kept]
        if options.winsorize:
            self.arrays["fences"] = fences(training, options.winsorize)
            training = training.clip(*self.arrays["fences"])
        scaler = Scaler.fit(training, self._kept, compress=options.compress_skewed, method=options.scaling)
        self.arrays |= asdict(scaler)
        if options.scaling != "zscore":
            self.arrays["typical"] = centre_and_spread(scaler.forward(training))[0]

    def _critical(self) -> Tensor | None:
        """The scaled ``(side, station, target)`` bounds beyond which errors weigh more."""
        below, above = self.options.critical_below, self.options.critical_above
        for name in (below | above).keys() - set(self.task.targets):
            raise WqgeoError(f"forecast.model: '{name}' is not a target. {suggestion(name, self.task.targets)}")
        if not (below or above):
            return None
        bounds = np.array([(below.get(name, -np.inf), above.get(name, np.inf)) for name in self._kept]).T[:, None]
        scaled = self._scaler.forward(bounds)[..., : len(self.task.targets)]
        return torch.from_numpy(scaled).to(choose_device(self.options.device))

    def _fit(self, panel: Panel, validation: int) -> None:
        horizon, seed, stations, options = self.task.horizon, self.task.seed, len(self.stations), self.options
        panel = replace(panel, values=without_constant_runs(panel.values, options, panel.axis.step))
        self._fit_preparation(panel, validation)
        if self.needs_frames and panel.imagery:
            self.details["cells"] = {"y": panel.imagery.y.tolist(), "x": panel.imagery.x.tolist()}
        panel = self._prepared(panel)
        training = usable_issues(
            panel, 0 if options.partial_windows else self.lookback, validation, self.lookback, horizon
        )
        held_out = usable_issues(panel, validation, len(panel), self.lookback, horizon)
        if not (len(training) and len(held_out)):
            raise WqgeoError(
                f"too little data for {self.name}: no window is left with a look-back of {self.lookback} steps. "
                "Shorten forecast.lookback, or set partial_windows to true and leave out constant_run."
            )
        sample = thinned(held_out, max(32, VALIDATION_SERIES // stations))
        held_out = held_out if options.batches_per_epoch == "all" else sample

        device = choose_device(options.device)
        with seeded(seed, device):
            self._build(restoring=False)
            feed = self._feeder(panel, np.concatenate([training, held_out]))
            network = self.modules["network"]
            assert isinstance(network, Network)
            with torch.no_grad():
                network.prepare(feed(thinned(training, max(4, network.preparation_series // stations), seed)))
                if isinstance(network, GraphNetwork):
                    self.details["graph"], graph = station_graph(panel, validation, options.graph)
                    log.info("The station graph is made from: %s", self.details["graph"])
                    network.connect(torch.from_numpy(graph).float())

            def forward(rows: np.ndarray) -> tuple[Tensor, Tensor]:
                with torch.autocast(device.type, torch.bfloat16, enabled=options.precision == "bfloat16"):
                    return network(feed(rows)), torch.from_numpy(panel.future(rows, horizon)).to(device)

            curves = train_network(
                self.modules,
                forward,
                training,
                held_out,
                batch_size=self._batch_size,
                options=options,
                seed=seed,
                run=NEIGHBOURS_PER_RUN if self.needs_frames and options.train_encoder else 1,
                critical=self._critical(),
            )
        if self.options.loss != "quantile":
            errors = panel.future(sample, horizon) - self._outputs(feed, sample)[..., 0]
            self.arrays["offsets"] = error_quantiles(errors, np.ones(errors.shape[2:]))
        self.details |= {"losses": curves, "device": device.type}
        self.arrays |= prefixed("torch", {name: part.cpu().numpy() for name, part in self.modules.state_dict().items()})

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaler, panel = self._scaler, self._prepared(panel)
        output = self._outputs(self._feeder(panel, issues), issues)
        if self.options.loss != "quantile":
            return scaler.backward(output)[..., 0], scaler.backward(output + self.arrays["offsets"])
        quantiles = scaler.backward(output)
        return mean_of(quantiles), quantiles

    def _restore(self) -> None:
        with seeded(self.task.seed, choose_device(self.options.device)):
            self._build(restoring=True)
        weights = unprefixed("torch", self.arrays)
        self.modules.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
