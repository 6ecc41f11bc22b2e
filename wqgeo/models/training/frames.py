"""Supplying a network with image features: each distinct frame is encoded once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor

from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.progress import progress
from wqgeo.core.publishing import publishing_file
from wqgeo.networks.image_encoder import FrameEncoder
from wqgeo.windows.panel import Imagery, Panel

ROWS_PER_BLOCK = 256
FRAMES_PER_PASS = 32
ISSUES_PER_PASS = 4096


def trained_cells(imagery: Imagery, y: Sequence[float], x: Sequence[float]) -> tuple[slice, slice] | None:
    """Where a cube's frames hold the cells that a model was trained on. New stations may have widened them."""
    found = []
    for have, want in ((imagery.y, y), (imagery.x, x)):
        first = int(np.abs(have - want[0]).argmin())
        part = have[first : first + len(want)]
        if len(part) < len(want) or not np.allclose(part, want, rtol=1e-7, atol=1e-4):
            return None
        found.append(slice(first, first + len(want)))
    return found[0], found[1]


def shuffled_rows(rows: np.ndarray, seed: int) -> np.ndarray:
    """For each row a random one, no later than itself, so that the control experiment cannot look ahead."""
    draws = np.random.default_rng(seed).random(rows.max(initial=0) + 1)
    return (draws[rows] * (rows + 1)).astype(int)


@dataclass
class FrameSource:
    """How a model's frames are found and encoded."""

    encoder: FrameEncoder
    cells: dict[str, list[float]]  # the `y` and `x` that it was trained on
    cache: Path | None = None
    shuffle_seed: int | None = None

    @property
    def learning(self) -> bool:
        return any(parameter.requires_grad for parameter in self.encoder.parameters())

    @cached_property
    def _identity(self) -> str:
        encoder = self.encoder
        weights = (tensor.cpu().numpy() for tensor in encoder.state_dict().values())
        return fingerprint(*weights, encoder.size, encoder.white, encoder.mean.device.type)

    def rows(self, rows: np.ndarray) -> np.ndarray:
        """The rows whose frames are shown at these."""
        return rows if self.shuffle_seed is None else np.where(rows >= 0, shuffled_rows(rows, self.shuffle_seed), -1)

    def features(self, frames: np.ndarray, *, keep: bool) -> np.ndarray:
        """Encode frames, through the disk cache for whole blocks, which later runs will meet again."""
        file = self.cache / f"{fingerprint(self._identity, frames)}.safetensors" if self.cache and keep else None
        if file and file.exists():
            return load_file(file)["features"]
        # Equal passes make a frame's features the same whatever it is encoded with.
        padded = torch.from_numpy(np.pad(frames, ((0, -len(frames) % FRAMES_PER_PASS), (0, 0), (0, 0))))
        with torch.no_grad():
            parts = [self.encoder(part) for part in padded.to(self.encoder.mean.device).split(FRAMES_PER_PASS)]
        features = torch.cat(parts)[: len(frames)].cpu().numpy()
        if file:
            with publishing_file(file) as staging:
                save_file({"features": features}, staging)
        return features


class FrameSupply:
    """The frames that some issue rows may see: as features, or as pixels if the encoder is learning."""

    def __init__(self, source: FrameSource, panel: Panel, issues: np.ndarray, lookback: int) -> None:
        self.source = source
        parts = np.split(issues, range(ISSUES_PER_PASS, len(issues), ISSUES_PER_PASS))
        seen = np.unique(np.concatenate([np.unique(panel.frame_rows(part, lookback)) for part in parts]))
        rows = np.unique(source.rows(seen[seen >= 0]))
        self._slots = np.full(rows.max(initial=0) + 2, -1)  # the extra slot answers row -1
        stored = self._read(panel.imagery, rows) if panel.imagery and len(rows) else []
        self.stored = torch.from_numpy(np.concatenate(stored)) if stored else None

    def _read(self, imagery: Imagery, rows: np.ndarray) -> list[np.ndarray]:
        if not (cells := trained_cells(imagery, **self.source.cells)):
            raise WqgeoError("the rain grid no longer has the cells that the model knows. Train it again.")
        stored, count, learning = [], 0, self.source.learning
        blocks = np.split(rows, np.flatnonzero(np.diff(rows // ROWS_PER_BLOCK)) + 1)
        with progress("Encoding rain frames", len(blocks)) as advance:
            for block in blocks:
                frames = imagery.read(block)[:, cells[0], cells[1]].astype(np.float32)
                present = ~np.isnan(frames).all(axis=(1, 2))
                # Dry frames are all alike, and often the majority.
                seen: dict[bytes, int] = {}
                slots = np.array([seen.setdefault(frame.tobytes(), len(seen)) for frame in frames[present]], int)
                if seen:
                    distinct = frames[present][np.unique(slots, return_index=True)[1]]
                    self._slots[block[present]] = count + slots
                    count += len(seen)
                    keep = len(block) == ROWS_PER_BLOCK
                    stored.append(distinct if learning else self.source.features(distinct, keep=keep))
                advance()
        return stored

    def slots(self, rows: np.ndarray) -> np.ndarray:
        """Where each row's frame is in `stored`, or -1."""
        return self._slots[self.source.rows(rows)]


def look_up(slots: Tensor, stored: Tensor) -> tuple[Tensor, Tensor | None]:
    """A batch's own frames, and each slot's position among them, or -1."""
    present = slots >= 0
    if not slots.is_cpu:  # one for every slot: a GPU's sizes must not depend on its values
        positions = torch.arange(slots.numel(), device=slots.device).view(slots.shape)
        return positions.where(present, -1), stored.index_select(0, slots.clamp_min(0).flatten())
    if not len(distinct := slots[present].unique()):
        return slots, None
    return torch.searchsorted(distinct, slots).where(present, -1), stored.index_select(0, distinct)
