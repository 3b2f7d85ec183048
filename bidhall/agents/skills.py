"""A skill as its agent holds it: the function that does the work, and the one that bids for it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from bidhall.agents.signatures import docstring_of, signature_of, type_of
from bidhall.agents.task import Task
from bidhall.agents.type_adapters import adapter_for, result_schema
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
        if not callable(perform):
            raise InputError(f"the skill {id!r} is made from a function, not from {perform!r:.100}")
        signature = signature_of(perform)
        try:
            [parameter] = signature.bind(None).arguments
        except TypeError:
            raise InputError(
                f"the function of the skill {id!r} must take the task as its one argument"
            ) from None
        task_hint = type_of(signature.parameters[parameter].annotation, perform)
        if (get_origin(task_hint) or task_hint) not in (Task, Any):
            raise InputError(f"the skill {id!r} is given a task: write `task: Task[T]` and read task.input")
        [input_hint] = get_args(task_hint) or [Any]
        try:
            input_type = adapter_for(input_hint)
            card = Skill(
                id=id,
                name=id,
                description=description or docstring_of(perform),
                tags=(tags,) if isinstance(tags, str) else tuple(tags),
                input_schema=input_type.json_schema(),
                output_schema=result_schema(type_of(signature.return_annotation, perform)),
                bids_by_model=getattr(quote, "by_model", False),
            )
        except ValidationError as error:
            raise InputError(f"bad skill {id!r}: {explain(error)}") from None
        except InputError as error:
            raise InputError(f"bad skill {id!r}: {error}") from error
        return cls(card, perform, quote, input_type)
