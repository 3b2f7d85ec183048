"""The contractor's side: judge a call, bid or refuse, and do the work if it is awarded."""

import inspect
from functools import partial
from typing import TYPE_CHECKING

import anyio

from bidhall.agents.conversation import Conversation
from bidhall.agents.engagement import Engagement
from bidhall.agents.outcome import Outcome
from bidhall.agents.skills import Offering
from bidhall.agents.user_code import call_user_code, describe
from bidhall.protocols.errors import InputError, TaskFailed
from bidhall.protocols.messages import Message, Performative
from bidhall.protocols.tasks import Bid

if TYPE_CHECKING:
    from bidhall.agents.agent import Agent


async def answer_cfp(agent: "Agent", conversation: Conversation, cfp: Message) -> None:
    while True:
        if not (bidding := engage(agent, conversation, cfp, cfp.content, "refuse")):
            return
        try:
            bid = _as_specified(await _judge(bidding), bidding)
        except TaskFailed as refusal:
            bidding.give_up("refuse", refusal)
            return
        bidding.answer("propose", bid.model_dump(exclude={"bidder"}, exclude_defaults=True))
        if not conversation._unfinished():
            return
        verdict = await conversation.receive()
        if conversation.state(bidding.manager) != "called":
            break
        cfp = verdict  # Another round of an iterated tender.

    if conversation.state(bidding.manager) == "cancelling":
        await conversation.reply(verdict, "inform", {"code": "cancelled"})
    elif conversation.state(bidding.manager) == "awarded":  # A backlog may hold an award and its expiry.
        # An award may repeat the call with its final terms; what it leaves out stands as announced.
        terms = cfp.content | {"budget": {}} | (verdict.content if isinstance(verdict.content, dict) else {})
        if job := engage(agent, conversation, verdict, terms, "failure"):
            await perform(agent, job)


async def answer_request(agent: "Agent", conversation: Conversation, request: Message) -> None:
    if not conversation._unfinished():
        return  # It expired while it waited to be read.
    if not (job := engage(agent, conversation, request, request.content, "refuse")):
        return
    try:
        # Nobody asked for a bid, so nobody should pay for one; and a resumed task was accepted long ago.
        if not (job.skill.card.bids_by_model or job.call.resumed):
            await _judge(job)
        _check_capacity(agent)  # Other work may have begun while it judged.
    except TaskFailed as refusal:
        job.give_up("refuse", refusal)
    else:
        await perform(agent, job)


def engage(
    agent: "Agent",
    conversation: Conversation,
    message: Message,
    content: object,
    no: Performative,
    offering: Offering | None = None,
) -> Engagement | None:
    """The work that a message asks for, or None once the act `no` has told its sender why not."""
    try:
        _check_capacity(agent)
        return Engagement(agent, conversation, message, content, offering)
    except TaskFailed as refusal:
        if conversation._peers(no):
            conversation._post_reply(message, no, {"code": refusal.code, "reason": refusal.reason})
        return None


def _check_capacity(agent: "Agent") -> None:
    """A full agent says so at once. Waiting for a slot would deadlock if A waits on B, and B on A."""
    if agent._load >= agent._capacity:
        raise TaskFailed(f"it is busy, at its capacity of {agent._capacity}", code="busy")


async def _judge(job: Engagement) -> Bid:
    """The agent's bid. Raises TaskFailed if it has none."""
    if job.skill.quote is None:
        return Bid(price=1)
    try:
        bid = job.skill.quote(job.task)
    except TaskFailed:
        raise
    except Exception as error:
        raise TaskFailed(describe(error), code="bid_failed") from error
    if inspect.isawaitable(pending := bid):
        bid = await job.supervise(lambda: pending)
    if bid is None:
        raise TaskFailed("it chose not to bid", code="declined")
    if not isinstance(bid, Bid):
        raise TaskFailed(
            f"its bid function returned {type(bid).__name__}, not a Bid or None", code="bid_failed"
        )
    return bid


def _as_specified(bid: Bid, job: Engagement) -> Bid:
    """The card's attributes supply whatever the bid specification asks for and the bid leaves out."""
    known = job.task.agent._card.attributes | bid.fields
    if missing := [name for name in job.call.bid_fields if known.get(name) is None]:
        raise TaskFailed(f"it cannot give {', '.join(missing)}", code="ineligible")
    return bid.model_copy(update={"fields": {name: known[name] for name in job.call.bid_fields} | bid.fields})


async def perform(agent: "Agent", job: Engagement) -> None:
    call = job.call
    origin = {"parent": call.parent, "manager": job.manager, "conversation_id": job.conversation.id}
    job.work.publish("task_started", origin | {"skill": call.skill, "budget": call.budget})
    failure: TaskFailed | None = TaskFailed(f"{agent.name} left", code="agent_gone")
    agent._load += 1
    job.has_begun = True
    try:
        result = await job.supervise(partial(_work_alone, agent, job))
        if inspect.iscoroutine(result):
            result.close()
            raise TaskFailed(
                "the skill returned a coroutine; put `await` before that call", code="bad_result"
            )
        if isinstance(result, Outcome):  # It holds the transcript, which the manager must never see.
            summary = result.require_summary()
            result = result.value if result._is_typed else summary
        job.deliver(result)
        failure = None
    except TaskFailed as failed:
        failure = failed
    except InputError as error:
        failure = TaskFailed(f"its result cannot be sent: {error}", code="bad_result")
    finally:
        agent._load -= 1
        if failure:
            job.give_up("failure", failure)
        ending = {"status": failure.status, "code": failure.code} if failure else {"status": "done"}
        job.work.publish(
            "task_ended", ending | {"usage": job.task.budget.spent.model_dump(exclude_defaults=True)}
        )


async def _work_alone(agent: "Agent", job: Engagement) -> object:
    """A task may be resumed while its first go is still running. The second then waits, and finds it done."""
    task = (job.work.run, job.work.key)
    if job.call.resumable:
        while task in agent._at_work:
            await agent._at_work[task].wait()
        agent._at_work[task] = anyio.Event()
    try:
        return await call_user_code(job.skill.perform, job.task)
    finally:
        if job.call.resumable:
            agent._at_work.pop(task).set()
