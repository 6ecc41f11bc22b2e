"""XFMNet: the fusion stage, its recursion (equation 10) and the per-scale heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wqgeo.networks.base import Network, Shape
from wqgeo.networks.layers import MovingAverage, OrderedQuantiles, feed_forward, require_halving, window_statistics
from wqgeo.networks.xfmnet.decomposition import LocTrend
from wqgeo.networks.xfmnet.embedding import FrameTokens, MultiscaleEmbedding, Streams
from wqgeo.networks.xfmnet.enhancement import Enhancement
from wqgeo.networks.xfmnet.fusion import MlpFusion, SumFusion, XGateFusion
from wqgeo.networks.xfmnet.options import XFMNetOptions
from wqgeo.networks.xfmnet.other_fusions import BottleneckFusion, CrossDiffusionFusion, LowRankFusion, TensorFusion
from wqgeo.windows.batches import Batch

STREAMS = len(Streams._fields)
AVERAGED_STEPS = 25
SMALLEST_SPREAD = 0.05  # of the training spread; a window that is flat or empty has none of its own


def _decomposer(length: int, options: XFMNetOptions) -> nn.Module:
    if options.decomposition == "moving_average":
        return MovingAverage(length, AVERAGED_STEPS)
    return LocTrend(length, options.trend_window, options.width, options.bases)


def _fusion(options: XFMNetOptions) -> nn.Module:
    if options.fusion == "xgate":
        return XGateFusion(options.width, options.cross_heads, options.heads)
    if options.fusion == "mbt":
        return BottleneckFusion(options.width, options.heads, options.hidden)
    if options.fusion == "sum":
        return SumFusion()
    kinds = {"mlp": MlpFusion, "cda": CrossDiffusionFusion, "lmf": LowRankFusion, "tfn": TensorFusion}
    return kinds[options.fusion](options.width)


class FusionStage(nn.Module):
    """The paper's G: decompose each stream, mix across scales, fuse the streams, and recombine the parts."""

    def __init__(self, lengths: Sequence[int], options: XFMNetOptions) -> None:
        super().__init__()
        self.decomposers = nn.ModuleList(_decomposer(length, options) for length in lengths for _ in range(STREAMS))
        self.enhancements = nn.ModuleList(Enhancement(lengths, options.width) for _ in range(STREAMS))
        self.seasonal_fusions = nn.ModuleList(_fusion(options) for _ in lengths)
        self.trend_fusions = nn.ModuleList(_fusion(options) for _ in lengths)
        self.seasonal_share = nn.Parameter(torch.full((len(lengths),), 0.5))
        self.feed_forward = feed_forward(options.width, options.hidden)

    def forward(self, scales: Sequence[Streams]) -> list[Tensor]:
        seasons, trends = [], []  # by stream, then scale
        for stream, enhancement in enumerate(self.enhancements):
            wholes = [scale[stream] for scale in scales]
            parts = [self.decomposers[level * STREAMS + stream](whole) for level, whole in enumerate(wholes)]
            season, trend = enhancement([whole - part for whole, part in zip(wholes, parts, strict=True)], parts)
            seasons.append(season)
            trends.append(trend)
        fused = []
        for level in range(len(scales)):
            season, trend = (
                fusions[level](temporal[level], image[level]) + joint[level]
                for fusions, (temporal, image, joint) in (
                    (self.seasonal_fusions, seasons),
                    (self.trend_fusions, trends),
                )
            )
            fused.append(self.feed_forward(torch.lerp(trend, season, self.seasonal_share[level])))
        return fused


class XFMNet(Network):
    """Stations are independent series that share the weights and the rain frames."""

    Options = XFMNetOptions

    def __init__(self, shape: Shape, options: XFMNetOptions) -> None:
        super().__init__(shape, options)
        require_halving(shape.lookback, options.levels, "xfmnet")
        self.normalize, self.rounds = options.normalize, options.rounds
        width, lengths = options.width, [shape.lookback // 2**level for level in range(options.levels + 1)]
        channels = 2 * shape.variables + (shape.targets if self.normalize != "none" else 0)
        self.tokens = FrameTokens(shape.image_features, width, options.frame_dropout)
        self.embedding = MultiscaleEmbedding(channels, width, shape.lookback, options.levels, options.dropout)
        self.stage = FusionStage(lengths, options)
        self.feedback = nn.ModuleList(
            feed_forward(width, 2 * width, nn.ReLU) for _ in range(STREAMS * (self.rounds > 1))
        )
        self.regressions = nn.ModuleList(nn.Linear(length, shape.horizon) for length in lengths)
        self.projections = nn.ModuleList(nn.Linear(width, shape.targets * shape.outputs) for _ in lengths)
        self.quantiles = OrderedQuantiles()

    def embed(self, batch: Batch[Tensor]) -> tuple[list[Streams], Tensor, Tensor]:
        """The streams at each scale, and the level and spread that were taken out of each target's window."""
        values, observed = (part.transpose(1, 2).flatten(0, 1) for part in (batch.values, batch.observed))
        targets, others = values.tensor_split([self.shape.targets], -1)
        level, spread = window_statistics(targets)
        spread = spread.clamp_min(SMALLEST_SPREAD) if self.normalize == "revin" else torch.ones_like(spread)
        if self.normalize == "none":
            level, channels = torch.zeros_like(level), [values, 1 - observed]
        else:
            channels = [(targets - level) / spread, others, 1 - observed, level.expand_as(targets)]
        tokens = self.tokens(batch.frames, batch.images)
        return self.embedding(torch.cat(channels, -1), tokens, batch.calendar), level, spread

    def prepare(self, batch: Batch[Tensor]) -> None:
        if batch.images is not None and len(batch.images):
            self.tokens.fit(batch.images)
        streams = (stream for scale in self.embed(batch)[0] for stream in scale)
        for decomposer, stream in zip(self.stage.decomposers, streams, strict=True):
            if isinstance(decomposer, LocTrend):
                decomposer.fit(stream)

    def fuse(self, scales: Sequence[Streams]) -> list[Tensor]:
        """Each round starts again from the original streams, plus what the last round found."""
        fused = self.stage(scales)
        for _ in range(self.rounds - 1):
            fused = self.stage(
                [
                    Streams(
                        *(stream + feedback(previous) for stream, feedback in zip(scale, self.feedback, strict=True))
                    )
                    for scale, previous in zip(scales, fused, strict=True)
                ]
            )
        return fused

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        scales, level, spread = self.embed(batch)
        by_scale = [
            projection(regression(fused.transpose(1, 2)).transpose(1, 2))
            for fused, regression, projection in zip(self.fuse(scales), self.regressions, self.projections, strict=True)
        ]
        forecast = torch.stack(by_scale).mean(0).unflatten(-1, (self.shape.targets, -1))
        forecast = self.quantiles(forecast) * spread[..., None] + level[..., None]
        return forecast.unflatten(0, (len(batch.values), -1)).transpose(1, 2)
