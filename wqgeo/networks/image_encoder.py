"""A timm EfficientNet over single rain frames."""

import logging
from math import sqrt
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import AfterValidator, Field, ValidationInfo, field_serializer
from torch import Tensor, nn
from torch.nn import functional

from wqgeo.config.fields import Section, resolve_file
from wqgeo.core.errors import WqgeoError, reading
from wqgeo.core.hub import fetch_weights
from wqgeo.core.steps import HOUR

WHITE_MM_IN_AN_HOUR = 25.0  # heavy rain; the depth that is drawn white grows with the root of the step
NO_DATA_SHADE = -0.25  # darker than dry
SMALLEST_SIDE = 64
FEATURE_GRID = 4
WEIGHTS_FILE = "model.safetensors"


def _weights_source(text: str, info: ValidationInfo) -> str:
    return text if text in ("pretrained", "random") else str(resolve_file(text, info))


class ImageOptions(Section):
    imagery: Literal["frames", "none", "shuffled"] = "frames"
    encoder: str = Field("efficientnet_b0.ra_in1k", pattern=r"^[\w.]+$")
    weights: Annotated[str, AfterValidator(_weights_source)] = "pretrained"
    train_encoder: bool = False
    image_size: int = Field(128, ge=SMALLEST_SIDE)  # frames with a longer side are shrunk to it

    @field_serializer("weights")
    def _file_name(self, weights: str) -> str:
        """A saved model holds its encoder, so it stays valid when the folder of the weights moves."""
        return Path(weights).name


def _known_to_timm(name: str) -> Any:
    import timm

    if not timm.is_model(name):
        raise WqgeoError(f"encoder: timm has no model '{name}'. Use a name such as efficientnet_b0.ra_in1k.")
    return timm


def pretrained_file(name: str) -> Path:
    try:
        repository = _known_to_timm(name).get_pretrained_cfg(name).hf_hub_id
    except (AttributeError, RuntimeError):
        repository = None
    if not repository:
        raise WqgeoError(f"encoder: timm has no pretrained weights for '{name}'. Set `weights` to a file.")
    return fetch_weights(repository, WEIGHTS_FILE) / WEIGHTS_FILE


def _create_backbone(name: str, weights: str) -> Any:
    timm = _known_to_timm(name)
    # timm reports the classifier's weights as unexpected whenever it builds a feature extractor.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    settings: dict[str, Any] = {"features_only": True, "out_indices": (-1,)}
    if weights == "random":
        return timm.create_model(name, pretrained=False, **settings)
    if weights == "pretrained":
        source = {"file": str(pretrained_file(name))}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, **settings)

    from safetensors import SafetensorError
    from safetensors.torch import load_file

    backbone = timm.create_model(name, pretrained=False, **settings)
    with reading(weights, f"safetensors weights of {name}"):
        try:
            stored = load_file(Path(weights))
        except SafetensorError as error:
            raise ValueError(error) from error
        if missing := backbone.load_state_dict(stored, strict=False).missing_keys:
            raise ValueError(f"{len(missing)} tensors are missing")
    return backbone


class FrameEncoder(nn.Module):
    """Turns ``(frame, y, x)`` rain in mm into flat feature vectors. BatchNorm statistics never move."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, options: ImageOptions, frame_shape: tuple[int, int], step: int, *, restoring: bool = False
    ) -> None:
        super().__init__()
        self.backbone = _create_backbone(options.encoder, "random" if restoring else options.weights)
        self.backbone.requires_grad_(options.train_encoder).to(memory_format=torch.channels_last).eval()
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, torch.tensor(self.backbone.pretrained_cfg[key]).view(1, -1, 1, 1))
        self.white = WHITE_MM_IN_AN_HOUR * sqrt(step / HOUR)
        zoom = min(max(max(frame_shape), SMALLEST_SIDE), options.image_size) / max(frame_shape)
        self.size = [max(1, round(side * zoom)) for side in frame_shape]
        with torch.no_grad():
            self.width = self(torch.zeros(1, *frame_shape)).shape[1]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self

    def forward(self, frames: Tensor) -> Tensor:
        shade = (frames.log1p() / torch.tensor(self.white).log1p()).nan_to_num(NO_DATA_SHADE)[:, None]
        if list(shade.shape[2:]) != self.size:
            shade = functional.interpolate(shade, self.size, mode="bilinear", antialias=True)
        maps = self.backbone(((shade - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last))[0]
        rows, columns = (min(side, FEATURE_GRID) for side in maps.shape[2:])
        return functional.adaptive_avg_pool2d(maps, (rows, columns)).flatten(1)
