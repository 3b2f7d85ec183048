"""`calls=json`: each step is one JSON object, which the server holds to the schema of a tool or of the answer.

A small model that is left to write its own tool calls often writes none, or a broken one. Here it can only
write a short thought, choose a tool and fill in that tool's arguments. The final answer is one more tool.
In the first step the thought is a plan, without which a small model starts with the tool that it needs last.
The model is sent a prompt with no tools, so this needs nothing from its chat template.
"""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

from bidhall.agents.brains.brain import Prompt, Reply, ToolCall, ToolResult, ToolSpec, Turn, UserTurn
from bidhall.agents.brains.models.schemas import (
    Schema,
    as_object,
    for_grammar,
    object_of,
    resolved,
    wrapped_in,
)
from bidhall.agents.brains.models.written import call_in, first_object
from bidhall.protocols.text import as_text

# Without examples a small model nests calls. It copies their form, so their tools are listed as its own are.
_HOW_TO_STEP = """\
Work step by step with your tools. Each reply is one JSON object. First plan: split the question into simple \
questions, each of which one tool can answer. Choose a tool by its description, not by its name. \
Never guess what a tool would return, and never work out yourself what a tool can. Examples, with other tools:

- delegate_cargo(task: string): <data from="cargo"> Knows the cargo of each ship. </data>
- delegate_ships(task: string): <data from="ships"> Knows the owner of each ship. </data>
- delegate_crew(task: string): <data from="crew"> Knows the ship of each sailor. </data>
Question: What cargo does Jonas carry?
{"plan": ["What is the ship of the sailor Jonas? (delegate_crew)", \
"What is the cargo of that ship? (delegate_cargo)"], "tool": "delegate_crew", \
"arguments": {"task": "What is the ship of the sailor Jonas?"}}
Result: Aurora
{"thought": "His ship is the Aurora.", "tool": "delegate_cargo", \
"arguments": {"task": "What is the cargo of the Aurora?"}}
Result: Salt
{"thought": "That answers the question.", "tool": "finish", \
"arguments": {"answer": "Jonas carries salt on the Aurora."}}

- delegate_songs(task: string): <data from="songs"> Knows who wrote each song. </data>
- age_of(writer: string): The age of a writer, in years.
- multiply(a: number, b: number): Multiply two numbers.
Question: How many months old is the writer of the slow song?
{"plan": ["Who wrote the slow song? (delegate_songs)", "What is the age of that writer? (age_of)", \
"What is 12 times that age? (multiply)"], "tool": "delegate_songs", "arguments": {"task": "Who wrote the slow song?"}}
Result: Ada Moss
{"thought": "The writer is Ada Moss.", "tool": "age_of", "arguments": {"writer": "Ada Moss"}}
Result: 51
{"thought": "She is 51.", "tool": "multiply", "arguments": {"a": 12, "b": 51}}
Result: 612
{"thought": "That answers the question.", "tool": "finish", "arguments": {"answer": "Ada Moss is 612 months old."}}
Question: Thank you!
{"plan": [], "tool": "finish", "arguments": {"answer": "You are welcome."}}"""
_PLAN = {"type": "array", "items": {"type": "string", "maxLength": 120}, "maxItems": 4}
_THOUGHT = {"type": "string", "maxLength": 240}
THOUGHT_TOKENS = 200
"""The room for a step's plan or thought and its frame, which is added to a reply's limit."""
_FINISH = "Give the final answer, once the results hold all that was asked, or no tool is left to try."
_NO_STEP = (
    'That was not a step. Reply with one JSON object: {"thought": TEXT, "tool": NAME, "arguments": {...}}'
)


def as_json_steps(prompt: Prompt) -> Prompt:
    """A prompt with no tools, whose instructions list them and whose `output` is the schema of one step."""
    finish = _finish(prompt)
    listing = _listed([*prompt.tools, finish])
    return replace(
        prompt,
        instructions=f"{_HOW_TO_STEP}\n\n{prompt.instructions}\n\nYour tools:\n{listing}".strip(),
        transcript=[
            _as_text(turn, finish.name, plans=_asks_for_plan(before))
            for before, turn in zip([None, *prompt.transcript], prompt.transcript, strict=False)
        ],
        tools=(),
        output=_step_schema(_allowed(prompt, finish), plans=_asks_for_plan(prompt.transcript[-1])),
    )


def read_step(reply: Reply, prompt: Prompt) -> Reply:
    """The reply as a call or a final answer. `prompt` is the one given to `as_json_steps`."""
    if reply.ending != "complete" or not reply.text.strip():
        return reply
    finish = _finish(prompt).name
    step = first_object(reply.text)
    call = call_in(step)
    if call is None or (call.name == finish and "answer" not in call.arguments):
        # The server did not hold the model to the schema.
        return reply.model_copy(update={"text": "", "calls": (ToolCall(name=finish, fault=_NO_STEP),)})
    if call.name == finish:
        answer = call.arguments["answer"]
        return reply.model_copy(update={"text": as_text(answer) if prompt.output is None else _json(answer)})
    thought = step.get("plan") or step.get("thought") or ""
    lines = thought if isinstance(thought, list) else [thought]
    return reply.model_copy(update={"text": "\n".join(map(as_text, lines)), "calls": (call,)})


def _asks_for_plan(turn: Turn | None) -> bool:
    """Whether the step after this turn begins with a plan: the turn is a goal, or a new instruction."""
    return isinstance(turn, UserTurn)


def _finish(prompt: Prompt) -> ToolSpec:
    name = "finish"
    while any(tool.name == name for tool in prompt.tools):
        name = f"really_{name}"
    # Held to a string, a model that wants to write a number writes nonsense.
    answer = {"type": ["string", "number"]} if prompt.output is None else prompt.output
    return ToolSpec(name=name, description=_FINISH, parameters=wrapped_in("answer", answer))


def _allowed(prompt: Prompt, finish: ToolSpec) -> list[ToolSpec]:
    """The tools for this step. One whose call was just refused is left out, or the model would repeat it."""
    last = prompt.transcript[-1]
    refused = last.call.name if isinstance(last, ToolResult) and last.failure == "not_run" else None
    return [*(tool for tool in prompt.tools if tool.name != refused), finish]


def _step_schema(tools: list[ToolSpec], *, plans: bool) -> Schema:
    # A plan may end in `finish` too. If it had to end in a call, a model would send mail to learn a fact.
    opening = {"plan": _PLAN} if plans else {"thought": _THOUGHT}
    definitions: Schema = {}
    steps = []
    for number, tool in enumerate(tools):
        arguments = for_grammar(as_object(tool.parameters), f"tool{number}")
        definitions |= arguments.pop("$defs", {})
        steps.append(object_of(**opening, tool={"const": tool.name}, arguments=arguments))
    return {"anyOf": steps} | ({"$defs": definitions} if definitions else {})


def _listed(tools: list[ToolSpec]) -> str:
    """Each tool as a signature, which takes a third of the tokens of its schema. Shared notes appear once."""
    schemas = [as_object(tool.parameters) for tool in tools]
    notes = [_notes(schema) for schema in schemas]
    uses = Counter(name for own in notes for name in own)
    alike = Counter(pair for own in notes for pair in own.items())
    shared = [(name, note) for (name, note), count in alike.items() if count == uses[name] > 1]
    lines = []
    for tool, schema, own in zip(tools, schemas, notes, strict=True):
        lines.append(f"- {tool.name}({_fields(schema, schema, 0)}): {' '.join(tool.description.split())}")
        lines += [f"  {name}: {note}" for name, note in own.items() if note and (name, note) not in shared]
    return "\n".join([*lines, *(f"Each {name}: {note}" for name, note in shared if note)])


def _notes(schema: Schema) -> dict[str, str]:
    """The description of each argument."""
    return {
        name: resolved(each, schema).get("description", "") for name, each in schema["properties"].items()
    }


def _fields(schema: Schema, root: Schema, depth: int) -> str:
    required = schema.get("required", [])
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(each, root, depth + 1)}"
        for name, each in schema["properties"].items()
    )


def _type(given: Any, root: Schema, depth: int) -> str:
    schema = resolved(given, root) if depth < 5 else {}  # A schema may hold itself.
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return " | ".join(map(_json, values))
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(_type(each, root, depth + 1) for each in choices)
    if schema.get("properties"):
        return f"{{{_fields(schema, root, depth)}}}"
    if schema.get("type") == "array":
        members = schema.get("prefixItems") or [schema.get("items")]
        return f"[{', '.join(_type(each, root, depth + 1) for each in members)}]"
    kind = schema.get("format") or schema.get("type", "any")
    return " | ".join(kind) if isinstance(kind, list) else str(kind)


def _as_text(turn: Turn, finish: str, *, plans: bool) -> Turn:
    """An earlier turn as the model would have written or read it."""
    if isinstance(turn, ToolResult):
        # Told that a repeat has failed, a model distrusts the result that it already has.
        failed = turn.error and turn.failure != "not_run"
        return UserTurn(text=f"The call failed:\n{turn.text}" if failed else turn.text)
    if not isinstance(turn, Reply) or not (turn.calls or turn.text.strip()):
        return turn
    if plans:
        opening: dict[str, Any] = {"plan": turn.text.splitlines() if turn.calls else []}
    else:
        opening = {"thought": turn.text if turn.calls else "That answers the question."}
    calls = turn.calls or [ToolCall(name=finish, arguments={"answer": turn.text})]
    steps = [opening | {"tool": call.name, "arguments": call.arguments} for call in calls]
    return Reply(text="\n".join(map(_json, steps)))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
