"""One call of a brain, paid for from the budget: reserve the most that it can cost, call, then settle."""

from bisect import bisect_right
from dataclasses import replace
from typing import NamedTuple

from bidhall.agents import tokens
from bidhall.agents.backoff import back_off
from bidhall.agents.brains.brain import Brain, BrainError, Prompt, Reply, ReplyLost, thinking_room
from bidhall.agents.prices import Tariff, most_cost, tariff_of
from bidhall.agents.work import Work, current_work
from bidhall.protocols.budget import STOP_REASONS, Amounts, Budget, Reservation, Usage, left_in
from bidhall.protocols.errors import TaskFailed
from bidhall.protocols.text import as_text, cut

ATTEMPTS = 5
SHORTEST_REPLY = 16


def out_of(measure: str, partial: str | None = None) -> TaskFailed:
    name = STOP_REASONS[measure]
    whose = "its share of the" if len(current_work().chain) > 1 else "the"
    what = "tool call" if measure == "tool_calls" else "step"
    reason = f"{whose} {name.replace('_', ' ')} cannot cover another {what}"
    return TaskFailed(reason, code=name, status="stopped", partial=partial)


async def consult(brain: Brain, prompt: Prompt) -> Reply:
    """The brain's reply, with its token counts filled in. Raises TaskFailed if the budget cannot cover it."""
    tally = Budget()  # What every attempt at this call has cost, before a resume as well.
    work = current_work().part("think").within(tally)
    if saved := work.recall():
        work.charge(Usage.model_validate(saved["usage"]))
        if "reply" in saved:
            return Reply.model_validate(saved["reply"])
    attempt = 1
    while True:
        try:
            room = await thinking_room(brain)
            roomy = replace(prompt, max_tokens=prompt.max_tokens + room) if room else prompt
            reply = await _attempt(work, brain, roomy, tally)
            # A brain may learn only from a reply that its model thinks, and discard that one for lack of room.
            if reply.ending != "discarded" or attempt > 1 or not await thinking_room(brain):
                return reply
        except BrainError as error:
            work.record(usage=tally.spent)
            again = error.transient and attempt < ATTEMPTS
            if not (again and await back_off(work, brain.name, attempt, str(error), error.retry_after)):
                raise
        attempt += 1


async def _attempt(work: Work, brain: Brain, prompt: Prompt, tally: Budget) -> Reply:
    tariff = tariff_of(brain, work.prices)
    room = _room(brain, prompt, tariff, left_in(work.budgets))
    reservation = Reservation((*work.budgets, work.own), room.amounts)
    usage = _unanswered(brain, tariff, room)
    try:
        if work.checkpoints:
            work.record(usage=tally.spent + usage)
        reply = await brain.think(replace(prompt, max_tokens=room.output) if room.narrowed_by else prompt)
        counted = reply.input_tokens is not None and reply.output_tokens is not None
        reply = reply if counted else _estimated(reply, room)
        usage = _usage(brain, reply, tariff, counted)
    except BrainError as error:
        if not isinstance(error, ReplyLost):
            usage = Usage(brains=(brain.name,))
        raise
    finally:
        reservation.settle(usage)

    ran_out = room.narrowed_by if reply.ending == "cut" else None
    if work.checkpoints:
        work.record(usage=tally.spent, **({} if ran_out else {"reply": reply}))
    if work.is_watched:
        _report(work, brain, reply, usage)
    if ran_out:
        raise out_of(ran_out, reply.text)
    return reply


def _report(work: Work, brain: Brain, reply: Reply, usage: Usage) -> None:
    said = {
        "text": cut(as_text(reply.text), 2000),
        "calls": [call.name for call in reply.calls],
        "loop": work.loop,
    }
    spent = {"usage": usage.model_dump(exclude_defaults=True)}
    cached = reply.model_dump(include={"cache_read_tokens", "cache_write_tokens"}, exclude_defaults=True)
    work.publish("thought", {"brain": brain.name, **said, **spent, **cached})


class _Room(NamedTuple):
    """How long a reply the budget can pay for, and what to reserve for it."""

    likely_input: int
    output: int
    amounts: Amounts
    narrowed_by: str | None


def _room(brain: Brain, prompt: Prompt, tariff: Tariff | None, left: Amounts) -> _Room:
    if left.get("steps") == 0:
        raise out_of("steps")
    likely_input, most_input = tokens.input_tokens(prompt)
    output, narrowed_by = prompt.max_tokens, None
    if "tokens" in left and left["tokens"] - most_input < output:
        output, narrowed_by = left["tokens"] - most_input, "tokens"
    if "microdollars" in left:
        if tariff is None:
            cure = f"give one, as in --price {brain.name}=1.5,6 (dollars for a million tokens in, and out)"
            raise TaskFailed(f"a dollar limit needs the price of {brain.name}; {cure}", code="price_unknown")
        if most_cost(tariff, most_input, max(output, 0)) > left["microdollars"]:
            lengths = range(output)
            output = (
                bisect_right(lengths, left["microdollars"], key=lambda n: most_cost(tariff, most_input, n))
                - 1
            )
            narrowed_by = "microdollars"
    if narrowed_by and output < SHORTEST_REPLY:
        raise out_of(narrowed_by)
    amounts = {"steps": 1}
    if "tokens" in left:
        amounts["tokens"] = most_input + output
    if tariff and "microdollars" in left:
        amounts["microdollars"] = most_cost(tariff, most_input, output)
    return _Room(likely_input, output, amounts, narrowed_by)


def _unanswered(brain: Brain, tariff: Tariff | None, room: _Room) -> Usage:
    """The server may finish a call that we never hear the end of, so that costs all that was reserved."""
    read = room.likely_input
    return Usage(
        steps=1,
        tokens=room.amounts.get("tokens", read),
        input_tokens=read,
        microdollars=room.amounts.get("microdollars", tariff(read, 0, 0, 0)) if tariff else 0,
        estimated_steps=1,
        unpriced_steps=tariff is None,
        brains=(brain.name,),
    )


def _estimated(reply: Reply, room: _Room) -> Reply:
    output = tokens.estimate(tokens.size_of(reply))
    update: dict[str, object] = {"input_tokens": room.likely_input, "output_tokens": min(output, room.output)}
    if room.narrowed_by and output > room.output:  # A budget cuts rules off just as it would a model.
        update |= {"ending": "cut", "calls": (), "text": reply.text[: room.output * tokens.BYTES_PER_TOKEN]}
    return reply.model_copy(update=update)


def _usage(brain: Brain, reply: Reply, tariff: Tariff | None, counted: bool) -> Usage:
    read, written = reply.input_tokens or 0, reply.output_tokens or 0
    return Usage(
        steps=1,
        tokens=read + written,
        input_tokens=read,
        output_tokens=written,
        microdollars=tariff(read, written, reply.cache_read_tokens, reply.cache_write_tokens)
        if tariff
        else 0,
        estimated_steps=not counted,
        unpriced_steps=tariff is None,
        brains=(brain.name,),
    )
