"""A confinement: what keeps some agents apart from others in the same process, as in a lab's cell.

It holds for the code inside `confined`, and for the tasks and tool calls which that code starts.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Confinement:
    home: Path
    """Where its notes are kept, in place of BIDHALL_HOME."""
    withholds: Callable[[Path], bool]
    """Whether the file tools must treat a resolved path as hidden."""


_current: ContextVar[Confinement | None] = ContextVar("confinement", default=None)


@contextmanager
def confined(confinement: Confinement) -> Iterator[None]:
    token = _current.set(confinement)
    try:
        yield
    finally:
        _current.reset(token)


def current_confinement() -> Confinement | None:
    return _current.get()


def is_withheld(path: Path) -> bool:
    return (confinement := _current.get()) is not None and confinement.withholds(path)
