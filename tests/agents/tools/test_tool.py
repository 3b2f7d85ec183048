import threading
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from bidhall import InputError, ToolError, tool


class Line(BaseModel):
    item: str


@tool(idempotent=True)
def order(
    lines: list[Line],
    day: Annotated[date, Field(description="When.")],
    size: Literal["small", "large"] = "small",
    copies: int = Field(1, ge=1, description="How many."),
):
    """Orders bread."""
    return lines, day, size, copies


def test_the_schema_comes_from_the_signature():
    assert (order.name, order.description, order.idempotent) == ("order", "Orders bread.", True)
    assert order.parameters["required"] == ["lines", "day"]
    assert order.parameters["additionalProperties"] is False
    assert order.parameters["properties"] == {
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        "day": {"type": "string", "format": "date", "description": "When."},
        "size": {"type": "string", "enum": ["small", "large"], "default": "small"},
        "copies": {"type": "integer", "minimum": 1, "default": 1, "description": "How many."},
    }


async def test_arguments_arrive_as_their_types_with_defaults_filled_in():
    arguments = {"lines": [{"item": "rye"}], "day": "2030-01-05"}
    assert await order.run(arguments) == ([Line(item="rye")], date(2030, 1, 5), "small", 1)
    with pytest.raises(ToolError, match="copies: Input should be greater"):
        await order.run(arguments | {"copies": 0})


async def test_a_parameter_may_have_any_name():
    @tool
    async def clash(schema: str, title: str, *, _hidden: int, model_config=None):
        return schema, title, _hidden

    assert list(clash.parameters["properties"]) == ["schema", "title", "_hidden", "model_config"]
    assert await clash.run({"schema": "a", "title": "b", "_hidden": 1}) == ("a", "b", 1)


def takes_anything(*args, **kwargs): ...
def describes_in_a_string(city: "the name of a city"): ...  # noqa: F722
def takes_a_thread(thread: threading.Thread): ...
def takes_a_function(function: Callable[[], int]): ...


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (takes_anything, "functools.wraps"),
        (describes_in_a_string, "is not a type.*Annotated"),
        (takes_a_thread, "JSON cannot carry"),
        (takes_a_function, "JSON cannot carry"),
        (lambda: 1, "as a tool's name"),
        (partial(takes_a_thread), "'thread' of takes_a_thread"),
        (partial(takes_a_thread, colour=1), "unexpected keyword argument 'colour'"),
        (order, "a tool already"),
        (17, "not from 17"),
    ],
)
def test_what_cannot_be_a_tool_is_refused(function, words):
    with pytest.raises(InputError, match=words):
        tool(function)
