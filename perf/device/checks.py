"""That each of the five networks is as right on a device as on the CPU. Each raises, or yields what it found."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import count, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from jobs import ENCODER, create, fit, ready, simulated

from wqgeo.models.neural import NeuralForecaster
from wqgeo.models.training import loop
from wqgeo.models.training.losses import masked_loss
from wqgeo.models.training.ranks import join_ranks

NETWORKS = ("xfmnet", "harmonicformer", "ft_crossformer", "ta_bi_gru", "dsc_sdp_tf")
PANEL = simulated(500, 4, frames=True)
ISSUES = np.arange(400, 480, 10)


class NeedsGpu(Exception):
    pass


def _small(name: str, folder: Path, device: str, cache: Path | None = None, **options) -> NeuralForecaster:
    encoder = {"weights": str(folder / ENCODER)} if name == "xfmnet" else {}
    quick = {"epochs": 2, "batches_per_epoch": 15, "batch_size": 16, "device": device}
    return create(name, 48, 12, cache, **quick | encoder | options)


def _loss(model: NeuralForecaster) -> float:
    return model.details["losses"][-1]["validation"]


def _close(name: str, value: float, expected: float, share: float) -> str:
    assert abs(value - expected) <= share * expected, f"{name}: {value}, and should be {expected}"
    return f"{name}: {value:.5f} against {expected:.5f}"


def gradients_equal_the_cpus(folder: Path, device: str) -> Iterator[str]:
    if device == "cpu":
        raise NeedsGpu
    for name in NETWORKS:
        _, feed, sampler, _ = ready(model := _small(name, folder, device), PANEL)
        (example,), gradients = feed([sampler.rows[:16]]), []
        for place in (device, "cpu"):
            modules, (batch, observed) = deepcopy(model.modules).to(place).eval(), example.map(lambda x: x.to(place))  # noqa: B023
            masked_loss(modules(batch), observed)[0].backward()
            gradients.append(torch.cat([p.grad.cpu().flatten() for p in modules.parameters() if p.grad is not None]))
        error = float((gradients[0] - gradients[1]).norm() / gradients[1].norm())
        assert error < 1e-2, f"{name}: the gradients differ by {error:.1%}"
        yield f"{name}: {error:.1e}"


def a_step_never_waits(folder: Path, device: str) -> Iterator[str]:
    if device == "cpu":
        raise NeedsGpu
    for name in NETWORKS:
        trainer, feed, sampler, _ = ready(_small(name, folder, device), PANEL)
        examples = feed(list(islice(sampler, 6)))
        trainer.step(next(examples))  # constants reach the device once
        torch.cuda.set_sync_debug_mode("error")
        try:
            for example in examples:
                trainer.step(example)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        yield name


def bfloat16_learns_as_well(folder: Path, device: str) -> Iterator[str]:
    for name in NETWORKS[1:]:
        models = (fit(_small(name, folder, device, precision=kind), PANEL) for kind in ("bfloat16", "float32"))
        yield _close(name, *map(_loss, models), 0.03)


def a_cuda_graph_learns_as_well(folder: Path, device: str) -> Iterator[str]:
    if device == "cpu":
        raise NeedsGpu
    for name in NETWORKS:
        models = (fit(_small(name, folder, device, cuda_graph=graph), PANEL) for graph in (True, False))
        yield _close(name, *map(_loss, models), 0.03)


def a_stopped_run_goes_on(folder: Path, device: str) -> Iterator[str]:
    signal.signal(signal.SIGUSR1, lambda *_: None)
    for name in NETWORKS:
        calls = count(1)

        def set_rate(*arguments, real=loop.set_rate, calls=calls):
            real(*arguments)
            if next(calls) == 20:
                signal.raise_signal(signal.SIGUSR1)

        with tempfile.TemporaryDirectory() as cache, patch.object(loop, "set_rate", set_rate):
            with suppress(InterruptedError):
                fit(_small(name, folder, device, Path(cache)), PANEL)
            resumed = fit(_small(name, folder, device, Path(cache)), PANEL)
        assert next(calls) == 31, f"{name} began again"
        # Some of a GPU's sums have no fixed order.
        yield _close(name, _loss(resumed), _loss(fit(_small(name, folder, device), PANEL)), 1e-3 * (device != "cpu"))


def a_saved_model_loads_on_a_cpu(folder: Path, device: str) -> Iterator[str]:
    for name in NETWORKS:
        trained, loaded = fit(_small(name, folder, device), PANEL), _small(name, folder, "cpu")
        with tempfile.TemporaryDirectory() as saved:
            trained.save(Path(saved))
            loaded.load(Path(saved))
        error = np.abs(loaded.uncalibrated(PANEL, ISSUES)[1] - trained.uncalibrated(PANEL, ISSUES)[1]).max()
        assert error < 0.02, f"{name}: the forecasts differ by {error}"
        yield f"{name}: {error:.1e}"


def two_ranks_equal_one(folder: Path, device: str) -> Iterator[str]:
    if device == "cuda" and torch.cuda.device_count() < 2:
        raise NeedsGpu
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", __file__, device]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    alone = fit(_small("ta_bi_gru", folder, device), PANEL)
    yield _close("ta_bi_gru", float(printed.split()[-1]), _loss(alone), 1e-3)


CHECKS = (
    gradients_equal_the_cpus,
    a_step_never_waits,
    bfloat16_learns_as_well,
    a_cuda_graph_learns_as_well,
    a_stopped_run_goes_on,
    a_saved_model_loads_on_a_cpu,
    two_ranks_equal_one,
)

if __name__ == "__main__":  # one of the two ranks
    ranks = join_ranks(on_gpus=sys.argv[1] == "cuda")
    shared = _small("ta_bi_gru", Path(), sys.argv[1])
    shared.ranks = ranks
    fit(shared, PANEL)
    if os.environ["RANK"] == "0":
        print(_loss(shared))
