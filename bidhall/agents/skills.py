"""A skill as its agent holds it: the function that does the work, and the one that bids for it."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from bidhall.agents.task import Task
from bidhall.agents.type_adapters import adapter_for
from bidhall.agents.user_code import annotations_of
from bidhall.protocols.cards import Skill
from bidhall.protocols.errors import InputError
from bidhall.protocols.tasks import Bid
from bidhall.protocols.text import explain

Perform = Callable[[Task[Any]], Any]
Quote = Callable[[Task[Any]], Bid | Awaitable[Bid | None] | None]


@dataclass(frozen=True)
class Offering:
    card: Skill
    perform: Perform
    quote: Quote | None
    input_type: TypeAdapter[Any]

    @classmethod
    def of(
        cls, id: str, perform: Perform, quote: Quote | None, description: str | None, tags: Iterable[str]
    ) -> "Offering":
        """The schemas come from the function's annotations: `Task[T]` for the input, and its return type."""
        if quote is not None and not callable(quote):
            raise InputError("`bid` takes a function, as in bid=lambda task: Bid(price=1)")
        hints = annotations_of(perform)
        try:
            [parameter] = inspect.signature(perform).bind(None).arguments
        except TypeError:
            raise InputError(
                f"the function of the skill {id!r} must take the task as its one argument"
            ) from None
        task_hint = hints.get(parameter, Any)
        if (get_origin(task_hint) or task_hint) not in (Task, Any):
            raise InputError(f"the skill {id!r} is given a task: write `task: Task[T]` and read task.input")
        [input_hint] = get_args(task_hint) or [Any]
        try:
            input_type = adapter_for(input_hint)
            output_type = adapter_for(hints.get("return", Any), mode="serialization")
            card = Skill(
                id=id,
                name=id,
                description=description
                or (inspect.getdoc(perform) if inspect.isroutine(perform) else "")
                or "",
                tags=(tags,) if isinstance(tags, str) else tuple(tags),
                input_schema=input_type.json_schema(),
                output_schema=output_type.json_schema(mode="serialization"),
                bids_by_model=getattr(quote, "by_model", False),
            )
        except ValidationError as error:
            raise InputError(f"bad skill {id!r}: {explain(error)}") from None
        except InputError as error:
            raise InputError(f"bad skill {id!r}: {error}") from error
        return cls(card, perform, quote, input_type)
