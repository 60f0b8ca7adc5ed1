"""The pai-adapt command. Heavy imports wait until a subcommand needs them."""

import argparse
import io
import re
import shutil
import signal
import sys
from pathlib import Path

from pai_adapt.errors import InputError
from pai_adapt.sources import (
    REPORTS,
    ROOT,
    Parameter,
    __version__,
    notebook_sources,
    report_parameters,
)


def main(arguments: list[str] | None = None) -> int:
    """Run a subcommand. Returns 0, or 2 for bad input, or 130 if interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a folder's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    for stop in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, stop)) == signal.SIG_DFL:
            signal.signal(getattr(signal, stop), signal.default_int_handler)
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def _run(arguments: list[str]) -> int:
    chosen = arguments[0] if arguments else None
    parameters = report_parameters(chosen) if chosen in REPORTS else {}
    parser = _parser(chosen, parameters)
    # argparse would take the value in "--missing-codes -99,-999" for an option.
    parser_input = re.sub(r"(--[\w-]+)\0(?=-\d)", r"\1=", "\0".join(arguments)).split("\0")
    options = vars(parser.parse_args(parser_input if arguments else ["--help"]))
    command = options.pop("command")
    try:
        if command in REPORTS:
            _report(command, options, parameters)
        elif command == "book":
            from pai_adapt.build.publish import build_book

            print(f"The book is at {build_book(**options)}")
        elif command == "simulate":
            from pai_adapt.pai.study import regenerate

            regenerate(**options)
        else:
            _copy_notebooks(options["folder"])
    except InputError as error:
        print(_as_options(str(error), parameters), file=sys.stderr)
        return 2
    return 0


def _parser(chosen: str | None, parameters: dict[str, Parameter]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pai-adapt", description="Does a prediction model improve clinical decisions?"
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in REPORTS.items():
        report = commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )
        for option, about in parameters.items() if name == chosen else []:
            default = f" (default: {about.default})" if about.default else ""
            text = (about.help + default).replace("%", "%%")
            flag = "--" + option.replace("_", "-")
            if option in ("rule", "data"):
                report.add_argument(option, nargs="?", help=text)
            elif about.kind == "bool":
                report.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
            else:
                report.add_argument(flag, help=text)
    book = commands.add_parser("book", help="execute the notebooks and build the book")
    book.add_argument("--quick", action="store_true", help="a reduced run, marked so on each page")
    book.add_argument("--output-dir", type=Path, default=Path("_build"), help="default: _build")
    book.add_argument("--repository", default="", help="the address that the pages link to")
    notebooks = commands.add_parser("notebooks", help="copy the notebooks out, to open or rerun")
    notebooks.add_argument("folder", type=Path)
    simulate = commands.add_parser("simulate", help="recompute the stored simulation studies")
    simulate.add_argument(
        "--output-dir", type=Path, required=True, help="data/pai replaces the stored ones"
    )
    simulate.add_argument("--trials", type=int, help="trials per scenario, for a smaller run")
    simulate.add_argument("--n-jobs", type=int, default=-1, help="processes; the default is all")
    simulate.add_argument("--scheduler", help="the address of a Dask scheduler")
    return parser


def _report(name: str, options: dict[str, str], parameters: dict[str, Parameter]) -> None:
    from pai_adapt.build.execute import run_report

    folder = run_report(name, {"output_dir": parameters["output_dir"].default} | options)
    print(f"The report is at {folder / 'report.html'}")


def _copy_notebooks(folder: Path) -> None:
    sources = ROOT / "notebooks"
    names = [path.relative_to(sources).with_suffix(".ipynb") for path in notebook_sources()]
    if folder.is_file() or any((folder / name).exists() for name in names):
        raise InputError(
            f"{str(folder)!r} already holds notebooks or is a file. Choose a new folder."
        )
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sources / name, folder / name)
    print(f"Copied {len(names)} notebooks to {folder}")


def _as_options(message: str, parameters: dict[str, Parameter]) -> str:
    """Respell the Python keywords in a message as command-line options."""

    def respell(match: re.Match[str]) -> str:
        name, value = match[1], match[2]
        if name not in parameters:
            return match[0]
        flag = name.replace("_", "-")
        if parameters[name].kind == "bool":
            return f"--no-{flag}" if value == "False" else f"--{flag}"
        return f"--{flag} {value}".rstrip()

    return re.sub(r"""(?<= )(\w+)=(True|False|['"\d]?)""", respell, message)
