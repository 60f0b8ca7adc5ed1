"""The folder of results: all of it is written, or none of it."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pai_adapt.errors import InputError, listing

ALWAYS_WRITTEN = ["summary.json", "report.html", "report.ipynb"]


@dataclass(frozen=True)
class Folder:
    """`inputs` are never overwritten."""

    path: Path
    overwrite: bool
    inputs: list[Path]

    def check_room(self, names: list[str]) -> None:
        existing = next(path for path in [self.path, *self.path.parents] if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(
                f"{str(existing)!r} is not a folder you can write to. Choose another output_dir=."
            )
        taken = [name for name in names if (self.path / name).exists()]
        for name in taken:
            if self._is_input(name) or (self.path / name).is_dir():
                raise InputError(
                    f"The results would replace your own {name!r}. Choose another output_dir=."
                )
        if taken and not self.overwrite:
            raise InputError(
                f"{str(self.path)!r} already holds {listing(taken)}. Choose another "
                "output_dir=, or pass overwrite=True to replace them."
            )

    def write(self, files: dict[str, bytes]) -> None:
        self.check_room(list(files))
        stale = self._earlier_files() - set(files)
        home = self.path if self.path.exists() else self.path.parent
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=home) as temporary:
            staged = Path(temporary, "results")
            staged.mkdir()
            for name, content in files.items():
                (staged / name).write_bytes(content)
            if home != self.path:
                staged.rename(self.path)
                return
            # summary.json goes first and comes last, so a folder that has one is whole.
            for name in ["summary.json", *stale]:
                (self.path / name).unlink(missing_ok=True)
            for name in files:
                (staged / name).replace(self.path / name)

    def _is_input(self, name: str) -> bool:
        return any(path.exists() and path.samefile(self.path / name) for path in self.inputs)

    def _earlier_files(self) -> set[str]:
        """What an earlier run wrote here, which must not be left to pass for this run's."""
        try:
            listed = json.loads((self.path / "summary.json").read_bytes())["files"]
        except (OSError, ValueError, KeyError, TypeError):
            return set()
        present = {path.name for path in self.path.iterdir() if path.is_file()}
        return {name for name in present & {*listed, *ALWAYS_WRITTEN} if not self._is_input(name)}
