"""Running independent tasks on Dask."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import dask
from dask.callbacks import Callback

from wqgeo.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def run_tasks(tasks: Sequence[Callable[[], Result]], description: str) -> list[Result]:
    """Run each task once on Dask's current scheduler, and return the results in order."""
    delayed = [dask.delayed(task, pure=False, traverse=False)() for task in tasks]
    with progress(description, len(tasks)) as advance, Callback(posttask=lambda *_: advance()):
        return list(dask.compute(*delayed))
