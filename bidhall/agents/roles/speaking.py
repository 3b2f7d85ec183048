"""A brain that holds a conversation. At each step its tools are the acts that the protocol then allows."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import anyio

from bidhall.agents.assignment import HUB_GRACE_SECONDS
from bidhall.agents.brains.brain import Brain, ToolResult
from bidhall.agents.conversation import Conversation, check_seconds
from bidhall.agents.guards import ContextLimit, Guard, ToolTimeout
from bidhall.agents.loop import Loop
from bidhall.agents.outcome import Outcome
from bidhall.agents.tools.tool import Tool, ToolError
from bidhall.agents.work import current_work
from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import InputError
from bidhall.protocols.interaction import CANCELLING, HUB_ROLE, PARTICIPANT, Interaction
from bidhall.protocols.messages import MEANINGS, PERFORMATIVES, Message, Performative
from bidhall.protocols.text import as_text

INSTRUCTIONS = """\
You are {me}, the {role} in a conversation with {peer} under the protocol {protocol}.
You speak only by calling a tool, one at a time. The tools on offer are the acts that are allowed now.
Go on until the conversation is over."""

_CONTENT = {"type": "object", "properties": {"content": {"description": "What you say: text, or any JSON."}}}


async def speak(
    brain: Brain | str,
    conversation: Conversation,
    goal: str,
    *,
    to: str | None = None,
    answering: Message | None = None,
    tools: Iterable[Tool | Callable[..., Any]] = (),
    max_steps: int = 20,
    timeout: float = 60,
    budget: Budget | None = None,
) -> Outcome:
    """Have a brain open a conversation `to` an agent, or take over one by `answering` its first message.

    The outcome is done if the conversation reached an end. Its summary is what was said. The peer has
    `timeout` seconds for each reply.
    """
    if conversation._table is None:
        raise InputError("a brain can hold only a conversation whose protocol the hub knows")
    if (to is None) == (answering is None):
        raise InputError("give either `to`, the agent to speak to, or `answering`, the message that came")
    check_seconds("timeout", timeout)
    turns = _Turns(conversation, conversation._table, to or (answering and answering.sender) or "", timeout)
    opening = turns.hear(answering) if answering else ""
    loop = Loop(
        brain,
        [*turns.tools(), *tools],
        instructions=turns.instructions(),
        max_steps=max_steps,
        guards=[turns, ToolTimeout(), ContextLimit()],
    )
    # A conversation cannot be picked up again, so a resumed run must not recall its steps as done.
    with replace(current_work(), checkpoints=None).under_way():
        outcome = await loop.run(goal, budget=budget, background=opening)
    return turns.close(outcome)


class _Turns(Guard):
    """One side's turns in a conversation. As a guard, it stops the loop when the conversation is over."""

    stop_reason = "conversation_over"

    def __init__(self, conversation: Conversation, table: Interaction, peer: str, timeout: float) -> None:
        self._conversation = conversation
        self._table = table
        self._peer = peer
        self._timeout = timeout
        self._said: list[str] = []
        self._heard: Message | None = None
        self._floor = anyio.Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def _state(self) -> str:
        return self._conversation.state(self._peer)

    def before_step(self, transcript: object) -> str | None:
        return self.after_step(())

    def after_step(self, results: Sequence[ToolResult]) -> str | None:
        return f"the conversation has ended: {self._state}" if self._state in self._table.ends else None

    def instructions(self) -> str:
        me, role = self._conversation._agent, self._table._name_of(self._conversation._role)
        return INSTRUCTIONS.format(me=me, role=role, peer=self._peer, protocol=self._table.name)

    def tools(self) -> list[Tool]:
        acts = [
            Tool(
                act,
                f"Send {act}: {MEANINGS[act]}.",
                _CONTENT,
                partial(self._act, act),
                timeout=math.inf,
                _is_offered=partial(self._is_allowed, act),
            )
            for act in PERFORMATIVES
        ]
        wait = Tool(
            "wait",
            f"Say nothing, and hear what {self._peer} says next.",
            {"type": "object", "properties": {}},
            lambda arguments: self._listen(),
            timeout=math.inf,
            _is_offered=lambda: bool(self._conversation._inbox) or self._has_turn(mine=False),
        )
        return [*acts, wait]

    def hear(self, message: Message) -> str:
        if message.sender == self._peer:
            self._heard = message
        return self._note(message)

    def close(self, outcome: Outcome) -> Outcome:
        self._read_all()
        said = "\n".join(self._said)
        outcome = replace(outcome, summary=said, value=None)
        if detail := self.after_step(()):
            return replace(outcome, status="done", stop_reason=self.stop_reason, detail=detail, value=said)
        if outcome.status == "done":
            detail = f"the brain stopped speaking in the state {self._state}"
            outcome = replace(outcome, status="stopped", stop_reason="conversation_unfinished", detail=detail)
        if self._conversation._role == PARTICIPANT:  # An initiator cancels as it leaves the conversation.
            why = {"code": outcome.stop_reason, "reason": outcome.detail}
            self._conversation._post("inform" if self._state == CANCELLING else "failure", why, to=self._peer)
        return outcome

    def _is_allowed(self, act: Performative) -> bool:
        return act in self._conversation.allowed(self._peer)

    def _has_turn(self, *, mine: bool) -> bool:
        """By the protocol's own rows. Giving up is always allowed, and is nobody's turn."""
        if self._state == CANCELLING:
            return mine == (self._conversation._role == PARTICIPANT)
        roles = {role for state, role, _, _ in self._table.rows if state == self._state} - {HUB_ROLE}
        return any((role == self._conversation._role) == mine for role in roles)

    async def _act(self, act: Performative, arguments: dict[str, Any]) -> str:
        async with self._floor:
            if not self._is_allowed(act):
                allowed = ", ".join(self._conversation.allowed(self._peer)) or "nothing"
                raise ToolError(
                    f"{self._read_all()}\n{act} is not allowed now; you may send: {allowed}".strip()
                )
            after = self._table.next(self._state, self._conversation._role, act)
            # A deadline is set only where the table says what a missed one leads to.
            timed = any(row[:3] == (after, HUB_ROLE, "deadline") for row in self._table.rows)
            quoted = self._heard and (self._heard.reply_with or self._heard.id)
            sent = await self._conversation.send(
                act,
                arguments.get("content", arguments or None),
                to=self._peer,
                reply_within=self._timeout if timed else None,
                in_reply_to=quoted,
            )
            self._note(sent)
            if self._has_turn(mine=False) and not self._has_turn(mine=True):
                return await self._listen()
            return self._read_all()

    async def _listen(self) -> str:
        with anyio.move_on_after(self._timeout + HUB_GRACE_SECONDS):
            await self._conversation._news()
            return self._read_all()
        return f"{self._peer} has said nothing for {self._timeout:g} seconds."

    def _read_all(self) -> str:
        inbox = self._conversation._inbox
        lines = [self.hear(inbox.popleft()) for _ in range(len(inbox))]
        return "\n".join([*lines, f"The state is now: {self._state}."])

    def _note(self, message: Message) -> str:
        content = "" if message.content is None else f" {as_text(message.content)}"
        self._said.append(f"{message.sender}: {message.performative}{content}")
        return self._said[-1]
