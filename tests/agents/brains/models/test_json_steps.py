"""`calls=json`: each step is one JSON object, held to the schemas of the loop's own tools."""

import json
from dataclasses import replace
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from bidhall import Loop
from bidhall.agents.brains import Prompt, ToolSpec, UserTurn, tokens
from bidhall.agents.brains.models.json_steps import as_json_steps
from bidhall.agents.brains.models.transcripts import with_marks
from tests.model_servers import OpenAIServer

on_chat = pytest.mark.parametrize("server", [OpenAIServer], indirect=True)


class Place(BaseModel):
    city: str
    floor: int = 0


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def send(to: Place, by: Literal["post", "hand"] = "post") -> str:
    """Send the parcel."""
    return f"sent to {to.city} by {by}"


def step(tool, thought="Next.", **arguments):
    return json.dumps({"thought": thought, "tool": tool, "arguments": arguments}, ensure_ascii=False)


def plan(tool, *questions, **arguments):
    """A first step."""
    return json.dumps({"plan": questions, "tool": tool, "arguments": arguments}, ensure_ascii=False)


def loop(server, *steps, tools=(add, send)):
    server.script = list(steps)
    return Loop(f"{server.spec}?calls=json", tools)


def allows(request, written):
    schema = request.body["response_format"]["json_schema"]["schema"]
    return jsonschema.Draft202012Validator(schema).is_valid(json.loads(written))


async def test_every_provider_takes_json_steps(server):
    outcome = await loop(server, step("add", a=1, b=2), step("finish", answer="It is 3.")).run("1 + 2?")
    assert [result.text for result in outcome.results] == ["3"] and outcome.summary == "It is 3."
    assert [request.tools for request in server.requests] == [[], []] and not server.rejections


@on_chat
@pytest.mark.parametrize(
    ("written", "allowed"),
    [
        (plan("add", a=1, b=2), True),
        (plan("send", to={"city": "Oslo"}, by="hand"), True),
        (plan("finish", answer=3), True),
        (plan("add", a="one", b=2), False),
        (plan("add", to={"city": "Oslo"}), False),
        (plan("send", to={"floor": 2}), False),
        (plan("send", to={"city": "Oslo"}, by="air"), False),
        (plan("subtract", a=1, b=2), False),
        (plan("finish"), False),
    ],
)
async def test_the_schema_holds_each_tool_to_its_own_arguments(server, written, allowed):
    await loop(server, step("finish", answer="No.")).run("Go.")
    assert allows(server.requests[0], written) == allowed


@on_chat
async def test_the_tools_are_listed_with_their_types(server):
    await loop(server, step("finish", answer="No.")).run("Go.")
    signature = '- send(to: {city: string, floor?: integer}, by?: "post" | "hand"): Send the parcel.'
    assert signature in server.requests[0].instructions


@on_chat
async def test_a_note_that_tools_share_is_listed_once(server):
    def tool(name, note):
        def function(city: Annotated[str, Field(description="In English.")], day: Annotated[str, note]): ...

        function.__name__ = name
        return function

    tools = [tool("rain", Field(description="A past day.")), tool("sun", Field(description="Any day."))]
    await loop(server, step("finish", answer="No."), tools=tools).run("Go.")
    listed = server.requests[0].instructions
    assert listed.count("In English.") == 1 and "  day: A past day." in listed and "  day: Any day." in listed


@on_chat
async def test_a_step_goes_back_as_it_was_written_and_its_result_as_data(server):
    first = plan("add", "Zuerst zählen. (add)", "Dann 4 dazu. (add)", a=1, b=2)
    second = step("add", thought="Es fehlt noch 4.", a=3, b=4)
    outcome = await loop(server, first, second, step("finish", thought="Done.", answer=7)).run("1 + 2 + 4?")
    _, _, *turns = (message["content"] for message in server.requests[2].body["messages"])
    assert turns == [first, '<data from="add">\n3\n</data>', second, '<data from="add">\n7\n</data>']
    assert outcome.summary == "7"


@on_chat
async def test_each_goal_gets_a_plan_and_each_result_a_thought(server):
    planned, thought = plan("add", "What is 1 + 2? (add)", a=1, b=2), step("finish", answer=3)
    asking = loop(server, planned, thought, plan("finish", answer="Yes."))
    outcome = await asking.run("1 + 2?")
    await asking.run("Are you sure?", history=outcome.transcript)
    allowed = [(allows(request, planned), allows(request, thought)) for request in server.requests]
    assert allowed == [(True, False), (False, True), (True, False)]


@on_chat
async def test_a_plan_does_not_force_a_call(server):
    answer = plan("finish", "What is the capital of France?", answer="Paris.")
    outcome = await loop(server, answer).run("What is the capital of France?")
    assert allows(server.requests[0], answer) and outcome.summary == "Paris."


@on_chat
@pytest.mark.parametrize(
    ("written", "kept"), [("Add them.", "Add them."), ([1, {"a": 2}], '1\n{"a":2}'), (None, "")]
)
async def test_a_server_that_ignores_the_schema_may_give_any_plan(server, written, kept):
    first = json.dumps({"plan": written, "tool": "add", "arguments": {"a": 1, "b": 2}})
    outcome = await loop(server, first, step("finish", answer=3)).run("1 + 2?")
    assert outcome.transcript[1].text == kept and outcome.summary == "3"


def test_a_budget_reserves_enough_for_the_examples():
    prompt = with_marks(
        Prompt("", [UserTurn(text="Go.")], [ToolSpec(name="a", description="", parameters={})])
    )
    _, reserved = tokens.input_tokens(replace(prompt, instructions=""))
    # Granite's tokenizer makes one token of about 3.3 bytes of this text.
    assert len(as_json_steps(prompt).instructions.encode()) / 3 < reserved


@on_chat
async def test_a_tool_whose_call_was_a_repeat_is_left_out_for_one_step(server):
    again, other = step("add", a=1, b=2), step("send", to={"city": "Oslo"})
    await loop(server, plan("add", a=1, b=2), again, other, step("finish", answer=3)).run("Go.")
    assert [allows(request, again) for request in server.requests[1:]] == [True, False, True]


@on_chat
@pytest.mark.parametrize("written", ["I would add them.", '{"answer": 3}', step("finish")])
async def test_what_is_not_a_step_is_not_the_answer(server, written):
    outcome = await loop(server, written, step("finish", answer="3")).run("1 + 2?")
    assert outcome.summary == "3" and "not a step" in server.requests[1].body["messages"][-1]["content"]


@on_chat
async def test_a_users_tool_may_be_called_finish(server):
    def finish(job: str) -> str:
        return f"{job} is finished"

    steps = step("finish", job="roof"), step("really_finish", answer="Done.")
    outcome = await loop(server, *steps, tools=[finish]).run("Finish the roof.")
    assert [result.text for result in outcome.results] == ["roof is finished"] and outcome.summary == "Done."


@on_chat
async def test_a_typed_answer_is_the_argument_of_finish(server):
    outcome = await loop(server, step("finish", answer={"city": "Oslo"})).run("Where?", output=Place)
    assert outcome.value == Place(city="Oslo")
    assert allows(server.requests[0], plan("finish", answer={"city": "Oslo"}))
    assert not allows(server.requests[0], plan("finish", answer="Oslo"))


@on_chat
async def test_the_plan_does_not_use_up_a_short_reply(server):
    server.script = [plan("finish", *["I know this. " * 9] * 4, answer="Oslo")]
    outcome = await Loop(f"{server.spec}?calls=json", [add], reply_tokens=16).run("Where?")
    assert outcome.require_summary() == "Oslo"


def test_two_tools_may_define_different_types_under_one_name():
    def tool(name, kind):
        fields = {"properties": {"item": {"$ref": "#/$defs/Item"}}, "$defs": {"Item": {"type": kind}}}
        return ToolSpec(name=name, description="", parameters={"type": "object", **fields})

    prompt = Prompt("", [UserTurn(text="Go.")], [tool("count", "integer"), tool("name", "string")])
    fits = jsonschema.Draft202012Validator(as_json_steps(prompt).output).is_valid
    steps = plan("count", item=1), plan("name", item="a"), plan("count", item="a"), plan("name", item=1)
    assert [fits(json.loads(each)) for each in steps] == [True, True, False, False]
