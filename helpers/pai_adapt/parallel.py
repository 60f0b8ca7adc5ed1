"""Run independent tasks through joblib, here or on a Dask cluster, with a progress bar."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from threading import Thread
from typing import TypeVar

import psutil
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from pai_adapt.errors import InputError, require_extra

T = TypeVar("T")
_inside_task = ContextVar("inside_task", default=False)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def on_one_thread(function: Callable[..., T], *arguments: object) -> T:
    """Call with BLAS on one thread: faster at these sizes, and the same sums on every worker."""
    token = _inside_task.set(True)
    try:
        with _thread_pools().limit(limits=1):
            return function(*arguments)
    finally:
        _inside_task.reset(token)


@cache
def _end_with(owner: int) -> None:
    """A worker would wait on for minutes if the process that started it were killed."""
    for parent in psutil.Process().parents():
        if parent.pid == owner:
            Thread(target=_watch, args=[parent], daemon=True).start()


def _watch(parent: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _as_worker(owner: int, function: Callable[..., T], *arguments: object) -> T:
    _end_with(owner)
    return on_one_thread(function, *arguments)


def run_tasks(
    function: Callable[..., T], tasks: Iterable[tuple], total: int, n_jobs: int, unit: str
) -> Iterator[T]:
    """Yield `function(*task)` for each task, in order. The bar appears after two seconds."""
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of processes or -1 for all, not {n_jobs!r}.")
    if n_jobs == 1:
        results = (on_one_thread(function, *task) for task in tasks)
    else:
        calls = (delayed(_as_worker)(os.getpid(), function, *task) for task in tasks)
        results = Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    if not _inside_task.get():  # Only the outermost loop shows a bar.
        results = tqdm(results, total=total, unit=unit, delay=2, mininterval=1, leave=False)
    yield from results


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send the parallel work inside the block to a Dask scheduler, such as "tcp://host:8786".

    With no address the work stays on this machine.
    """
    if not scheduler:
        yield
        return
    require_extra("distributed", "dask")
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}. Check the address."
        ) from error
    with client, parallel_config(backend="dask"):
        yield
