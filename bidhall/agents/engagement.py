"""One stretch of a contractor's work for a manager, a bid or a task, with its own budget and its own answer."""

import math
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import anyio
import anyio.lowlevel
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from bidhall.agents.conversation import Conversation
from bidhall.agents.skills import Offering
from bidhall.agents.task import Task
from bidhall.agents.user_code import describe, unwrapped
from bidhall.agents.work import Work, digest
from bidhall.protocols.budget import Budget
from bidhall.protocols.eligibility import unmet
from bidhall.protocols.errors import InputError, TaskFailed
from bidhall.protocols.json_forms import json_form
from bidhall.protocols.messages import Message, Performative
from bidhall.protocols.tasks import Call, cycle
from bidhall.protocols.text import as_text, cut, explain

if TYPE_CHECKING:
    from bidhall.agents.agent import Agent

_ABOUT_THE_CONTRACTOR = ("agent_gone", "session_lost", "deadline")
"""If a subcontract's code of this kind were passed up, the manager would take it to be about this agent."""


class Engagement:
    """Raises TaskFailed if the message is not a call that this agent can take.

    A go-between passes an `offering` that stands in for whichever skill is called for.
    """

    def __init__(
        self,
        agent: "Agent",
        conversation: Conversation,
        message: Message,
        content: Any,
        offering: Offering | None,
    ) -> None:
        self.conversation = conversation
        self.message = message
        self.manager = message.sender or ""
        self.has_begun = False
        try:
            self.call = call = Call.model_validate(content)
            if not offering and call.skill not in agent._skills:
                raise TaskFailed(f"its skills are: {', '.join(agent._skills)}", code="no_such_skill")
            if agent.name in call.chain:
                raise cycle(call.chain, agent.name)
            if not offering and call.eligibility and (why := unmet(call.eligibility, agent.card, call.skill)):
                raise TaskFailed(why, code="ineligible")
            self.skill = offering or agent._skills[call.skill]
            input = self.skill.input_type.validate_python(call.input)
        except ValidationError as error:
            raise TaskFailed(f"bad input: {explain(error)}", code="bad_input") from None

        seconds = (
            message.reply_by.timestamp() - conversation._connection.now() if message.reply_by else math.inf
        )
        # Loops stop two margins before the deadline and other code one, so that the answer arrives in time.
        self._margin = min(max(seconds, 0) / 20, 1)
        seconds = max(seconds - 2 * self._margin, 0)
        budget = Budget._of(
            call.budget, seconds=seconds if seconds < 1e9 else None, depth=call.depth, prices=call.prices
        )
        id, chain = call.task or conversation.id, call.chain or (self.manager,)
        self.task = Task(
            id,
            call.skill,
            input,
            agent,
            chain,
            budget,
            message.reply_by,
            bid_fields=call.bid_fields,
            round=call.round,
            terms=call.terms,
            _report=self.report,
        )
        revised = [call.round, call.terms] if call.round > 1 else []
        self.work = Work(
            agent=agent.name,
            run=message.run,
            task=id,
            key=digest(
                as_text([agent.name, id, message.performative == "cfp", call.skill, call.input, *revised])
            ),
            chain=chain,
            seed=call.seed,
            budgets=(budget,),
            deadline=anyio.current_time() + seconds,
            summary_limit=call.summary_limit,
            publish=agent._joined.publisher(message.run, id),
            checkpoints=agent._joined.checkpoints if call.resumable else None,
            operator=agent._joined.connection.ask,
        )

    async def supervise(self, function: Callable[[], Awaitable[Any]]) -> Any:
        """Run users' code until it ends, its time is up, or the manager or the hub calls it off."""
        ending = TaskFailed("the time budget is used up", code="time_budget", status="stopped")

        async def listen() -> None:
            nonlocal ending
            await self.conversation.receive()  # Whatever a table allows at this point is a reason to stop.
            ending = TaskFailed("the task was cancelled", code="cancelled", status="cancelled")
            group.cancel_scope.cancel()

        try:
            with unwrapped(), self.work.under_way():
                async with anyio.create_task_group() as group:
                    group.cancel_scope.deadline = self.work.deadline + self._margin
                    group.start_soon(listen)
                    value = await function()
                    group.cancel_scope.cancel()
                    return value
        except TaskFailed as failed:
            if failed.code in _ABOUT_THE_CONTRACTOR:
                raise TaskFailed(failed.reason, code="subtask_failed", partial=failed.partial) from failed
            raise
        except Exception as error:
            raise TaskFailed(describe(error)) from error
        raise ending

    async def report(self, value: Any) -> None:
        if not self.has_begun:
            raise InputError("a bid function cannot report; only work that has been awarded can")
        await self.conversation._connection.room()
        self.interim("agree", None)  # A request that is answered at once needs none, so it is sent only now.
        self.interim("inform-ref", {"report": self.bounded(value)})
        await anyio.lowlevel.checkpoint()

    def interim(self, act: Performative, content: Any) -> None:
        """Send something after which the work goes on, if the conversation still has room for it."""
        if self.conversation._peers(act) and self.conversation.state(self.manager) != "cancelling":
            self.conversation._post_reply(self.message, act, content)

    def deliver(self, result: Any) -> None:
        result, to = self.bounded(result), self.call.report_to
        if to and self.message.performative == "request" and self.conversation._peers("inform"):
            self.task.agent._joined.send_aside(
                to.agent, to.conversation_id, self.work.run, {"result": result}
            )
            result = None
        self.answer("inform", {"result": result})

    def answer(self, act: Performative, content: dict[str, Any]) -> None:
        """Tell the manager, adding what was spent, unless the conversation is already over."""
        conversation = self.conversation
        if conversation.state(self.manager) == "cancelling":
            act, content = "inform", {"code": "cancelled"}
        spent, own = self.task.budget.spent, self.work.own.spent
        if usage := spent.model_dump(mode="json", exclude_defaults=True):
            content = content | {"usage": usage}
            if own != spent:
                content["own_usage"] = own.model_dump(mode="json", exclude_defaults=True)
        if conversation._peers(act):
            conversation._post_reply(self.message, act, content)

    def give_up(self, act: Performative, failure: TaskFailed) -> None:
        content: dict[str, Any] = {"code": failure.code, "reason": cut(as_text(failure.reason), 2000)}
        if failure.status != "failed":
            content["status"] = failure.status
        try:
            self.answer(
                act, content | ({} if failure.partial is None else {"partial": self.bounded(failure.partial)})
            )
        except InputError:
            self.answer(act, content)

    def bounded(self, value: Any) -> Any:
        """A result or a report as it is sent: text within its limit, and anything else as plain JSON values."""
        if isinstance(value, str):
            limit = self.call.summary_limit
            return cut(as_text(value), limit) if limit else value
        try:
            return to_jsonable_python(value, by_alias=False, fallback=json_form)
        except (PydanticSerializationError, TypeError, ValueError) as error:
            raise InputError(cut(str(error), 500)) from None
