"""Networks from neuralforecast. Only the modules are borrowed: windows, training and scores are wqgeo's own."""

from inspect import signature
from typing import Any, ClassVar

import torch
import yaml
from pydantic import Field, field_validator
from torch import Tensor, nn

from wqgeo.core.errors import WqgeoError, suggestion
from wqgeo.core.seeds import global_seeds_kept
from wqgeo.networks.base import Shape
from wqgeo.networks.options import Settings
from wqgeo.networks.point import IndependentOptions, PointNetwork, Windows


class BorrowedOptions(IndependentOptions):
    arguments: Settings = Field(default_factory=dict)  # of neuralforecast's constructor

    @field_validator("arguments")
    @classmethod
    def _typed(cls, arguments: Settings) -> Settings:
        """The pipeline file's values arrive as text, and there is no schema to say what these are."""

        def typed(value: Any) -> Any:
            if isinstance(value, list):
                return [typed(item) for item in value]
            return yaml.safe_load(value) if isinstance(value, str) and value.replace(".", "").isalnum() else value

        return {key: typed(value) for key, value in arguments.items()}


class Borrowed(PointNetwork):
    """A subclass has the name of neuralforecast's class."""

    Options = BorrowedOptions
    SIZES: ClassVar[Settings] = {}  # smaller than neuralforecast's, for a CPU

    def __init__(self, shape: Shape, options: BorrowedOptions) -> None:
        super().__init__(shape, options)
        name = type(self).__name__
        try:
            from neuralforecast import models
        except ImportError as error:
            raise WqgeoError(
                f"{name.lower()} needs neuralforecast. Install the extra: pip install '.[neuralforecast]'."
            ) from error
        kind = getattr(models, name)
        fixed = {"h": shape.horizon, "input_size": shape.lookback, "random_seed": torch.initial_seed() % 2**32}
        fixed |= {"n_series": 1} if kind.MULTIVARIATE else {}
        # Those from `loss` on configure neuralforecast's own trainer, which is not used.
        known = list(signature(kind).parameters)
        known = [key for key in known[: known.index("loss")] if key not in fixed and "exog" not in key]
        for key in options.arguments.keys() - set(known):
            raise WqgeoError(f"forecast.model.arguments: unknown key '{key}'. {suggestion(key, known)}")
        try:
            with global_seeds_kept():
                self.module: nn.Module = kind(**self.SIZES | options.arguments | fixed)
        except Exception as error:  # it raises the bare class
            raise WqgeoError(f"forecast.model.arguments: {name} refuses them, or the look-back ({error}).") from error

    def _run(self, values: Tensor) -> Tensor:
        absent = dict.fromkeys(("futr_exog", "hist_exog", "stat_exog"))
        return self.module({"insample_y": values, "insample_mask": torch.ones_like(values), **absent})

    def forecast(self, windows: Windows) -> Tensor:
        return self._run(windows.values)


class TimesNet(Borrowed):
    SIZES: ClassVar[Settings] = {"hidden_size": 16, "conv_hidden_size": 16, "num_kernels": 3, "top_k": 3}

    def forecast(self, windows: Windows) -> Tensor:
        if self.training:
            return self._run(windows.values)
        # It takes its periods from the whole batch, which would let one issue time see a later one.
        return torch.cat([self._run(part) for part in windows.values.split(self.shape.stations * self.shape.targets)])


class Informer(Borrowed):
    SIZES: ClassVar[Settings] = {"hidden_size": 32}

    def forecast(self, windows: Windows) -> Tensor:
        if self.training:
            return self._run(windows.values)
        with torch.random.fork_rng(devices=[]):  # it samples keys at random, even in a forecast
            torch.default_generator.manual_seed(0)
            return self._run(windows.values)


class Autoformer(Borrowed):
    SIZES: ClassVar[Settings] = {"hidden_size": 32}


class FEDformer(Borrowed):
    SIZES: ClassVar[Settings] = {"hidden_size": 32, "modes": 16}


class TimeMixer(Borrowed):
    SIZES: ClassVar[Settings] = {"d_model": 16, "e_layers": 2}


class NHITS(Borrowed):
    pass


class PatchTST(Borrowed):
    SIZES: ClassVar[Settings] = {"hidden_size": 32, "linear_hidden_size": 64, "n_heads": 4}
