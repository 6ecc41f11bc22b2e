"""What each rank does in `test_ranks.py`."""

import atexit
import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from helpers import TINY_XFMNET, river_panel

from wqgeo.models.base import Task
from wqgeo.models.registry import create_model
from wqgeo.models.training import loop
from wqgeo.models.training.ranks import ALONE, join_ranks
from wqgeo.windows.sampling import in_batches
from wqgeo.windows.streams import Stream

PANEL = river_panel().as_of(300)
TASK = Task(PANEL.axis.clock, PANEL.targets, 6, (), 16)
BATCHES = {"usual": [40, 50, 60, 70, 80], "one rank sees no target": [40, 50, 100, 101], "no target": [100, 101]}


def fitted(ranks, name, cache=None, **options):
    quick = {"epochs": 2, "batches_per_epoch": 3, "batch_size": 8, "device": "cpu"}
    model = create_model(name, TASK, quick | options, cache=cache)
    model.ranks = ranks
    model.fit(PANEL, 240)
    return model


def gradients_and_scores(ranks):
    """Of a network with a learning encoder, whose later windows have no frame."""
    options = {key: TINY_XFMNET[key] for key in ("encoder", "weights")} | {"dropout": 0, "frame_dropout": 0}
    model = fitted(ALONE, "xfmnet", train_encoder=True, clip=0, learning_rate=1e-30, epochs=1, **options)
    values, late = PANEL.values.copy(), PANEL.imagery.available + 999 * (np.arange(300) > 80)
    values[100:110] = np.nan
    panel = model._prepared(replace(PANEL, values=values, imagery=replace(PANEL.imagery, available=late)))
    feed, _ = model._feeder(Stream.of(panel), 6).feed(np.arange(300))
    trainer = loop.Trainer(model.modules.train(), model.options, ranks=ranks)
    found = {}
    for name, rows in BATCHES.items():
        (example,) = feed([ranks.share(np.array(rows))])
        found[name, "loss"] = trainer.step(example)
        found[name, "gradient"] = torch.cat([p.grad.flatten() for p in trainer.learning if p.grad is not None])
    for count in (3, 27):  # the first leaves a rank idle
        found["score", count] = torch.tensor(trainer.mean_loss(feed, in_batches(np.arange(count) + 90, 4, 300)))
    return found


def stopped_and_resumed(ranks, cache):
    """Only the last rank gets the signal."""
    set_rate, calls = loop.set_rate, []

    def count(*arguments):
        calls.append(set_rate(*arguments))
        if len(calls) == 4 and ranks.rank == ranks.size - 1:
            signal.raise_signal(signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: None)
    loop.set_rate = count
    with suppress(InterruptedError):
        fitted(ranks, "graph_wavenet", cache)
    before = len(calls)
    resumed = fitted(ranks, "graph_wavenet", cache).arrays
    loop.set_rate = set_rate
    return {"steps": (before, len(calls)), "resumed": resumed, "unbroken": fitted(ranks, "graph_wavenet").arrays}


def results(ranks, folder):
    narrow = fitted(ranks, "dlinear", batch_size=1)  # fewer windows than ranks
    return {
        "equal": gradients_and_scores(ranks) | {("narrow", 0): narrow.modules["network"].trend.weight.detach()},
        **stopped_and_resumed(ranks, folder),
    }


def name_threads():
    print("Threads at exit:", *(file.read_text().strip() for file in Path("/proc/self/task").glob("*/comm")))


if __name__ == "__main__":
    atexit.register(name_threads)
    torch.save(results(join_ranks(on_gpus=False), Path(sys.argv[1])), Path(sys.argv[1], f"{os.environ['RANK']}.pt"))
