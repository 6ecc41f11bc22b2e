"""Sharing this machine's GPUs and cores between worker processes."""

import os
import threading

from wqgeo.core.errors import WqgeoError

# Torch's random state belongs to the process, so a Dask worker with several threads must do one run at a time.
ONE_RUN = threading.Lock()


def _gpus() -> list[str]:
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = range(torch.cuda.device_count())
    return [visible.split(",")[number].strip() if visible else str(number) for number in numbers]


def worker_environments(workers: int | None, *, uses_gpus: bool) -> list[dict[str, str]]:
    """The environment variables of each worker; by default one for each GPU. None means to work in this process."""
    from dask.system import CPU_COUNT

    if workers is not None and workers < 1:
        raise WqgeoError("--workers must be at least 1.")
    gpus = _gpus() if uses_gpus else []
    if (count := workers or len(gpus)) <= 1:
        return []
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(max(1, CPU_COUNT // count)))
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} if gpus else {}) for n in range(count)]
