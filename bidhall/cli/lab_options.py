"""From the flags of `bidhall lab` to a recipe and a folder."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import bidhall.labs
from bidhall.cli.inputs import limits_from
from bidhall.labs.catalogue import NAMES
from bidhall.labs.experiment import Experiment, Recipe
from bidhall.labs.folder import Folder
from bidhall.protocols.errors import InputError
from bidhall.storage import user_path

SHIPPED = Path(bidhall.labs.__file__).with_name("recorded")


def recipe_from(arguments: Namespace) -> Recipe:
    """A folder that is replayed, scored again or named alone supplies whatever the flags leave out."""
    if not 1 <= arguments.jobs <= 32 or not (arguments.rate is None or 0 < arguments.rate < 1e9):
        raise InputError("--jobs is from 1 to 32, and --rate is a number of calls a minute above 0")
    given = _given(arguments)
    if arguments.replay:
        if arguments.brain:
            raise InputError("--replay supplies the brain, so leave out --brain")
        source = _recorded(arguments.replay, arguments.name)
        stored, given["brain"] = _stored(source), f"replay:{source}"
        if not (source / "recordings").is_dir():
            raise InputError(
                f"{source} called no model, so it has no recordings; rules need no key, so just run it again"
            )
    elif arguments.rescore or (arguments.out and not arguments.name and Folder(arguments.out).manifest()):
        stored = _stored(arguments.out or Path(f"{Path(arguments.name or NAMES[0]).stem}-results"))
    else:
        stored = Recipe(lab=NAMES[0])
    merged = {name: getattr(stored, name) | given[name] for name in ("settings", "budget")}
    return stored.model_copy(update=given | merged)


def chosen_folder(arguments: Namespace, experiment: Experiment) -> Folder:
    stem = Path(experiment.recipe.lab).stem
    return Folder(arguments.out or Path(f"{stem}-{'replay' if arguments.replay else 'results'}"))


def replayed_whole(arguments: Namespace) -> Folder | None:
    """The folder of a replay, unless the flags choose among its cells."""
    if (
        not arguments.replay
        or arguments.conditions
        or arguments.limit
        or arguments.repeats
        or arguments.tasks
    ):
        return None
    return Folder(_recorded(arguments.replay, arguments.name))


def _given(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("brain", "seed", "repeats", "limit", "scorer")}
    # Paths are stored whole, so that the folder can be taken up again from anywhere.
    if name := arguments.name:
        is_file = name not in NAMES and (name.lower().endswith(".toml") or user_path(name).is_file())
        given["lab"] = str(user_path(name).absolute()) if is_file else name
    if arguments.tasks:
        given["tasks"] = str(arguments.tasks.absolute())
    if ".py:" in (arguments.scorer or ""):
        given["scorer"] = str(user_path(arguments.scorer).absolute())
    for name in ("conditions", "columns"):
        given[name] = [
            part.strip() for part in (getattr(arguments, name) or "").split(",") if part.strip()
        ] or None
    given["settings"] = _settings(arguments.set)
    given["budget"] = limits_from(arguments)
    return {name: value for name, value in given.items() if value is not None}


def _settings(texts: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"--set {text}: write it as NAME=VALUE")
        if (first := settings.setdefault(name.replace("-", "_"), value)) != value:
            raise InputError(f"--set gives {name} twice, as {first} and as {value}; keep one")
    return settings


def _recorded(source: str, lab: str | None) -> Path:
    if user_path(source).is_dir():
        return user_path(source).absolute()
    shipped = {(path.parent.name, path.name): path for path in sorted(SHIPPED.glob("*/*"))}
    if found := shipped.get((source, lab or NAMES[0])):
        return found
    offered = "; ".join(f"bidhall lab {name} --replay {model}" for model, name in shipped)
    raise InputError(f"--replay takes a lab's folder, and there is no {source}; or try: {offered}")


def _stored(path: Path) -> Recipe:
    if (manifest := Folder(path).manifest()) is None:
        raise InputError(f"{path} holds no lab; name the folder that a lab was run into")
    return manifest.recipe
