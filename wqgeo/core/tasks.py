"""Running independent tasks on Dask: on this machine, or on the cluster of the current client."""

import operator
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 15
MAX_WORKERS = 4  # each holds a block in memory
WORTH_PROCESSES_SECONDS = 4  # starting them takes about one


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    """Send tasks to a dask.distributed scheduler, if one is named. Its workers must see the same files."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise WqgeoError('--scheduler needs the `cluster` extra: pip install ".[cluster]" in a clone.') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise WqgeoError(
            f"--scheduler: cannot reach {address} ({error}). Check the address and that it runs."
        ) from None
    with client:
        yield


def current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


@dataclass(frozen=True)
class _Failure:
    error: Exception


def _outcome(task: Callable[[], Result]) -> Result | _Failure:
    try:
        return task()
    except Exception as error:
        return _Failure(error)


def _end_with(parent: int) -> None:
    """A worker must not outlive a killed build, or it would write into the next one's folder."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _processes(count: int, environment: Mapping[str, str] | None = None) -> Any:
    from loky import ProcessPoolExecutor  # unlike multiprocessing, it does not run the user's script again

    return ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),), env=environment)


def _on_this_machine(
    tasks: Sequence[Callable[[], Any]], advance: Callable[[], None], serial_seconds: float
) -> list[Any]:
    from dask import threaded
    from dask.system import CPU_COUNT

    workers = min(CPU_COUNT, MAX_WORKERS, len(tasks))
    processes = _processes(workers) if workers > 1 and serial_seconds > WORTH_PROCESSES_SECONDS else None

    failed = threading.Event()

    def run(index: int) -> Any:
        if failed.is_set():
            return None
        outcome = processes.submit(_outcome, tasks[index]).result() if processes else _outcome(tasks[index])
        if isinstance(outcome, _Failure):
            failed.set()
        advance()
        return outcome

    graph = {("task", index): (partial(run, index),) for index in range(len(tasks))}
    try:
        return list(threaded.get(graph, list(graph), num_workers=workers))
    finally:
        failed.set()
        if processes:
            processes.shutdown(kill_workers=True)


def _on_cluster(client: Any, tasks: Sequence[Callable[[], Any]], advance: Callable[[], None]) -> list[Any]:
    import distributed

    futures = client.map(_outcome, tasks, pure=False)
    for _ in distributed.as_completed(futures):
        advance()
    return client.gather(futures)


def run_tasks(tasks: Sequence[Callable[[], Result]], description: str, serial_seconds: float = 0) -> list[Result]:
    """Run each task once, and return the results in order. A failure is raised only when nothing is still writing.

    `serial_seconds` estimates the work that threads cannot share, such as opening NetCDF files.
    """
    if not tasks:
        return []
    client = current_client()
    with progress(description, len(tasks)) as advance:
        outcomes = _on_cluster(client, tasks, advance) if client else _on_this_machine(tasks, advance, serial_seconds)
    for outcome in outcomes:
        if isinstance(outcome, _Failure):
            raise outcome.error
    return outcomes


def _in_processes(
    tasks: Sequence[Callable[[], Result]], environments: Sequence[Mapping[str, str]]
) -> Iterator[tuple[int, Result | WqgeoError]]:
    pools = [_processes(1, environment) for environment in environments]
    idle: SimpleQueue[int] = SimpleQueue()
    for number in range(len(pools)):
        idle.put(number)
    closing = threading.Event()

    def run(index: int) -> tuple[int, Result | WqgeoError]:
        number = idle.get()
        try:
            return index, pools[number].submit(tasks[index]).result()
        except BrokenExecutor:
            if not closing.is_set():
                pools[number] = _processes(1, environments[number])
            return index, WqgeoError("its process was killed, most likely for want of memory. Use fewer --workers.")
        finally:
            idle.put(number)

    threads = ThreadPoolExecutor(len(pools))
    try:
        yield from (done.result() for done in as_completed([threads.submit(run, n) for n in range(len(tasks))]))
    finally:
        closing.set()
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def as_finished(
    tasks: Sequence[Callable[[], Result]], environments: Sequence[Mapping[str, str]]
) -> Iterator[tuple[int, Result | WqgeoError]]:
    """Each long task's position and result, or why its worker died.

    They run on the current client's cluster; or else in a process for each set of environment variables; or,
    given none, here.
    """
    if client := current_client():
        import distributed

        futures = {future: index for index, future in enumerate(client.map(operator.call, tasks, pure=False))}
        for future in distributed.as_completed(futures):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], WqgeoError("its workers died, most likely for want of memory.")
    elif environments:
        yield from _in_processes(tasks, environments[: len(tasks)]) if tasks else ()
    else:
        yield from ((index, task()) for index, task in enumerate(tasks))
