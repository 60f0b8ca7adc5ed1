"""Time a piece of work in a fresh process, and record the peak memory of it and its workers."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from typing import Any

import psutil
from joblib.externals.loky import get_reusable_executor


class Seconds(float):
    """A time that the work took itself, to stand in for the clock's."""


def measure(prepare: Callable[..., Any], *arguments: Any) -> tuple[float, float]:
    """Seconds and peak megabytes. `prepare` returns the work, and a factor to scale its time by."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, prepare, arguments).result()


def _measure(prepare: Callable[..., Any], arguments: tuple) -> tuple[float, float]:
    work, factor = prepare(*arguments)
    peak, done = [0], threading.Event()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in family))
            if done.wait(0.1):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    times: list[float] = []
    # Work that takes under a second is repeated, and its best time kept.
    while sum(times) < 1:
        start = time.perf_counter()
        own = work()
        times.append(own if isinstance(own, Seconds) else time.perf_counter() - start)
    done.set()
    watcher.join()
    get_reusable_executor().shutdown()
    return factor * min(times), peak[0] / 1e6
