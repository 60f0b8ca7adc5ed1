"""Run a notebook with papermill, always in this environment's own kernel."""

import base64
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import papermill
import psutil
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbformat import NotebookNode
from traitlets import default

from pai_adapt.build.folder import FILES_MIME, FOR_THE_COMMAND, NOTEBOOK, Folder, shareable
from pai_adapt.errors import InputError
from pai_adapt.sources import ROOT


class OwnKernel(AsyncKernelManager):
    """Ignores installed kernels, since one called python3 may belong to another environment."""

    @default("kernel_spec_manager")
    def _only_the_native_kernel(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])

    @default("shutdown_wait_time")
    def _short_goodbye(self) -> float:
        # The kernel waits for joblib's tracker, which waits for the kernel, until this runs out.
        return 0.6

    async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
        # The notebook's output arrives by message. This is only the kernel's own chatter.
        await super().start_kernel(stderr=subprocess.DEVNULL, **options)


def execute(
    notebook: NotebookNode, parameters: Mapping[str, object], cwd: Path | None = None
) -> NotebookNode:
    """The executed notebook. Progress goes to the terminal; an `InputError` is raised as one."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        with _interruptible():
            executed = papermill.execute_notebook(
                notebook,
                None,
                parameters,
                kernel_name="python3",
                kernel_manager_class=OwnKernel,
                progress_bar=False,
                stderr_file=sys.stderr,
                cwd=cwd,
            )
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(error.evalue) from None
        raise
    del executed.metadata["papermill"]
    for cell in executed.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return executed


def run_report(name: str, options: dict[str, str]) -> Path:
    """Run a report, and write its files together with the executed notebook."""
    os.environ[FOR_THE_COMMAND] = "1"
    executed = execute(nbformat.read(ROOT / "notebooks" / "reports" / f"{name}.ipynb", 4), options)
    encoded = executed.cells[-1].outputs.pop()["data"][FILES_MIME]
    for cell in executed.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            lines = [f"{key} = {value!r}" for key, value in shareable(options).items()]
            cell.source = "\n".join(["# Parameters", *lines])
    folder, files = Folder(options), {key: base64.b64decode(text) for key, text in encoded.items()}
    folder.write(files | {NOTEBOOK: nbformat.writes(executed).encode()})
    return Path(options["output_dir"])


@contextmanager
def _interruptible() -> Iterator[None]:
    """On Ctrl-C, end the kernel and its workers, and let papermill notice and tidy up.

    Raising inside papermill's event loop would leave it half torn down.
    """
    received, older = [], set(psutil.Process().children(recursive=True))

    def end_kernel(number: int, _frame: object) -> None:
        received.append(number)
        started = set(psutil.Process().children(recursive=True)) - older
        if not started and len(received) == 1:
            raise KeyboardInterrupt
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.terminate()

    stops = [s for s in signal.Signals if signal.getsignal(s) is signal.default_int_handler]
    previous = {stop: signal.signal(stop, end_kernel) for stop in stops}
    try:
        yield
    except Exception:
        if not received:
            raise
        raise KeyboardInterrupt from None
    finally:
        for stop, handler in previous.items():
            signal.signal(stop, handler)
