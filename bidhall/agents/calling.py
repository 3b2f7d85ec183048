"""One tool call, under its contract: get leave, record the intent, act, then record the result."""

from collections.abc import Sequence
from typing import Any

import anyio
from pydantic_core import from_json

from bidhall.agents.backoff import back_off
from bidhall.agents.brains.brain import Failure, ToolCall, ToolResult, Turn
from bidhall.agents.operator import ask_operator
from bidhall.agents.redaction import redact
from bidhall.agents.tools.context import ToolContext, current_call
from bidhall.agents.tools.results import result_text
from bidhall.agents.tools.tool import Tool, ToolError
from bidhall.agents.user_code import describe, unwrapped
from bidhall.agents.work import Work
from bidhall.protocols.budget import Budget, Usage
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.text import as_text, cut

ATTEMPTS = 3


class _NoResult(Exception):
    def __init__(self, failure: Failure, text: str) -> None:
        super().__init__(text)
        self.failure: Failure = failure


async def call_tool(
    outer: Work, call: ToolCall, tool: Tool, transcript: Sequence[Turn], seconds: float, limit: int
) -> ToolResult:
    """Raises TaskFailed only if the call has to wait for the operator."""
    saved = outer.recall() or {}
    if "text" in saved:
        outer.charge(Usage.model_validate(saved["usage"]), own=Usage.model_validate(saved["own"]))
        return ToolResult(
            call=call, text=saved["text"], error=bool(saved["failure"]), failure=saved["failure"]
        )

    tally = Budget()  # Whatever the tool spends, say by delegating, has to be charged again on a resume.
    work = outer.within(tally).but(own=Budget())
    announce(work, call)
    failure: Failure | None = None
    try:
        await _get_leave(work, call, tool, starts=saved.get("starts", 0))
        work.record(starts=saved.get("starts", 0) + 1)
        context = ToolContext(work.idempotency_key, tool.name, transcript, work.publish)
        text = await _run(work, call, tool, context, seconds if tool.timeout is None else tool.timeout)
    except _NoResult as no_result:
        text, failure = str(no_result), no_result.failure
    finally:
        outer.own._charge(work.own.spent)
    result = ToolResult(call=call, text=cut(redact(text), limit), error=bool(failure), failure=failure)
    work.record(text=result.text, failure=failure, usage=tally.spent, own=work.own.spent)
    report(work, result)
    return result


def announce(work: Work, call: ToolCall) -> None:
    if not work.is_watched:
        return
    arguments = cut(as_text(call.arguments), 2000)
    work.publish(
        "tool_called", {"call": call.id, "tool": call.name, "arguments": arguments, "loop": work.loop}
    )


def report(work: Work, result: ToolResult) -> None:
    if not work.is_watched:
        return
    about = {
        "call": result.call.id,
        "tool": result.call.name,
        "error": result.error,
        "failure": result.failure,
        "loop": work.loop,
    }
    work.publish("tool_returned", about | {"text": cut(result.text, 2000), "size": len(result.text)})


async def _get_leave(work: Work, call: ToolCall, tool: Tool, starts: int) -> None:
    if not (tool.destructive or starts):
        return
    # Spelt out first, or an infinite amount would cross the wire, and be shown, as null.
    details: dict[str, Any] = {"tool": tool.name, "arguments": from_json(as_text(call.arguments))}
    if tool.destructive:
        try:
            tool._check(call.arguments)  # Nobody should be asked about a call that cannot run.
        except ToolError as error:
            raise _NoResult("permanent", str(error)) from None
        approval = await ask_operator(work, "destructive_call", **details)
        if approval is None:
            raise _NoResult(
                "denied", f"{tool.name} is destructive, and no operator could be asked to approve it"
            )
        if approval.status != "approved":
            work.charge(Usage(denied_calls=1))
            raise _NoResult(
                "denied", f"the operator denied this call, so it did not run. {approval.note}".strip()
            )
        work.charge(Usage(approved_calls=1))
    if starts and not tool.idempotent:
        reason = f"It was started, and interrupted. Its idempotency key is {work.idempotency_key}."
        approval = await ask_operator(work, "unknown_outcome", starts, reason=reason, **details)
        if approval is None or approval.status != "approved":
            said = f" The operator says: {approval.note}" if approval and approval.note else ""
            raise _NoResult(
                "unknown", f"the call was interrupted and may have taken effect; it was not repeated.{said}"
            )


async def _run(work: Work, call: ToolCall, tool: Tool, context: ToolContext, seconds: float) -> str:
    token = current_call.set(context)
    try:
        with anyio.move_on_after(seconds):
            return await _with_retries(work, call, tool, context)
    finally:
        context.cancelled = True
        current_call.reset(token)
    effect = "" if tool.idempotent else ", but it may still have taken effect"
    raise _NoResult("timeout", f"{tool.name} was given up after {seconds:g} seconds{effect}")


async def _with_retries(work: Work, call: ToolCall, tool: Tool, context: ToolContext) -> str:
    while True:
        try:
            with unwrapped(), work.under_way():
                return result_text(await tool.run(call.arguments))
        except Exception as error:
            if isinstance(error, TaskFailed) and error.status == "waiting":
                raise
            words, retry_after = describe(error), error.retry_after if isinstance(error, ToolError) else None
            if isinstance(error, ConnectionError | TimeoutError):
                if not tool.idempotent:  # The request may have arrived before the line broke.
                    raise _NoResult("unknown", f"{words}; the call may have taken effect") from None
            elif not (isinstance(error, ToolError) and error.transient):
                raise _NoResult("permanent", words) from None
        if context.attempt == ATTEMPTS or not await back_off(
            work, tool.name, context.attempt, words, retry_after
        ):
            raise _NoResult(
                "transient", f"{words} (a temporary fault, still there after {context.attempt} tries)"
            )
        context.attempt += 1
