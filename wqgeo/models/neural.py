"""The one wrapper that makes any network a forecaster."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ByteSize
from torch import Tensor, nn

from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.progress import log
from wqgeo.core.quantiles import QUANTILES, mean_of
from wqgeo.models.base import Forecaster, Task
from wqgeo.models.spread import error_quantiles
from wqgeo.models.storage import prefixed, unprefixed
from wqgeo.models.training.devices import choose_device, forecasting_device, seeded
from wqgeo.models.training.feeds import Feed, Feeder
from wqgeo.models.training.frames import FrameSource, trained_cells
from wqgeo.models.training.loop import Model, Trainer
from wqgeo.models.training.ranks import ALONE, Ranks
from wqgeo.networks.base import Network, Shape
from wqgeo.networks.comparison.graphs import GraphNetwork
from wqgeo.networks.image_encoder import FrameEncoder, pretrained_file
from wqgeo.windows.cleaning import fences, without_constant_runs
from wqgeo.windows.panel import Panel
from wqgeo.windows.sampling import Sampler, by_block, in_batches
from wqgeo.windows.scaling import Scaler, centre_and_spread
from wqgeo.windows.splits import thinned
from wqgeo.windows.streams import Stream

SERIES_PER_BATCH = 128
VALIDATION_SERIES = 3000
NEIGHBOURS_PER_RUN = 16  # with a trainable encoder, so that a batch shares most of its frames
FEATURES_PER_FRAME = 5120  # at most, from the default encoder
# How many times its own size a record needs while it is prepared whole; and a block, with those read ahead.
WHOLE_COPIES, BLOCK_COPIES = 6, 24


class NeuralForecaster(Forecaster):
    modules: Model
    frames: FrameSource | None
    device: torch.device
    ranks: Ranks = ALONE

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
        return self.options.batch_size or max(self.ranks.size, round(SERIES_PER_BATCH / len(self.stations)))

    def rainless(self) -> Forecaster:
        twin = super().rainless()
        twin.options = self.options.model_copy(update={"imagery": "none"}) if self.needs_frames else self.options
        return twin

    def suits(self, details: dict[str, Any], panel: Panel) -> bool:
        return not (self.needs_frames and panel.imagery) or bool(trained_cells(panel.imagery, **details["cells"]))

    def block_rows(self, rows: int, series: int, cells: int) -> int:
        frame = (cells if self.options.train_encoder else FEATURES_PER_FRAME) if self.needs_frames else 0
        memory, size = self.options.memory, 8 * series + 4 * frame  # a value comes with the row at which it arrives
        if rows * (WHOLE_COPIES * 8 * series + 2 * 4 * frame) <= memory:
            return rows
        reach = self.lookback + self.task.horizon
        if (block := memory // (BLOCK_COPIES * size) - reach) < reach:
            needed = ByteSize(2 * reach * BLOCK_COPIES * size * 1.1).human_readable(decimal=True)
            raise WqgeoError(f"forecast.model.memory is too small for these windows. Allow at least {needed}.")
        return block

    def fetch(self) -> list[Path]:
        downloads = self.needs_frames and self.options.weights == "pretrained"
        return [pretrained_file(self.options.encoder)] if downloads else []

    def _build(self, device: torch.device, *, restoring: bool) -> None:
        modules: dict[str, nn.Module] = {}
        features, self.frames, self.device = 0, None, device
        if self.needs_frames:
            cells, options = self.details["cells"], self.options
            sides = (len(cells["y"]), len(cells["x"]))
            modules["encoder"] = encoder = FrameEncoder(options, sides, self.task.clock.step, restoring=restoring)
            shuffle_seed = self.task.seed if options.imagery == "shuffled" else None
            self.frames = FrameSource(encoder, cells, self.cache and self.cache / "features", shuffle_seed)
            features = encoder.width
        outputs = len(QUANTILES) if self.options.loss == "quantile" else 1
        sizes = (len(self.stations), len(self._kept), len(self.task.targets), outputs, features, self.task.clock.step)
        # Seeded again here, so that the network starts the same with any encoder or none.
        torch.manual_seed(self.task.seed)
        modules["network"] = self.architecture(Shape(self.lookback, self.task.horizon, *sizes), self.options)
        self.modules = Model(modules).to(device).eval()

    def _feeder(self, stream: Stream, horizon: int) -> Feeder:
        typical = self.arrays.get("typical", 0)  # a z-score has no need to store its mean
        return Feeder(stream, self.lookback, horizon, self.options, self.device, typical, self.frames)

    def _in_batches(self, issues: np.ndarray, stream: Stream) -> list[np.ndarray]:
        """Without gradients, a larger batch fits."""
        return in_batches(issues, 2 * self._batch_size, stream.block if not stream.is_whole else issues.max() + 1)

    def _prepared(self, panel: Panel) -> Panel:
        """The series that the network reads, in its units."""
        panel = panel.narrow(self._kept, panel.target_count)
        values = panel.values.clip(*self.arrays["fences"]) if self.options.winsorize else panel.values
        return replace(panel, values=self._scaler.forward(values))

    def _fit_preparation(self, stream: Stream, validation: int) -> None:
        options, targets = self.options, len(self.task.targets)
        training = stream.sample(validation)
        kept = np.arange(len(self.variables))
        if self.required != self.variables:
            from wqgeo.windows.selection import useful_variables  # it alone needs pandas

            kept = useful_variables(stream.sample(validation, aligned=True), targets, options)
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
        return torch.from_numpy(scaled).to(self.device)

    def _windows(self, stream: Stream, validation: int) -> tuple[Sampler, np.ndarray]:
        """The training batches, and the issue rows of validation."""
        options, first = self.options, 0 if self.options.partial_windows else self.lookback
        training, held_out = (
            np.concatenate([np.arange(0), *stream.usable_issues(*rows, self.lookback, self.task.horizon)])
            for rows in ((first, validation), (validation, len(stream)))
        )
        if not (len(training) and len(held_out)):
            raise WqgeoError(
                f"too little data for {self.name}: no window is left with a look-back of {self.lookback} steps. "
                "Shorten forecast.lookback, or set partial_windows to true and leave out constant_run."
            )
        steps = None if options.batches_per_epoch == "all" else options.batches_per_epoch
        run = NEIGHBOURS_PER_RUN if self.needs_frames and options.train_encoder else 1
        return Sampler(training, self._batch_size, options.epochs, steps, self.task.seed, stream.block, run), held_out

    def _prepare_network(self, stream: Stream, feed: Feed, sample: np.ndarray, validation: int) -> None:
        network = self.modules["network"]
        assert isinstance(network, Network)
        with torch.no_grad():
            (example,) = feed([sample])
            network.prepare(self.modules.encoded(example.batch))
            if isinstance(network, GraphNetwork):
                from wqgeo.windows.graph import station_graph  # it alone needs pyproj

                panel, offset, _ = stream.piece(sample[0] // stream.block)
                self.details["graph"], graph = station_graph(panel, validation - offset, self.options.graph)
                log.info("The station graph is made from: %s", self.details["graph"])
                network.connect(torch.from_numpy(graph).float())

    def _checkpoint(self, stream: Stream) -> Path | None:
        """Named after everything that decides the run, so that no other run's state is ever taken up."""
        start = (part.cpu().numpy() for part in self.modules.state_dict().values())
        key = fingerprint(self.settings, self.details["run"], self.device.type, self.ranks.size, stream.block, *start)
        return self.cache and self.cache / "checkpoints" / f"{key}.safetensors"

    def _train(self, stream: Stream, sampler: Sampler, held_out: np.ndarray, validation: int) -> None:
        options, stations = self.options, len(self.stations)
        checked = thinned(held_out, max(32, VALIDATION_SERIES // stations))
        held_out = held_out if options.batches_per_epoch == "all" else checked
        feed, resident = self._feeder(stream, self.task.horizon).feed(
            np.concatenate([sampler.issues, held_out]), np.concatenate([sampler.rows, held_out])
        )
        fullest, count = max(by_block(sampler.issues, stream.block), key=len), self.architecture.preparation_series
        self._prepare_network(stream, feed, thinned(fullest, max(4, count // stations), self.task.seed), validation)

        graphed = options.cuda_graph and self.device.type == "cuda"
        if graphed and not (resident and self.ranks.size == 1):
            log.warning("No CUDA graph: it needs one process, a frozen encoder and windows that fit on the GPU.")
            graphed = False
        trainer = Trainer(self.modules, options, self._critical(), self.ranks, graphed)
        curves = trainer.train(resident or feed, sampler, self._in_batches(held_out, stream), self._checkpoint(stream))
        self.details["losses"] = curves
        self.details["run"] |= {
            "device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu",
            "threads": torch.get_num_threads(),
            "ranks": self.ranks.size,
            "blocks": -(-len(stream) // stream.block),
            "windows_per_second": sum(row["windows"] for row in curves) / sum(row["seconds"] for row in curves),
        }
        if options.loss != "quantile":
            with torch.no_grad():
                examples = (resident or feed)(self._in_batches(checked, stream))
                errors = torch.cat([seen - self.modules(batch)[..., 0] for batch, seen in examples]).cpu().numpy()
            self.arrays["offsets"] = error_quantiles(errors, np.ones(errors.shape[2:]))

    def _fit(self, panel: Panel, validation: int) -> None:
        self._fit_stream(Stream.of(panel), validation)

    def _fit_stream(self, stream: Stream, validation: int) -> None:
        def cleaned(panel: Panel) -> Panel:
            panel = panel.narrow(self.variables, panel.target_count)
            return replace(panel, values=without_constant_runs(panel.values, self.options, panel.axis.step))

        stream, device = stream.map(cleaned), choose_device(self.options.device)
        self._fit_preparation(stream, validation)
        if self.needs_frames and (imagery := stream.piece(0).panel.imagery):
            self.details["cells"] = {"y": imagery.y.tolist(), "x": imagery.x.tolist()}
        sampler, held_out = self._windows(stream, validation)
        with seeded(self.task.seed, device):
            self._build(device, restoring=False)
            try:
                self._train(stream.map(self._prepared), sampler, held_out, validation)
            except torch.OutOfMemoryError as error:
                raise WqgeoError(f"{self.name} does not fit on {device}. Lower forecast.model.batch_size.") from error
        self.arrays |= prefixed("torch", {name: part.cpu().numpy() for name, part in self.modules.state_dict().items()})

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaler, stream = self._scaler, Stream.of(self._prepared(panel))
        feed, _ = self._feeder(stream, 0).feed(issues)
        with torch.no_grad():
            parts = [self.modules(example.batch) for example in feed(self._in_batches(issues, stream))]
        output = torch.cat(parts).cpu().numpy()
        if self.options.loss != "quantile":
            return scaler.backward(output)[..., 0], scaler.backward(output + self.arrays["offsets"])
        quantiles = scaler.backward(output)
        return mean_of(quantiles), quantiles

    def _restore(self) -> None:
        device = forecasting_device(self.options.device)
        with seeded(self.task.seed, device):
            self._build(device, restoring=True)
        weights = unprefixed("torch", self.arrays)
        self.modules.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
