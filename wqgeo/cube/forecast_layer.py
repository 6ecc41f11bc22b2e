"""Weather forecasts, stored by issue time and lead. Lead 1 is the first whole step at or after the issue time."""

from functools import partial
from itertools import groupby

import numpy as np

from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.steps import TimeAxis, to_datetimes
from wqgeo.core.tasks import batches
from wqgeo.cube.grid_layer import PlacedGrid
from wqgeo.cube.layers import VALUES_PER_BLOCK, Axes, Block, BlockValues, Group, Layer
from wqgeo.sources.grids.frames import Frames, stretches

MAX_ISSUES_PER_BLOCK = 64


def _compute(grid: PlacedGrid, frames: Frames, axes: Axes, leads: dict[str, int]) -> BlockValues:
    """The runs are read together, because an archive may hold many in one compressed chunk."""
    pieces = ((batch[part], values[part]) for batch, values in grid.read(frames) for part in stretches(batch.issued))
    results = []
    for issued, run in groupby(pieces, lambda piece: int(piece[0].issued[0])):
        ahead = {step: TimeAxis(axis.clock, axis.clock.ceil(issued), leads[step]) for step, axis in axes.items()}
        results.append({step: arrays for step, (arrays, _) in grid.steps(run, ahead).items()})
    delay = {f"{grid.quantity.name}_delay": np.full(len(results), grid.section.latency)}
    return {
        step: {name: np.stack([run[step][name] for run in results]) for name in results[0][step]} | delay
        for step in axes
    }


def forecast_layer(grid: PlacedGrid, frames: Frames, axes: Axes, suffix: str) -> Layer:
    """`suffix` tells its issue times and leads from those of another forecast grid."""
    runs = stretches(frames.issued)
    issued = np.unique(frames.issued)
    leads = {
        step: max(1, int(((frames.ends - axis.clock.ceil(frames.issued)) // axis.step).max()))
        for step, axis in axes.items()
    }
    longest = max(leads.values())
    grid.refuse_size(len(runs) * longest)
    size = min(max(1, VALUES_PER_BLOCK // (longest * grid.read_cells)), MAX_ISSUES_PER_BLOCK)

    issue, lead = f"issue_time{suffix}", f"lead{suffix}"
    groups = {}
    for step, axis in axes.items():
        valid = axis.clock.ceil(issued)[:, None] + np.arange(leads[step]) * axis.step
        coordinates = grid.coordinates | {
            issue: (issue, to_datetimes(issued), {"standard_name": "forecast_reference_time"}),
            lead: (lead, np.arange(1, leads[step] + 1), {"long_name": "steps ahead, from 1"}),
            f"valid_time{suffix}": ((issue, lead), to_datetimes(valid), {"long_name": "start of step, UTC"}),
        }
        arrays = grid.arrays({lead: leads[step]})
        arrays[1].attributes["long_name"] = "seconds after the issue time at which the forecast is available"
        groups[step] = Group(issue, len(runs), size, arrays, coordinates)
    settings = fingerprint(grid.settings, [axis.clock for axis in axes.values()])
    blocks = []
    for batch in batches(runs, size):
        part = frames[batch[0].start : batch[-1].stop]
        compute, values = partial(_compute, grid, part, axes, leads), len(batch) * longest * grid.stored_cells
        blocks.append(Block(fingerprint(settings, part.identity), compute, grid.seconds(part), values))
    return Layer(grid.quantity.name, groups, blocks)
