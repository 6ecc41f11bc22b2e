"""DLinear and iTransformer beside neuralforecast's, at equal size, batch and steps, on ETTh1.

    python perf/small_networks.py ETTh1.csv

It needs the `neuralforecast` extra. Look-back and horizon are 96, and a batch is 32 issue times of the seven series.
Each time is the median of three runs, after one that is not counted.
"""

import argparse
import logging
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MSE
from neuralforecast.models import DLinear, iTransformer

import wqgeo
from wqgeo.workflows.fitting import study_model, study_panel
from wqgeo.workflows.study import Study

TRAINING, VALIDATION, ISSUES, LENGTH, BATCH, SERIES, STEPS = 8640, 2880, 1000, 96, 32, 7, 810
TEST = ISSUES + LENGTH - 1
RATES = {"dlinear": 1e-3, "itransformer": 1e-4}


def timed(function, *arguments, **keywords):
    began = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - began, result


def ours(name: str, table: pd.DataFrame, folder: Path) -> dict[str, float]:
    table.to_csv(folder / "series.csv")
    model = {"name": name, "preset": "paper", "epochs": 3, "batches_per_epoch": STEPS // 3, "calendar": "none"}
    model |= {"learning_rate": RATES[name], "schedule": "constant"}
    forecast = {"targets": "value", "horizon": LENGTH, "lookback": LENGTH, "model": model, "calibrate": False}
    pipeline = {
        "observations": {"path": "series.csv", "timezone": "UTC", "variable": "value"},
        "quality": "off",
        "cube": {"steps": "1h"},
        "forecast": forecast | {"split": [TRAINING, VALIDATION, TEST]},
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))
    study = Study.open(folder, None, ())
    _, panel = study_panel(study, wqgeo.build(folder), forecaster := study_model(study))
    fitting, _ = timed(forecaster.fit, panel.as_of(TRAINING + VALIDATION), TRAINING)
    issues = TRAINING + VALIDATION + np.arange(ISSUES)
    forecasting, forecast = timed(forecaster.predict, panel, issues)
    errors = forecast.value_mean.to_numpy() - panel.future(issues, LENGTH)[..., 0]
    windows = sum(epoch["windows"] for epoch in forecaster.details["losses"])
    return {
        "windows/s": windows * SERIES / fitting,
        "forecasts, s": forecasting,
        "whole backtest, s": timed(wqgeo.backtest, folder, models=name)[0],
        "MSE": np.square(errors).mean(),
        "weights": forecaster.size,
    }


def theirs(name: str, table: pd.DataFrame, folder: Path) -> dict[str, float]:
    settings = {"h": LENGTH, "input_size": LENGTH, "loss": MSE(), "max_steps": STEPS, "learning_rate": RATES[name]}
    settings |= {"batch_size": SERIES, "val_check_steps": STEPS // 3, "enable_progress_bar": False, "logger": False}
    settings |= {"enable_model_summary": False, "enable_checkpointing": False}
    if name == "dlinear":
        model = DLinear(windows_batch_size=BATCH * SERIES, **settings)
    else:
        model = iTransformer(n_series=SERIES, hidden_size=256, d_ff=256, windows_batch_size=BATCH, **settings)
    long = table.rename_axis("ds").melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()
    past, peer = long[long.ds < table.index[-TEST]], NeuralForecast([model], freq="h")
    fitting, _ = timed(peer.fit, past, val_size=VALIDATION)
    forecasting, forecast = timed(peer.cross_validation, long, n_windows=ISSUES, use_fitted=True)
    return {
        "windows/s": STEPS * BATCH * SERIES / fitting,
        "forecasts, s": forecasting,
        "whole backtest, s": fitting + forecasting,
        "MSE": np.square(forecast[type(model).__name__] - forecast.y).mean(),
        "weights": sum(parameter.numel() for parameter in model.parameters()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    table = pd.read_csv(parser.parse_args().file, index_col="date", parse_dates=True)[: TRAINING + VALIDATION + TEST]
    table = (table - table[:TRAINING].mean()) / table[:TRAINING].std()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    rows = []
    for name in RATES:
        for repeat in range(4):
            for tool, run in {"wqgeo": ours, "neuralforecast": theirs}.items():
                with tempfile.TemporaryDirectory() as folder:
                    rows += [{"model": name, "tool": tool} | run(name, table, Path(folder))][: bool(repeat)]
    print(pd.DataFrame(rows).groupby(["model", "tool"], as_index=False).median().to_markdown(index=False))


if __name__ == "__main__":
    main()
