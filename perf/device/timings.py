"""Each job beside its baseline, at the papers' sizes. Each yields lines of text."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from pathlib import Path

import plain
import torch
from jobs import ENCODER, beijing, create, fit, now, ready, seconds_per_step, simulated

from wqgeo.models.training.feeds import Example
from wqgeo.models.training.graphs import GraphedStep


def _ways(device: str) -> dict[str, dict]:
    graph = {"cuda_graph": True}
    graphed = {"float32, CUDA graph": graph, "bfloat16, CUDA graph": graph | {"precision": "bfloat16"}}
    return {"float32": {}, "bfloat16": {"precision": "bfloat16"}} | (graphed if device == "cuda" else {})


def harmonicformer_step(folder: Path, device: str) -> Iterator[str]:
    panel, (warm_up, count) = simulated(14_081, 37), (3, 18) if device == "cpu" else (20, 220)
    steps = {}
    for label, options in _ways(device).items():
        model = create("harmonicformer", 96, 24, preset="paper", epochs=1, device=device, **options)
        trainer, feed, sampler, _ = ready(model, panel)
        whole = [rows for rows in sampler if len(rows) == 32][:count]
        step = GraphedStep(trainer.step, trainer.device) if trainer.graphed else trainer.step
        steps[label] = step, lambda feed=feed, whole=whole: feed(whole)
    usual = plain.PlainHarmonicFormer(deepcopy(model.modules["network"]))
    ((batch, _),) = feed(whole[:1])
    torch.testing.assert_close(
        usual.eval()(batch.values[..., 0]), model.modules.eval()(batch)[..., 0, 0], atol=1e-3, rtol=0
    )
    model.modules.train()
    loader = plain.loader(model._prepared(panel).values[..., 0], 96, 24)
    steps = {"plain layers": (plain.trainer(usual.train(), device), lambda: islice(loader, count))} | steps
    rounds = [[seconds_per_step(step, examples(), warm_up) for step, examples in steps.values()] for _ in range(3)]
    seconds = torch.tensor(rounds).median(0).values
    for label, taken in zip(steps, seconds, strict=True):
        yield f"{label}: {1000 * taken:.1f} ms a step, {seconds[0] / taken:.2f}×"


def harmonicformer_epoch(folder: Path, device: str) -> Iterator[str]:
    panel = simulated(14_081, 37)
    for label, options in _ways(device).items():
        epochs = 1 if device == "cpu" else 3  # a GPU's first includes its start
        model = create("harmonicformer", 96, 24, preset="paper", epochs=epochs, device=device, **options)
        last = fit(model, panel).details["losses"][-1]
        yield f"{label}: {last['seconds']:.2f} s for {last['windows']} windows, validation MSE {last['validation']:.4f}"


def _with_every_frame(example: Example) -> Example:
    frames, images = example.batch.frames, example.batch.images
    slots = torch.arange(frames.numel(), device=frames.device).view(frames.shape).where(frames >= 0, -1)
    return example._replace(batch=example.batch._replace(frames=slots, images=images[frames.clamp_min(0).flatten()]))


def xfmnet_epoch(folder: Path, device: str) -> Iterator[str]:
    """Ours is a whole first epoch, with the encoding. The baseline's is worked out from a few steps."""
    panel, count = beijing(folder), 3 if device == "cpu" else 20
    settings = {"preset": "paper", "epochs": 1, "weights": str(folder / ENCODER), "device": device}
    for learning in (False, True):
        began = now()
        model = fit(create("xfmnet", 48, 192, train_encoder=learning, **settings), panel)
        ours, (epoch,) = now() - began, model.details["losses"]

        # With a learning encoder the feed gives pixels. Freezing it afterwards leaves that so.
        trainer, feed, sampler, _ = ready(model := create("xfmnet", 48, 192, train_encoder=True, **settings), panel)
        model.modules["encoder"].requires_grad_(learning)
        examples = list(feed(list(islice(sampler, 1 + count))))
        with torch.no_grad():
            outputs = [model.modules.eval()(part.batch) for part in (examples[0], _with_every_frame(examples[0]))]
        torch.testing.assert_close(*outputs, atol=1e-2, rtol=0)
        model.modules.train()
        usual = sampler.steps * seconds_per_step(trainer.step, map(_with_every_frame, examples), 1)
        yield (
            f"{'trainable' if learning else 'frozen'}: {ours:.1f} s with encoding and validation, {usual / ours:.1f}×; "
            f"its steps alone {epoch['seconds']:.1f} s, {epoch['seconds'] / sampler.steps:.3f} s each, "
            f"{usual / epoch['seconds']:.1f}×; validation MSE {epoch['validation']:.4f}. "
            f"Encoding every frame: {usual:.0f} s"
        )


def xfmnet_neighbours(folder: Path, device: str) -> Iterator[str]:
    """What a trainable encoder's batches of neighbours cost in accuracy, shown without the cost of an encoder."""
    panel = replace(beijing(folder), imagery=None)
    for run in (1, 16):
        model = create("xfmnet", 48, 192, preset="paper", epochs=2, imagery="none", device=device)
        trainer, feed, sampler, validation = ready(model, panel)
        curves = trainer.train(feed, replace(sampler, run=run), validation)
        yield f"runs of {run}: validation MSE {min(epoch['validation'] for epoch in curves):.4f}"


TIMINGS = (harmonicformer_step, harmonicformer_epoch, xfmnet_epoch, xfmnet_neighbours)
