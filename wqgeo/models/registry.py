"""The models, by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wqgeo.core.errors import WqgeoError
from wqgeo.core.registry import Registry
from wqgeo.models.base import Forecaster, Task

BASELINES = ("seasonal_naive", "persistence", "climatology", "mean")

# Each is a Forecaster or a Network.
ADDRESSES = {
    "auto": "models.auto.forecaster:Auto",
    "auto_large": "models.auto.forecaster:AutoLarge",
    "auto_upper_bound": "models.auto.forecaster:AutoUpperBound",
    "chronos2": "models.chronos:Chronos2",
    "persistence": "models.baselines:Persistence",
    "seasonal_naive": "models.baselines:SeasonalNaive",
    "seasonal_mean": "models.baselines:SeasonalMean",
    "climatology": "models.baselines:Climatology",
    "mean": "models.baselines:Mean",
    "xfmnet": "networks.xfmnet.network:XFMNet",
    "harmonicformer": "networks.harmonicformer:HarmonicFormer",
    "ft_crossformer": "networks.ft_crossformer:FTCrossformer",
    "ta_bi_gru": "networks.recurrent:TABiGRU",
    "dsc_sdp_tf": "networks.dsc_sdp_tf:DscSdpTf",
    "phaseformer": "networks.harmonicformer:PhaseFormer",
    "cnn_lstm": "networks.recurrent:CNNLSTM",
    "deeptcn_lstm": "networks.recurrent:DeepTCNLSTM",
    "dlinear": "networks.comparison.dlinear:DLinear",
    "itransformer": "networks.comparison.itransformer:ITransformer",
    "freqcycle": "networks.comparison.freqcycle:FreqCycle",
    "timekan": "networks.comparison.timekan:TimeKAN",
    "filterts": "networks.comparison.filterts:FilterTS",
    "msgnet": "networks.comparison.msgnet:MSGNet",
    "graph_wavenet": "networks.comparison.graphs:GraphWaveNet",
    "stgcn": "networks.comparison.graphs:STGCN",
    "astgcn": "networks.comparison.graphs:ASTGCN",
    **{
        name.lower(): f"networks.comparison.borrowed:{name}"
        for name in ("TimesNet", "Autoformer", "FEDformer", "Informer", "TimeMixer", "NHITS", "PatchTST")
    },
}

# Models that are another one with some options set.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "crossformer": ("ft_crossformer", {"ablation": "no_fdw_no_dtim"}),
    "gru": ("ta_bi_gru", {"ablation": "one_way_no_attention"}),
    "bi_gru": ("ta_bi_gru", {"ablation": "no_attention"}),
    "ta_gru": ("ta_bi_gru", {"ablation": "one_way"}),
    "transformer": ("dsc_sdp_tf", {"ablation": "no_dsc_no_sdp"}),
    "dsc_tf": ("dsc_sdp_tf", {"ablation": "no_sdp"}),
    "sdp_tf": ("dsc_sdp_tf", {"ablation": "no_dsc"}),
    **{f"xfmnet_{fusion}": ("xfmnet", {"fusion": fusion}) for fusion in ("cda", "mbt", "lmf", "tfn")},
}

MODELS: Registry[Any] = Registry(
    "model",
    {name: f"wqgeo.{ADDRESSES[VARIANTS[name][0] if name in VARIANTS else name]}" for name in ADDRESSES | VARIANTS},
)


def is_network(name: str) -> bool:
    return not issubclass(MODELS.load(name), Forecaster)


def create_model(
    name: str,
    task: Task,
    options: Mapping[str, Any] | None = None,
    *,
    folder: Path | None = None,
    cache: Path | None = None,
    place: str = "forecast.model",
) -> Forecaster:
    """An unfitted model. Paths among its options are relative to `folder`; it may keep files in `cache`."""
    kind, given = MODELS.load(name), dict(options or {})
    parent, fixed = VARIANTS.get(name, (name, {}))
    for key in fixed.keys() & given.keys():
        raise WqgeoError(f"{place}: {name} is {parent} with its `{key}` fixed. Use {parent} to choose another.")
    parsed = kind.Options.parse(given | fixed, folder=folder, place=place)
    if not is_network(name):
        return kind(name, task, parsed, cache)
    from wqgeo.models.neural import NeuralForecaster

    return NeuralForecaster(kind, name, task, parsed, cache)
