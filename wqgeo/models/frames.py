"""Supplying a network with image features: each distinct frame is encoded once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor

from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.progress import progress
from wqgeo.core.publishing import publishing_file
from wqgeo.networks.image_encoder import FrameEncoder
from wqgeo.windows.panel import Imagery

ROWS_PER_BLOCK = 256
FRAMES_PER_PASS = 32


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


class FrameSupply:
    """The frames of some rows: as features if the encoder is frozen, and as pixels if it is learning."""

    def __init__(
        self,
        imagery: Imagery,
        cells: tuple[slice, slice],
        rows: np.ndarray,
        encoder: FrameEncoder,
        cache: Path | None,
    ) -> None:
        self.encoder, self.cache = encoder, cache
        self.learning = any(parameter.requires_grad for parameter in encoder.parameters())
        self.device = encoder.mean.device
        self._identity = ""
        self.slots = np.full(rows.max(initial=0) + 2, -1)  # the extra slot answers row -1
        stored, count = [], 0
        blocks = np.split(rows, np.flatnonzero(np.diff(rows // ROWS_PER_BLOCK)) + 1) if len(rows) else []
        with progress("Encoding rain frames", len(blocks)) as advance:
            for block in blocks:
                frames = imagery.read(block)[:, cells[0], cells[1]].astype(np.float32)
                present = ~np.isnan(frames).all(axis=(1, 2))
                # Dry frames are all alike, and often the majority.
                seen: dict[bytes, int] = {}
                slots = np.array([seen.setdefault(frame.tobytes(), len(seen)) for frame in frames[present]], int)
                if seen:
                    distinct = frames[present][np.unique(slots, return_index=True)[1]]
                    self.slots[block[present]] = count + slots
                    count += len(seen)
                    keep = len(block) == ROWS_PER_BLOCK
                    stored.append(torch.from_numpy(distinct if self.learning else self._features(distinct, keep)))
                advance()
        self.stored = torch.cat(stored).to(self.device) if stored else None

    def _features(self, frames: np.ndarray, keep: bool) -> np.ndarray:
        """Encode frames, through the disk cache for whole blocks, which later runs will meet again."""
        file = None
        if self.cache and keep:
            weights = (tensor.cpu().numpy() for tensor in self.encoder.state_dict().values())
            self._identity = self._identity or fingerprint(
                *weights, self.encoder.size, self.encoder.white, self.device.type
            )
            file = self.cache / f"{fingerprint(self._identity, frames)}.safetensors"
            if file.exists():
                return load_file(file)["features"]
        # Equal passes make a frame's features the same whatever it is encoded with.
        padded = np.pad(frames, ((0, -len(frames) % FRAMES_PER_PASS), (0, 0), (0, 0)))
        with torch.no_grad():
            parts = [
                self.encoder(part.to(self.device)).cpu() for part in torch.from_numpy(padded).split(FRAMES_PER_PASS)
            ]
        features = torch.cat(parts)[: len(frames)].numpy()
        if file:
            with publishing_file(file) as staging:
                save_file({"features": features}, staging)
        return features

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, Tensor | None]:
        """The features of the distinct frames among `rows`, and each row's position in them, or -1."""
        slots = self.slots[rows]
        distinct = np.unique(slots[slots >= 0])
        if self.stored is None or not len(distinct):
            return slots, None
        chosen = self.stored.index_select(0, torch.from_numpy(distinct).to(self.device))
        if self.learning:
            chosen = torch.cat([self.encoder(part) for part in chosen.split(ROWS_PER_BLOCK)])
        return np.where(slots >= 0, np.searchsorted(distinct, slots), -1), chosen
