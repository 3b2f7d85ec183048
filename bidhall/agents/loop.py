"""The tool loop: think, act, observe, until there is a named reason to stop."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import anyio
import anyio.lowlevel

from bidhall.agents.acting import act
from bidhall.agents.brains.brain import Brain, BrainError, Prompt, Reply, ToolResult, Turn, UserTurn
from bidhall.agents.brains.specs import load_brain
from bidhall.agents.guards import DEFAULT_GUARDS, Guard
from bidhall.agents.marking import marked
from bidhall.agents.operator import ask_operator
from bidhall.agents.outcome import Outcome, findings, outcome_of
from bidhall.agents.output import Output
from bidhall.agents.redaction import redact
from bidhall.agents.thinking import consult
from bidhall.agents.tools.tool import Tool, tool
from bidhall.agents.user_code import call_user_code, describe
from bidhall.agents.work import Work, current_work
from bidhall.protocols.budget import STOP_REASONS, Budget
from bidhall.protocols.errors import InputError, TaskFailed
from bidhall.protocols.text import as_text

if TYPE_CHECKING:
    from bidhall.agents.notes import Notes

NUDGE = UserTurn(text="Your reply was empty. Give your final answer in plain text.")

BAD_ENDINGS = {
    "cut": ("output_limit", "the reply was cut off at the limit on its length"),
    "refused": ("model_refused", "the model refused to go on"),
    "context_full": ("context_too_large", "the transcript no longer fits the model's context"),
}


class Loop:
    """Runs a brain with some tools, under guards. A run starts afresh, unless it is given a history.

    A tool's result is cut to `result_limit` characters, and one reply to `reply_tokens` tokens. With `notes`
    the brain reads them first, and gets tools to keep more. With `hand_over`, a run that a guard or the step
    cap has stopped asks the operator whether and how to go on.
    """

    def __init__(
        self,
        brain: Brain | str,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        *,
        instructions: str = "",
        max_steps: int = 20,
        guards: Iterable[Guard] = DEFAULT_GUARDS,
        notes: "Notes | None" = None,
        hand_over: bool = False,
        result_limit: int = 8000,
        reply_tokens: int = 4096,
    ) -> None:
        listed = [item if isinstance(item, Tool) else tool(item) for item in tools]
        listed += [] if notes is None else notes._tools()
        self._tools = {item.name: item for item in listed}
        if len(self._tools) < len(listed):
            raise InputError(f"two tools have the same name among: {', '.join(item.name for item in listed)}")
        if min(max_steps, result_limit, reply_tokens) < 1:
            raise InputError("max_steps, result_limit and reply_tokens must each be at least 1")
        self._guards = list(guards)
        if not all(isinstance(guard, Guard) for guard in self._guards):
            raise InputError("guards are instances, as in guards=[ToolCap(5), NoProgress()]")
        self.brain = load_brain(brain)
        self._instructions = instructions
        self._max_steps = max_steps
        self._notes = notes
        self._hand_over = hand_over
        self._result_limit = result_limit
        self._reply_tokens = reply_tokens
        self._running: set[anyio.CancelScope] = set()

    async def _steps(self, opening: Prompt, transcript: list[Turn], output: Output | None) -> str:
        """Returns the final answer. Every other reason to stop is raised as a TaskFailed."""
        specs = [await item._current_spec() for item in self._tools.values()]
        guards = deepcopy(self._guards)
        call_ids = {call.id for turn in transcript if isinstance(turn, Reply) for call in turn.calls}
        for _ in range(self._max_steps):
            await anyio.lowlevel.checkpoint()  # Rules never wait, and must still be open to cancelling.
            for guard in guards:
                _stop_if(guard, guard.before_step(transcript))

            offered = [spec for spec in specs if self._tools[spec.name]._is_offered()]
            reply = await consult(self.brain, replace(opening, transcript=tuple(transcript), tools=offered))
            if reply.ending == "discarded":
                continue
            if reply.ending == "context_full" and any(guard.make_room(transcript) for guard in guards):
                continue
            transcript.append(reply := _with_call_ids(reply, call_ids))

            if reply.calls:
                results = await act(reply.calls, self._tools, guards, transcript, self._result_limit)
                for guard in guards:
                    _stop_if(guard, guard.after_step(results))
            elif _is_final(reply, transcript) and (output is None or output.accepts(transcript)):
                return reply.text
        raise TaskFailed(
            f"there was no answer within {self._max_steps} steps", code="step_cap", status="stopped"
        )

    async def run(
        self,
        goal: Any,
        *,
        budget: Budget | None = None,
        background: str = "",
        output: Any = None,
        history: Iterable[Turn] | None = None,
    ) -> Outcome:
        """Work towards a goal. Inside a task, the task's budget applies as well as any given here.

        `background` is shown to the brain as data. `output` is a type for the answer, which then becomes the
        outcome's `value`. `history` is the `transcript` of an earlier outcome, to go on from.
        """
        typed = None if output in (None, str) else Output(output)
        transcript = [] if history is None else _continued(history)
        start = len(transcript)
        tally, text = Budget(), redact(as_text(goal))
        # Two conversations may ask the same thing, and a resume must give each its own checkpoints.
        asked = [turn.text for turn in transcript if isinstance(turn, UserTurn)]
        work = current_work().part("\n".join([*asked, text])).within(budget, tally)
        work = work.but(loop=work.key)
        transcript.append(UserTurn(text=text, sender=work.chain[-1] if len(work.chain) > 1 else None))
        ending: str | TaskFailed = TaskFailed("the run was cancelled", code="cancelled", status="cancelled")
        scope = anyio.CancelScope(deadline=work.deadline)
        self._running.add(scope)
        work.publish("loop_started", {"loop": work.key, "tools": len(self._tools)})
        try:
            with work.under_way(), scope:
                instructions = await self._briefed(work, text, background, typed)
                schema = typed.schema if typed else None
                opening = Prompt(instructions, (), (), self._reply_tokens, schema, start)
                ending = await self._supervised(work, opening, transcript, typed)
            if scope.cancelled_caught and work.seconds_left <= 0:
                ending = TaskFailed("the time budget is used up", code="time_budget", status="stopped")
        except TaskFailed as stop:
            ending = stop
        except BrainError as error:
            ending = TaskFailed(str(error), code="brain_error")
        except Exception as error:  # A bug is the caller's to see, but the trace must not call it a cancel.
            ending = TaskFailed(describe(error), code="crashed")
            raise
        finally:
            self._running.remove(scope)
            outcome = outcome_of(ending, transcript, tally.spent, start)
            why = {"stop_reason": outcome.stop_reason, "detail": outcome.detail}
            work.publish("loop_ended", {"loop": work.key, **why})
        if typed and outcome.status == "done":
            return replace(outcome, value=typed.value, _is_typed=True)
        return outcome

    def cancel(self) -> None:
        """Stop every run of this loop now. Each returns its outcome, with the stop reason `cancelled`."""
        for scope in self._running:
            scope.cancel()

    async def _briefed(self, work: Work, goal: str, background: str, output: Output | None) -> str:
        parts = [self._instructions]
        if work.summary_limit:
            parts.append(f"Keep your final answer under {work.summary_limit} characters.")
        if output:
            parts.append(output.instruction)
        if self._notes is not None:
            # Kept, so that a resumed run sees the notes as it first saw them.
            notes = (work.recall() or {}).get("notes")
            if notes is None:
                notes = await call_user_code(self._notes._briefing, goal)  # Embedding may be slow.
                work.record(notes=notes)
            parts.append(notes and marked(notes, "notes"))
        parts.append(background and marked(background, "background"))
        return "\n".join(filter(None, parts))

    async def _supervised(
        self, work: Work, opening: Prompt, transcript: list[Turn], output: Output | None
    ) -> str:
        """Take steps. If they are stopped and a person says to go on, take more, with the guards reset."""
        while True:
            try:
                return await self._steps(opening, transcript, output)
            except TaskFailed as stop:
                # A budget is not the operator's to waive here: `resume` takes a larger one.
                if not self._hand_over or stop.status != "stopped" or stop.code in STOP_REASONS.values():
                    raise
                goal, *since = transcript[opening.start :]
                reason = f"{stop.code}: {stop.reason}\nGoal: {goal.text[:500]}\n{findings(since)}"
                approval = await ask_operator(work.part("hand over"), "hand_over", reason=reason.strip())
                if approval is None or approval.status != "approved":
                    raise
                advice = approval.note or "Go on."
                transcript.append(
                    UserTurn(text=f"You were stopped: {stop.reason}. The operator says: {advice}")
                )


def _continued(history: Iterable[Turn]) -> list[Turn]:
    """An earlier transcript as the start of a new one."""
    turns = list(history) if isinstance(history, Iterable) else [history]
    if not all(isinstance(turn, Turn) for turn in turns):
        raise InputError("history is the transcript of an earlier run, as in history=outcome.transcript")
    called = [call.id for turn in turns if isinstance(turn, Reply) for call in turn.calls]
    if called != [turn.call.id for turn in turns if isinstance(turn, ToolResult)]:
        raise InputError("history has a tool call without its result, or the reverse; cut it at a goal")
    # The counts describe a prompt with other instructions, and perhaps other tools.
    return [
        turn.model_copy(update={"input_tokens": None}) if isinstance(turn, Reply) else turn for turn in turns
    ]


def _stop_if(guard: Guard, reason: str | None) -> None:
    if reason:
        raise TaskFailed(reason, code=guard.stop_reason, status="stopped")


def _is_final(reply: Reply, transcript: list[Turn]) -> bool:
    """Whether a reply with no calls is the answer. An empty one earns a nudge, once."""
    if reply.ending in BAD_ENDINGS:
        code, reason = BAD_ENDINGS[reply.ending]
        raise TaskFailed(reason, code=code, status="stopped", partial=reply.text)
    if reply.ending == "paused":
        return False
    if reply.text.strip():
        return True
    if transcript[-2] is NUDGE:
        raise TaskFailed("the brain ended with no answer", code="no_answer", status="stopped")
    transcript.append(NUDGE)
    return False


def _with_call_ids(reply: Reply, used: set[str]) -> Reply:
    """Results are matched to calls by id, and small models leave ids out or use them twice."""
    calls = []
    for call in reply.calls:
        id, number = call.id, len(used)
        while not id or id in used:
            id = f"call_{(number := number + 1)}"
        used.add(id)
        calls.append(call if id == call.id else call.model_copy(update={"id": id}))
    return reply if tuple(calls) == reply.calls else reply.model_copy(update={"calls": tuple(calls)})
