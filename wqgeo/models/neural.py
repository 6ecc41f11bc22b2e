"""The one wrapper that makes any network a forecaster."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from wqgeo.core.errors import WqgeoError
from wqgeo.core.forecasts import QUANTILES
from wqgeo.models.base import Forecaster
from wqgeo.models.frames import FrameSupply, shuffled_rows, trained_cells
from wqgeo.models.spread import error_quantiles
from wqgeo.models.training import choose_device, seeded, train_network
from wqgeo.networks.base import Network, Shape
from wqgeo.networks.image_encoder import FrameEncoder
from wqgeo.windows.batches import Batch, cut_batch
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import Scaler
from wqgeo.windows.splits import thinned, usable_issues

SERIES_PER_BATCH = 128
VALIDATION_SERIES = 3000
PREPARATION_SERIES = 512
NEIGHBOURS_PER_RUN = 16  # with a trainable encoder, so that a batch shares most of its frames

# Each quantile stands for the probability up to halfway to its neighbours.
QUANTILE_WEIGHTS = np.diff([0, *((QUANTILES[1:] + QUANTILES[:-1]) / 2), 1])


class NeuralForecaster(Forecaster):
    architecture: ClassVar[type[Network]]

    modules: nn.ModuleDict

    @property
    def needs_frames(self) -> bool:
        return getattr(self.options, "imagery", "none") != "none"

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.task.targets, *self.task.inputs]))

    @property
    def _scaler(self) -> Scaler:
        return Scaler(*(self.arrays[name] for name in ("knee", "centre", "spread")))

    @property
    def _batch_size(self) -> int:
        return self.options.batch_size or max(1, round(SERIES_PER_BATCH / len(self.stations)))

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
        sizes = (len(self.stations), len(self.variables), len(self.task.targets), outputs, features)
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

        supply = None
        if self.needs_frames and panel.imagery:
            rows = np.unique(source_rows(panel.frame_rows(issues, self.lookback)))
            if not (cells := trained_cells(panel.imagery, **self.details["cells"])):
                raise WqgeoError("the rain grid no longer has the cells that the model knows. Train it again.")
            encoder = self.modules["encoder"]
            assert isinstance(encoder, FrameEncoder)
            supply = FrameSupply(panel.imagery, cells, rows[rows >= 0], encoder, self.cache)

        def feed(rows: np.ndarray) -> Batch[Tensor]:
            batch = cut_batch(panel, rows, self.lookback, self.options.calendar)
            frames, images = supply(source_rows(batch.frames)) if supply else (np.full_like(batch.frames, -1), None)
            values, observed, calendar, positions = (torch.from_numpy(part).to(device) for part in (*batch[:3], frames))
            return Batch(values, observed, calendar, positions, images)

        return feed

    def _outputs(self, feed: Callable[[np.ndarray], Batch[Tensor]], issues: np.ndarray) -> np.ndarray:
        size = 2 * self._batch_size
        with torch.no_grad():
            parts = [
                self.modules["network"](feed(issues[first : first + size])).cpu()
                for first in range(0, len(issues), size)
            ]
        return torch.cat(parts).numpy()

    def _fit(self, panel: Panel, validation: int) -> None:
        horizon, seed, stations = self.task.horizon, self.task.seed, len(self.stations)
        scaler = Scaler.fit(panel.values[:validation], panel.variables, compress=self.options.compress_skewed)
        self.arrays |= asdict(scaler)
        if self.needs_frames and panel.imagery:
            self.details["cells"] = {"y": panel.imagery.y.tolist(), "x": panel.imagery.x.tolist()}
        panel = replace(panel, values=scaler.forward(panel.values))
        training = usable_issues(panel, 0, validation, self.lookback, horizon)
        held_out = usable_issues(panel, validation, len(panel), self.lookback, horizon)
        held_out = thinned(held_out, max(32, VALIDATION_SERIES // stations))

        device = choose_device(self.options.device)
        with seeded(seed, device):
            self._build(restoring=False)
            feed = self._feeder(panel, np.concatenate([training, held_out]))
            network = self.modules["network"]
            assert isinstance(network, Network)
            with torch.no_grad():
                network.prepare(feed(thinned(training, max(4, PREPARATION_SERIES // stations), seed)))
            curves = train_network(
                self.modules,
                lambda rows: (
                    network(feed(rows)),
                    torch.from_numpy(panel.future(rows, horizon)).to(device),
                ),
                training,
                held_out,
                batch_size=self._batch_size,
                options=self.options,
                seed=seed,
                run=NEIGHBOURS_PER_RUN if self.needs_frames and self.options.train_encoder else 1,
            )
        if self.options.loss == "mse":
            errors = panel.future(held_out, horizon) - self._outputs(feed, held_out)[..., 0]
            self.arrays["offsets"] = error_quantiles(errors, np.ones(errors.shape[2:]))
        self.details |= {"losses": curves, "device": device.type}
        self.arrays |= {f"torch.{name}": tensor.cpu().numpy() for name, tensor in self.modules.state_dict().items()}

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaler = self._scaler
        panel = replace(panel, values=scaler.forward(panel.values))
        output = self._outputs(self._feeder(panel, issues), issues)
        if self.options.loss == "mse":
            return scaler.backward(output)[..., 0], scaler.backward(output + self.arrays["offsets"])
        quantiles = scaler.backward(output)
        return quantiles @ QUANTILE_WEIGHTS, quantiles

    def load(self, folder: Path) -> None:
        super().load(folder)
        with seeded(self.task.seed, choose_device(self.options.device)):
            self._build(restoring=True)
        weights = {
            name.removeprefix("torch."): array for name, array in self.arrays.items() if name.startswith("torch.")
        }
        self.modules.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
