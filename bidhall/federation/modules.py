"""Loading agents and tools from users' Python files, named as FILE.py or FILE.py:NAME."""

import inspect
import sys
import traceback
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from bidhall.agents.agent import Agent
from bidhall.agents.tools.builtin import builtin_tools
from bidhall.agents.tools.tool import Tool, tool
from bidhall.agents.user_code import is_library
from bidhall.protocols.errors import BidhallError, InputError

_folders: set[Path] = set()
"""Those from which users' files have been loaded."""


def load_agents(reference: str, folder: Path) -> list[Agent]:
    """Every agent at the top level of the file, or the one with NAME as its variable or its name."""
    module, name = _load(reference, folder)
    found: dict[Agent, set[str]] = {}
    for variable, value in vars(module).items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Agent):
                found.setdefault(item, {item.name}).add(variable)
    if not found:
        raise InputError(f"{reference} has no Agent; create one at the top level of the file")
    chosen = [agent for agent, names in found.items() if not name or name in names]
    if not chosen:
        raise InputError(
            f"{reference}: no such agent; the file has {', '.join(agent.name for agent in found)}"
        )
    return chosen


def named_tools(names: Sequence[str], root: Path, folder: Path) -> list[Tool]:
    """Built-in tools by name, confined to `root`, and the user's own as FILE.py:FUNCTION."""
    built_in = builtin_tools([name for name in names if ".py" not in name], root)
    return built_in + [_load_tool(name, folder) for name in names if ".py" in name]


@contextmanager
def loading_afresh() -> Iterator[list[Path]]:
    """Forget the users' files that this block loads, and the neighbours that they import. It lists them afterwards."""
    modules, forgotten = set(sys.modules), list[Path]()
    try:
        yield forgotten
    finally:
        for name in sys.modules.keys() - modules:
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            if any(file.is_relative_to(folder) for folder in _folders) and not is_library(str(file)):
                del sys.modules[name]
                forgotten.append(file)


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    module, name = _load(reference, folder)
    if not callable(value := _variable(module, name)):
        raise InputError(f"{reference} is not a function; write FILE.py:FUNCTION")
    return cast(Callable[..., Any], value)


def _load_tool(reference: str, folder: Path) -> Tool:
    module, name = _load(reference, folder)
    value = _variable(module, name)
    if isinstance(value, Tool):
        return value
    if not callable(value):
        raise InputError(f"{reference} is not a tool; write FILE.py:FUNCTION, naming a function in that file")
    has_name = (inspect.isroutine(value) or inspect.isclass(value)) and value.__name__ != "<lambda>"
    return tool(value, name="" if has_name else name)


def _variable(module: ModuleType, name: str) -> object:
    """A variable of a module, or None. Python normalises a name in source code, as with the Thai vowel am."""
    return getattr(module, unicodedata.normalize("NFKC", name), None)


def _load(reference: str, folder: Path) -> tuple[ModuleType, str]:
    file, _, name = reference.partition(".py:")  # A bare colon could be part of a Windows drive.
    path = (folder / (f"{file}.py" if file != reference else file)).resolve()
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"there is no Python file {path}")
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module, name
    # Under its own name if that is free, so that a neighbour that imports it gets the same agents.
    key = (
        path.stem
        if path.stem not in sys.modules.keys() | sys.stdlib_module_names
        else f"bidhall_user_{len(sys.modules)}"
    )
    spec = spec_from_file_location(key, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[key] = module_from_spec(spec)
    _folders.add(path.parent)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[key]
        raise InputError(_blame(path, error)) from error
    return module, name


def _blame(path: Path, error: Exception) -> str:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    place = f"{path.name}, line {lines[-1]}" if lines else path.name
    if "already running" in str(error).lower() or "running event loop" in str(error):
        return f"{place} starts a federation when imported; put that under `if __name__ == '__main__':`"
    return (
        f"{place}: {error}"
        if isinstance(error, BidhallError)
        else f"{place}: {type(error).__name__}: {error}"
    )
