"""Running one turn's tool calls side by side. Whatever happens, each call gets exactly one result."""

import math
import unicodedata
from collections.abc import Mapping, Sequence

import anyio

from bidhall.agents.brains.brain import Failure, ToolCall, ToolResult, Turn
from bidhall.agents.calling import announce, call_tool, report
from bidhall.agents.guards.guard import Guard
from bidhall.agents.thinking import out_of
from bidhall.agents.tools.tool import Tool
from bidhall.agents.user_code import unwrapped
from bidhall.agents.work import current_work
from bidhall.protocols.budget import Usage, left_in
from bidhall.protocols.errors import TaskFailed

_ONE_CALL = Usage(tool_calls=1)
_INTERRUPTED = "interrupted before it finished"


async def act(
    calls: Sequence[ToolCall],
    tools: Mapping[str, Tool],
    guards: Sequence[Guard],
    transcript: list[Turn],
    limit: int,
) -> list[ToolResult]:
    """Append the calls' results to the transcript, each cut to `limit` characters, and return them."""
    work = current_work()
    calls = [call if call.name in tools else _respelt(call, tools) for call in calls]
    affordable = calls[: left_in(work.budgets).get("tool_calls")]
    results: dict[str, ToolResult] = {}
    seconds = min((guard.tool_seconds for guard in guards), default=math.inf)
    waits: list[TaskFailed] = []

    async def run(call: ToolCall) -> None:
        try:
            results[call.id] = await call_tool(
                work.part(call.id), call, tools[call.name], transcript, seconds, limit
            )
        except TaskFailed as waiting:  # The other calls go on, so that only this one is left to do.
            results[call.id] = _failed(call, "not_run", waiting.reason)
            waits.append(waiting)

    cleared = []
    for call in affordable:
        work.charge(_ONE_CALL)
        if refusal := _refusal(call, tools, guards):
            results[call.id] = refusal
            announce(work, call)
            report(work, refusal)
        else:
            cleared.append(call)
    try:
        if len(cleared) == 1:
            await run(cleared[0])
        else:
            with unwrapped():
                async with anyio.create_task_group() as group:
                    for call in cleared:
                        group.start_soon(run, call)
    finally:
        for call in calls[len(affordable) :]:
            results[call.id] = _failed(call, "not_run", "not run: no tool calls are left")
        in_order = [results.get(call.id) or _failed(call, "unknown", _INTERRUPTED) for call in calls]
        transcript.extend(in_order)
    if waits:
        raise TaskFailed("; ".join(wait.reason for wait in waits), code=waits[0].code, status="waiting")
    if len(affordable) < len(calls):
        raise out_of("tool_calls")
    return in_order


def _respelt(call: ToolCall, tools: Mapping[str, Tool]) -> ToolCall:
    """A call under its tool's own name, if it wrote the same letters with other Unicode characters."""
    names = {unicodedata.normalize("NFKC", name): name for name in tools}
    return call.model_copy(update={"name": names.get(unicodedata.normalize("NFKC", call.name), call.name)})


def _refusal(call: ToolCall, tools: Mapping[str, Tool], guards: Sequence[Guard]) -> ToolResult | None:
    if call.fault:
        return _failed(call, "permanent", call.fault)
    if call.name not in tools:
        offered = ", ".join(name for name, tool in tools.items() if tool._is_offered()) or "none"
        return _failed(call, "permanent", f"there is no tool {call.name!r}; the tools are: {offered}")
    for guard in guards:
        if objection := guard.before_call(call, tools[call.name]):
            return _failed(call, "not_run", f"not run ({guard.stop_reason}): {objection}")
    return None


def _failed(call: ToolCall, failure: Failure, text: str) -> ToolResult:
    return ToolResult(call=call, text=text, error=True, failure=failure)
