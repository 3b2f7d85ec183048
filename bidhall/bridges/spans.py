"""A run as spans, named by OpenTelemetry's GenAI conventions. No prompt, argument or result goes into one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bidhall.protocols.events import Event
from bidhall.protocols.tasks import read_spending

_CACHED = {
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
}
"""Both are part of the input tokens."""


@dataclass
class Span:
    name: str
    start: float
    end: float
    attributes: dict[str, str | int]
    error: str | None = None
    children: list["Span"] = field(default_factory=list)


def spans_of(events: Sequence[Event]) -> Span:
    """The hub's journal has every process's steps on one clock, so they make one tree."""
    first, last = events[0], events[-1]
    root = _span("invoke_workflow", "workflow", first.data.get("skill", "traffic"), first, last.time)
    tasks: dict[object, Span] = {}
    calls: dict[object, Span] = {}
    since: dict[object, float] = {}
    announced: dict[object, tuple[Span, float]] = {}
    for event in events:
        data, strand = event.data, (event.task, event.agent, str(event.data.get("loop", "")))
        asker, called = announced.get(event.task, (root, event.time))
        parent = tasks.get((event.task, event.agent), asker)
        match event.kind:
            case "message" if isinstance(call := data["content"], dict) and "task" in call:
                announced[str(call["task"])] = (
                    tasks.get((str(call.get("parent")), event.agent), root),
                    event.time,
                )
            case "task_started":
                # A task or a call that waited for the operator goes on in the span that it had.
                if (span := tasks.get((event.task, event.agent))) is None:
                    asker.children.append(span := _span("invoke_agent", "agent", event.agent, event, 0))
                tasks[event.task, event.agent], span.end, span.error = span, last.time, "unfinished"
            case "task_ended" | "run_ended":
                span = (
                    root
                    if event.kind == "run_ended"
                    else tasks.get((event.task, event.agent), Span("", 0, 0, {}))
                )
                cause = data.get("code") or data.get("stop_reason")
                span.end, span.error = event.time, None if data.get("status") == "done" else str(cause)
            case "thought":
                # Only its end is recorded. It began with the step before it, or for a bid, with the call.
                parent.children.append(_chat(event, since.get(strand, called)))
            case "tool_called" if (strand, str(data.get("call"))) not in calls:
                parent.children.append(
                    span := _span("execute_tool", "tool", data.get("tool"), event, last.time)
                )
                span.attributes["gen_ai.tool.call.id"], span.error = str(data.get("call")), "unfinished"
                calls[strand, str(data.get("call"))] = span
            case "tool_returned" if returned := calls.pop((strand, str(data.get("call"))), None):
                returned.end, returned.error = (
                    event.time,
                    str(data.get("failure")) if data.get("error") else None,
                )
        if event.kind != "task_started":
            since[strand] = event.time
    return root


def _span(operation: str, kind: str, name: object, event: Event, end: float) -> Span:
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": operation,
        "gen_ai.conversation.id": event.run,
        "gen_ai.agent.name": event.agent,
        f"gen_ai.{kind}.name": str(name),
    }
    return Span(f"{operation} {name}", event.time, end, attributes)


def _chat(event: Event, start: float) -> Span:
    brain, usage = str(event.data.get("brain")), read_spending(event.data).usage
    provider, _, model = brain.partition(":")
    span = _span("chat", "provider", provider if model else "bidhall", event, event.time)
    span.name, span.start = f"chat {model or brain}", start
    span.attributes |= {
        "gen_ai.request.model": model or brain,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
    }
    for field_name, attribute in _CACHED.items():
        if isinstance(count := event.data.get(field_name), int) and 0 < count <= usage.input_tokens:
            span.attributes[attribute] = count
    return span
