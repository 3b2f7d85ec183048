"""A tool is a typed callable. Its schema comes from its signature and its description from its docstring."""

import inspect
import io
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from types import MethodType
from typing import Any, cast, overload

from pydantic import BaseModel, ValidationError

from bidhall.agents.brains.brain import ToolSpec
from bidhall.agents.signatures import docstring_of, name_of, signature_of
from bidhall.agents.tools.arguments import Arguments
from bidhall.agents.tools.docstrings import divide
from bidhall.agents.tools.results import MOST_ITEMS, first_items
from bidhall.agents.user_code import call_user_code, is_async
from bidhall.protocols.errors import BidhallError, InputError
from bidhall.protocols.text import explain

Function = Callable[..., Any]


class ToolError(BidhallError):
    """Raised by a tool to tell the brain what went wrong, in words that it can act on.

    A transient error promises that the call had no effect and may work if tried again, so it is.
    """

    def __init__(self, message: str, *, transient: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after


@dataclass(frozen=True)
class Tool:
    """Something that a brain can call. Make one with the `tool` decorator.

    A destructive tool changes something that matters, so each call needs the operator's approval. An
    idempotent one can be run twice without harm. `timeout` replaces the loop's limit on one call's seconds.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any]], Awaitable[Any]]
    destructive: bool = False
    idempotent: bool = False
    timeout: float | None = None
    _check: Callable[[dict[str, Any]], object] = field(
        default=lambda arguments: None, repr=False, kw_only=True
    )
    _look_up: Callable[[], Awaitable[ToolSpec]] | None = field(default=None, repr=False, kw_only=True)
    _is_offered: Callable[[], bool] = field(default=lambda: True, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not is_tool_name(self.name):
            raise InputError(
                f"a tool's name is 1 to 64 letters or digits of any script, _ and -, not {self.name!r}"
            )
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise InputError(f"a tool's timeout is a number of seconds above 0, not {self.timeout!r}")

    @property
    def _delegates(self) -> bool:
        return self._look_up is not None

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=self.parameters)

    async def _current_spec(self) -> ToolSpec:
        """A tool that stands for other agents is described by their cards as they are now."""
        return await self._look_up() if self._look_up else self.spec


@overload
def tool(
    function: Function,
    /,
    *,
    name: str = ...,
    description: str | None = ...,
    destructive: bool = ...,
    idempotent: bool = ...,
    timeout: float | None = ...,
) -> Tool: ...
@overload
def tool(
    *,
    name: str = ...,
    description: str | None = ...,
    destructive: bool = ...,
    idempotent: bool = ...,
    timeout: float | None = ...,
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str = "",
    description: str | None = None,
    destructive: bool = False,
    idempotent: bool = False,
    timeout: float | None = None,
) -> Tool | Callable[[Function], Tool]:
    """Make a Tool of a callable, as `@tool` or `@tool(idempotent=True)`. One that is not async runs in a thread.

    `name` and `description` replace the callable's own name and its docstring.
    """

    def make(function: Function) -> Tool:
        _check_callable(function)
        if not name and name_of(function) == "<lambda>":
            raise InputError(
                'a lambda has no name to use as a tool\'s name; write tool(lambda ..., name="...")'
            )
        about, descriptions = divide(docstring_of(function))
        arguments = Arguments(function, descriptions)

        def check(given: dict[str, Any]) -> BaseModel:
            try:
                return arguments.check(given)
            except ValidationError as error:
                raise ToolError(f"bad arguments: {explain(error)}") from None

        async def run(given: dict[str, Any]) -> Any:
            return await _call(arguments.apply(check(given)))

        return Tool(
            name or name_of(function),
            about if description is None else description,
            arguments.schema,
            run,
            destructive,
            idempotent,
            timeout,
            _check=check,
        )

    def decorate(function: Function) -> Tool:
        if _needs_an_instance(function) and _in_a_class_body():
            return cast(Tool, _Method(function, make))
        return make(function)

    return decorate if function is None else decorate(function)


@dataclass(frozen=True)
class _Method:
    """What `@tool` makes in the body of a class. Taken from an instance, it is a Tool of that instance's method."""

    function: Function
    make: Callable[[Function], Tool]

    def __get__(self, instance: object, owner: type | None = None) -> "Tool | _Method":
        return self if instance is None else self.make(MethodType(self.function, instance))


def _needs_an_instance(function: object) -> bool:
    return inspect.isfunction(function) and list(signature_of(function).parameters)[:1] == ["self"]


def _in_a_class_body() -> bool:
    """Whether `tool` was called from the body of a class, the one scope that has a `__qualname__`."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    return frame is not None and "__qualname__" in frame.f_locals


def _check_callable(function: object) -> None:
    if isinstance(function, str):
        raise InputError(f"give the tool itself, not its name {function!r}; see bidhall.agents.tools")
    if isinstance(function, Tool):
        raise InputError(f"{function.name} is a tool already; give its options where it is made")
    method: Any = function.function if isinstance(function, _Method) else function
    if _needs_an_instance(method):
        raise InputError(f"{method.__qualname__} is a method; take it from an instance of its class")
    if not callable(function):
        raise InputError(f"a tool is made from a function or another callable, not from {function!r:.100}")
    if isinstance(function, type) and any("__call__" in vars(base) for base in function.__mro__):
        raise InputError(f"{function.__name__} is a class of callables; give an instance of it as the tool")


def is_tool_name(name: object) -> bool:
    if not (isinstance(name, str) and 1 <= len(name) <= 64):
        return False
    # An identifier may hold the vowel signs and accents that a regular expression's \w does not match.
    # Persian and the scripts of India also write the two joiners within words.
    return all(f"_{each}".isidentifier() or each in "-\u200c\u200d" for each in name)


async def _call(call: Callable[[], Any]) -> Any:
    """Make a call, and gather the items of a generator as part of it: in its thread, and within its time."""
    value = await call_user_code(call if is_async(call) else partial(_gathered, call))
    if not isinstance(value, AsyncGenerator):
        return value
    items = []
    async with aclosing(value):
        async for item in value:
            items.append(item)
            if len(items) > MOST_ITEMS:
                break
    return first_items(items)


def _gathered(call: Callable[[], Any]) -> Any:
    value = call()
    return first_items(value) if isinstance(value, Iterator) and not isinstance(value, io.IOBase) else value
