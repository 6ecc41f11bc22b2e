"""How soon a network with wqgeo's defaults reaches the validation loss that each paper's own recipe reaches.

    python perf/recipes.py DATA_FOLDER [MODEL ...] [--seeds 1]

Both have the paper's look-back, preparation and loss, so that their losses compare; sizes and schedules are their own.
Each trains on a task of the suite before its test period. Times are of the training steps.
DATA_FOLDER holds `suite/` and `data/`.
"""

import argparse
import json
import tempfile
from itertools import accumulate
from pathlib import Path

import pandas as pd
from suite import write_pipeline

import wqgeo
from wqgeo.config.preparation import Preparation
from wqgeo.models.registry import MODELS

# Each model's task, and the most epochs of its paper's recipe that two cores can afford.
RUNS = {
    "xfmnet": ("beijing", 6),
    "harmonicformer": ("qiantang", 10),
    "ft_crossformer": ("sf_delta", 5),
    "ta_bi_gru": ("neon", 100),
    "dsc_sdp_tf": ("selke", 20),
}
WHOLE = 10**9  # batches; unlike `all`, a number keeps the same sample of validation windows


def curve(folder: Path, model: dict, seed: int, end: str) -> list[tuple[float, float]]:
    """The seconds so far and the validation loss, after each epoch."""
    overrides = {"forecast.model": model, "forecast.seed": seed, "forecast.split": [0.85, 0.15, 0], "cube.end": end}
    overrides["forecast.lookback"] = MODELS.load(model["name"]).Options.PAPER_LOOKBACK
    epochs = json.loads((wqgeo.train(folder, overrides=overrides) / "model.json").read_text())["details"]["losses"]
    return list(zip(accumulate(row["seconds"] for row in epochs), (row["validation"] for row in epochs), strict=True))


def our_settings(name: str) -> dict:
    paper = MODELS.load(name).Options(preset="paper")
    shared = {key: getattr(paper, key) for key in (*Preparation.model_fields, "loss")}
    return shared | {"name": name, "constant_run": paper.constant_run and f"{paper.constant_run}s"}


def compare(root: Path, name: str, seed: int) -> dict:
    (task, epochs), paper = RUNS[name], {"name": name, "preset": "paper"}
    with tempfile.TemporaryDirectory() as folder:
        end = write_pipeline(root, task, Path(folder))["test_from"]
        ours = curve(Path(folder), our_settings(name), seed, end)
        theirs = curve(Path(folder), paper | {"epochs": epochs, "batches_per_epoch": WHOLE}, seed, end)
    print(name, "paper:", theirs, "ours:", ours, flush=True)
    needed, best = min(theirs, key=lambda point: point[1])
    reached = next((seconds for seconds, loss in ours if loss <= best), float("nan"))
    return {
        **{"model": name, "task": task, "seed": seed, "paper's loss": best, "paper's s": needed},
        **{"our s": reached, "times": needed / reached, "our best": min(loss for _, loss in ours)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("models", nargs="*", default=list(RUNS))
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    rows = [compare(arguments.root.resolve(), name, s) for name in arguments.models for s in range(arguments.seeds)]
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".4g"))


if __name__ == "__main__":
    main()
