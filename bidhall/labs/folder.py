"""A lab's folder: what was asked, and each cell's outcome, trace and recording, saved as it ends."""

import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from bidhall import __version__
from bidhall.agents.redaction import redact
from bidhall.federation.narration import narrate
from bidhall.labs.design import Cell
from bidhall.labs.experiment import Experiment, Recipe
from bidhall.labs.outcomes import Saved
from bidhall.labs.places import places_from, relocated, usual_places
from bidhall.labs.sources import changed_file
from bidhall.protocols.errors import InputError
from bidhall.protocols.events import Event
from bidhall.protocols.text import printable

M = TypeVar("M", bound=BaseModel)

VERSION = 2
MANIFEST = "lab.json"
_OURS = ("results.csv", "report.html", "report.md", "cells", "logs", "plots", "recordings")


class Manifest(BaseModel):
    version: Literal[1, 2] = 2
    bidhall: str
    python: str
    started: str
    recipe: Recipe
    identity: dict[str, Any]
    places: dict[str, str] = {}
    """The recipe's files by their paths from this folder. Version 1 recorded none."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def manifest(self) -> Manifest | None:
        """Its recipe names the files where they are now."""
        if manifest := _read(self.path / MANIFEST, Manifest):
            places = manifest.places if manifest.version > 1 else usual_places(manifest.recipe)
            manifest.recipe = relocated(manifest.recipe, self.path, places)
        return manifest

    def cells(self) -> dict[str, Saved]:
        """Every saved cell, by name."""
        files = sorted((self.path / "cells").glob("[!.]*_*_*.json"))
        return {
            file.stem: saved for file in files if file.stem.count("_") == 2 and (saved := _read(file, Saved))
        }

    def sources(self) -> dict[str, str]:
        """The digests of the user's files that the saved cells read."""
        return {name: digest for saved in self.cells().values() for name, digest in saved.files.items()}

    def check(self, experiment: Experiment, *, rescoring: bool = False) -> None:
        """Refuse to put cells beside others that they cannot be compared with."""
        if (manifest := self.manifest()) is None:
            if taken := [name for name in _OURS if (self.path / name).exists()]:
                raise InputError(f"{self.path} has a {taken[0]} that no lab wrote; choose another --out")
            return
        if not any((self.path / "cells").glob("*.json")):
            return
        binding = self._binding(manifest)
        for key, now in experiment.identity().items():
            kind, then = key.split()[0], binding.get(key, now)
            is_replay = kind == "brain" and all(brain.startswith("replay:") for brain in (then, now))
            if then != now and not (rescoring and (kind == "condition" or is_replay)):
                raise self._unmixable(
                    f"{key} has changed since"
                    if kind in ("task", "condition")
                    else f"{key} was {then}, and is now {now}"
                )
        if not rescoring and (file := changed_file(self.sources(), experiment.base)):
            raise self._unmixable(f"file {file} has changed since the agents read it")

    def _binding(self, manifest: Manifest) -> dict[str, Any]:
        """Its identity, less the tasks and conditions of which no cell is saved."""
        used = {
            key
            for cell in self.cells().values()
            for key in (f"task {cell.task}", f"condition {cell.condition}")
        }
        return {
            key: value
            for key, value in manifest.identity.items()
            if key in used or not key.startswith(("task ", "condition "))
        }

    def _unmixable(self, how: str) -> InputError:
        return InputError(
            f"{self.path} holds results that cannot be mixed with these: the {how}; "
            "go back to that, or choose another --out"
        )

    @contextmanager
    def held(self, experiment: Experiment, *, rescoring: bool = False) -> Iterator[Manifest]:
        """Only one process at a time may write a folder."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=0):
                self.check(experiment, rescoring=rescoring)
                old = self.manifest() if any((self.path / "cells").glob("*.json")) else None
                earlier = self._binding(old) if old else {}
                manifest = Manifest(
                    bidhall=old.bidhall if old else __version__,
                    python=old.python if old else platform.python_version(),
                    started=old.started if old else datetime.now(UTC).isoformat(timespec="seconds"),
                    recipe=experiment.recipe,
                    identity=earlier | experiment.identity() | earlier,
                    places=places_from(self.path, experiment.recipe),
                )
                self.write(MANIFEST, manifest.model_dump_json(indent=2))
                yield manifest
        except Timeout:
            raise InputError(
                f"another lab is writing to {self.path}; wait for it, or choose another --out"
            ) from None
        except OSError as error:
            cure = (
                "if it is open in a spreadsheet, close it"
                if isinstance(error, PermissionError)
                else "check --out"
            )
            raise InputError(
                f"cannot write {error.filename2 or error.filename}: {error.strerror}; {cure}"
            ) from None

    def recording(self, cell: Cell) -> Path:
        return self.path / "recordings" / f"{cell.name}.jsonl"

    def saved(self, cell: Cell) -> Saved | None:
        return _read(self.path / "cells" / f"{cell.name}.json", Saved)

    def events(self, cell: Cell) -> list[Event]:
        path = self.path / "logs" / f"{cell.name}.jsonl"
        try:
            return [_event(json.loads(line)) for line in path.read_bytes().splitlines() if line.strip()]
        except (OSError, ValueError, TypeError, AttributeError):
            raise InputError(
                f"{path} is missing or damaged; delete cells/{cell.name}.json to run that cell again"
            ) from None

    def save(self, cell: Cell, saved: Saved, events: Sequence[Event]) -> None:
        """The cell's own file comes last, so a kill leaves either a whole cell or none."""
        self.write(f"logs/{cell.name}.jsonl", "".join(f"{json.dumps(event.as_json())}\n" for event in events))
        lines = [narrate(event, events[0].time) for event in events] or [saved.detail]
        self.write(f"logs/{cell.name}.txt", "".join(f"{printable(line)}\n" for line in lines))
        self.write(f"cells/{cell.name}.json", saved.model_dump_json(indent=2))

    def write(self, name: str, text: str) -> None:
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.write_bytes(redact(text).encode(errors="replace"))
        draft.replace(path)


def is_a_result(path: Path) -> bool:
    """Whether a lab wrote this file or folder. An earlier lab's results hold the answers too."""
    return any(
        place.name.casefold().removesuffix(".new") in (MANIFEST, *_OURS)
        and place.with_name(MANIFEST).is_file()
        and (place.with_name(".lock").exists() or place.with_name("cells").is_dir())
        for place in (path, *path.parents)
    )


def _event(flat: dict[str, Any]) -> Event:
    head = {name: flat.pop(name) for name in Event.model_fields if name in flat and name != "data"}
    return Event(**head, data=flat)


def _read(path: Path, model: type[M]) -> M | None:
    if not path.is_file():
        return None
    try:
        value = json.loads(path.read_bytes())
        if value["version"] <= VERSION:
            return model.model_validate(value)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; restore it or delete it") from None
    raise InputError(f"{path} was written by a newer bidhall; upgrade to read it")
