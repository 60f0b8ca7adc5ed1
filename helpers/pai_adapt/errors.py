"""The one exception that bad input raises, and the checks that every part shares."""

import difflib
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, NoReturn, Self, TypeVar

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

T = TypeVar("T")


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the fix."""

    items: list[str]

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: in a notebook, show the message without a traceback.
        return [f"InputError: {self}"]


class Problems:
    """Collects what is wrong with a file, so that one stop can say all of it.

    >>> with Problems() as problems:
    ...     problems.attempt(require_count, 0, "folds", 2, 9)
    ...     require_count(0, "repeats", 1, 9)
    Traceback (most recent call last):
    pai_adapt.errors.InputError: 2 things need your attention.
    - folds must be a whole number from 2 to 9, not 0.
    - repeats must be a whole number from 1 to 9, not 0.
    """

    def __init__(self) -> None:
        self.found: list[str] = []

    def attempt(self, function: Callable[..., T], *arguments: object) -> T | None:
        """The function's result; or None, and what it refused is noted."""
        try:
            return function(*arguments)
        except InputError as error:
            self.found += getattr(error, "items", [str(error)])
            return None

    def error(self) -> InputError:
        """One error for all that was noted so far."""
        items = list(dict.fromkeys(self.found))
        heading = [f"{len(items)} things need your attention."] if len(items) > 1 else []
        error = InputError("\n- ".join(heading + items))
        error.items = items
        return error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self.found and isinstance(error, InputError | None):
            if error:
                self.found += getattr(error, "items", [str(error)])
            raise self.error() from None


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(value) if isinstance(value, str) else str(value) for value in islice(values, 99)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def require_choice(value: object, choices: Iterable[object], what: str) -> None:
    """Refuse a value that is not among the choices, suggesting the nearest one."""
    known = list(choices)
    if value in known:
        return
    by_spelling = {str(choice).casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(str(value).casefold(), by_spelling, n=1)
    hint = f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} Choose from: {listing(known, 20)}.")


def require_count(value: object, name: str, least: int, most: int) -> None:
    """Refuse anything but a whole number in the given range."""
    if type(value) is bool or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def require_type(value: object, kind: type, name: str, advice: str = "") -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}.{advice}")


def refuse_rows(column: "pd.Series", bad: "np.ndarray | pd.Series", problem: str) -> None:
    """Raise for the first bad row, naming the column, the row and the value."""
    if bad.any():
        wrong = column[bad]
        shown = "the value" if wrong.isna().iloc[0] else listing(wrong.iloc[:1])
        more = f" The same goes for {len(wrong) - 1} more." if len(wrong) > 1 else ""
        raise InputError(f"Column {column.name!r}, row {wrong.index[0]}: {shown} {problem}.{more}")


def refuse_suspect(column: object, problem: str) -> NoReturn:
    """Stop at a likely mistake, and say how to go on if it is none."""
    raise InputError(f"Column {column!r} {problem}. If the data are right, pass accept={column!r}.")


def require_extra(module: str, extra: str) -> None:
    """Say how to install an optional dependency that is not there."""
    if find_spec(module) is None:
        raise InputError(
            f"This needs the {extra!r} extra, since {module} is not installed. In the "
            f'project\'s folder, run: pip install ".[{extra}]"'
        )
