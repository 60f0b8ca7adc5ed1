"""The folder of results. It ends with the old results whole, or with the new ones whole."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from pai_adapt.errors import InputError, listing

SUMMARY, NOTEBOOK = "summary.json", "report.ipynb"
INPUT_FILES = [
    "data",
    "validation_data",
    "new_patients",
    "scales",
    "second_rater",
    "labels",
    "rule",
]
HOW_IT_RAN = ["output_dir", "overwrite", "scheduler", "n_jobs"]
# The command sets this variable and gets the files as output of this type, to add its notebook.
FOR_THE_COMMAND, FILES_MIME = "PAI_ADAPT_COMMAND", "application/x-pai-adapt+json"


class Folder:
    """Only what an earlier run wrote, and nobody has changed since, is ever replaced."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.path = Path(settings["output_dir"]).expanduser().resolve()
        self.overwrite = settings.get("overwrite", False)
        self.inputs = [Path(settings[key]).expanduser() for key in INPUT_FILES if settings.get(key)]

    def check_room(self, names: Iterable[str]) -> set[str]:
        """Refuse unless these files may be written. Returns the earlier run's unchanged files."""
        existing = next(path for path in [self.path, *self.path.parents] if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(
                f"{str(existing)!r} is not a folder you can write to. Choose another output_dir=."
            )
        taken = [name for name in names if (self.path / name).exists()]
        if taken and not self.overwrite:
            raise InputError(
                f"{str(self.path)!r} already holds {listing(taken)}. Choose another "
                "output_dir=, or pass overwrite=True to replace them."
            )
        inputs = [path for path in self.inputs if path.exists()]
        ours = {n for n in self._unchanged() if not any(map((self.path / n).samefile, inputs))}
        if theirs := [name for name in taken if name not in ours]:
            raise InputError(
                f"The results would replace your own {theirs[0]!r}, which is an input or is not as "
                "an earlier run wrote it. Move it, or choose another output_dir=."
            )
        return ours

    def write(self, files: dict[str, bytes]) -> None:
        """`files` includes the summary, which gets the list of them and their checksums."""
        record = json.loads(files[SUMMARY]) | {"files": sorted(files.keys() - {SUMMARY})}
        record["checksums"] = {name: _checksum(files[name]) for name in record["files"]}
        record["checksums"][SUMMARY] = _checksum(json.dumps(record).encode())
        files = files | {SUMMARY: json.dumps(record, indent=2).encode()}
        # A temporary folder would pass its private permissions on.
        work, is_new = self.path / f".unfinished-{uuid4().hex}", not self.path.exists()
        try:
            earlier = self.check_room(files)
            (work / "old").mkdir(parents=True)
            for name, content in files.items():
                (work / name).write_bytes(content)
            _move_all(
                [(self.path / name, work / "old" / name) for name in earlier]
                + [(work / name, self.path / name) for name in files]
            )
        except OSError as error:
            raise InputError(
                f"The results cannot be written to {str(self.path)!r} ({error.strerror}), so "
                "nothing there was changed. Close its files in other programs, or free some space."
            ) from error
        finally:
            shutil.rmtree(work, ignore_errors=True)
            if is_new and self.path.exists() and not any(self.path.iterdir()):
                self.path.rmdir()

    def _unchanged(self) -> list[str]:
        try:
            record = json.loads((self.path / SUMMARY).read_bytes())
            names = {*record["files"], SUMMARY, NOTEBOOK}
        except (OSError, ValueError, KeyError, TypeError):
            return []
        present = [path for path in self.path.iterdir() if path.name in names and path.is_file()]
        if "checksums" not in record:  # Version 0.1.0 kept none, but wrote its files together.
            written = (self.path / SUMMARY).stat().st_mtime + 2
            return [path.name for path in present if path.stat().st_mtime < written]
        expected = dict(record["checksums"])
        record["checksums"].pop(SUMMARY, None)  # The summary's own was taken before it was added.
        found = {path.name: path.read_bytes() for path in present}
        found[SUMMARY] = json.dumps(record).encode()
        return [name for name, content in found.items() if _checksum(content) == expected.get(name)]


def shareable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that can change a result, with files named but not located."""
    kept = [name for name in settings if name not in HOW_IT_RAN]
    return {k: Path(settings[k]).name if k in INPUT_FILES else settings[k] for k in kept}


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each, or put all back if one fails or the run is interrupted."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
