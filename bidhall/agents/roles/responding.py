"""What participants have in common: check what was asked, and run users' code until it is called off."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio
from pydantic import ValidationError

from bidhall.agents.agent import Agent
from bidhall.agents.conversation import Conversation
from bidhall.agents.desk import Handler
from bidhall.agents.signatures import name_of, signature_of, type_of
from bidhall.agents.type_adapters import adapter_for
from bidhall.agents.user_code import unwrapped
from bidhall.protocols.errors import InputError, TaskFailed
from bidhall.protocols.interaction import CANCELLING, Interaction
from bidhall.protocols.messages import Message, Performative
from bidhall.protocols.text import as_text, cut, explain

F = TypeVar("F", bound=Callable[..., Any])


def check_agent(agent: object) -> None:
    if not isinstance(agent, Agent):
        raise InputError(f"name the agent that plays this role first, as an Agent; {agent!r} is none")


def take_role(agent: Agent, table: Interaction, act: Performative, handler: Handler) -> None:
    check_agent(agent)
    if agent._desk is not None:
        raise InputError(f"{agent.name} has published its card; give it its roles before it joins a hub")
    if (act, table.name) in agent._handlers:
        raise InputError(f"{agent.name} already answers {act} in {table.name}")
    agent.on(act, protocol=table)(handler)


class Arguments:
    """Checks a message's content against the annotations of the function that is to be given it."""

    def __init__(self, function: Callable[..., Any], *names: str) -> None:
        signature = signature_of(function)
        try:
            given = signature.bind(*names).arguments
        except TypeError:
            raise InputError(f"this role needs a function that takes ({', '.join(names)})") from None
        hints = [type_of(signature.parameters[name].annotation, function) for name in given]
        hints += hints[-1:] * (len(names) - len(hints))  # The last is *args, which takes the rest.
        try:
            self._types = [adapter_for(hint) for hint in hints]
        except InputError as error:
            raise InputError(f"bad argument of {name_of(function)}: {error}") from error

    def __call__(self, *values: Any) -> list[Any]:
        try:
            return [kind.validate_python(value) for kind, value in zip(self._types, values, strict=True)]
        except ValidationError as error:
            raise TaskFailed(f"bad input: {explain(error)}", code="bad_input") from None


@asynccontextmanager
async def responding(
    conversation: Conversation, message: Message, no: Performative = "refuse"
) -> AsyncIterator[None]:
    """Run a block until the initiator or the hub speaks. A TaskFailed is answered with `no`, or else `failure`."""
    peer = message.sender or ""

    async def listen() -> None:
        await conversation._news()
        group.cancel_scope.cancel()

    try:
        with unwrapped():
            async with anyio.create_task_group() as group:
                group.start_soon(listen)
                yield
                group.cancel_scope.cancel()
    except TaskFailed as failed:
        why = {"code": failed.code, "reason": cut(as_text(failed.reason), 2000)}
        say(conversation, message, no if no in conversation.allowed(peer) else "failure", why)
    if conversation.state(peer) == CANCELLING:
        conversation._post_reply(message, "inform", {"code": "cancelled"})


def say(conversation: Conversation, message: Message, act: Performative, content: Any = None) -> None:
    """Reply, unless a cancel, a deadline or a departure has made that pointless."""
    if conversation._peers(act) and conversation.state(message.sender or "") != CANCELLING:
        conversation._post_reply(message, act, content)


def yes_or_no(answer: object) -> bool:
    """Anything else is a mistake: a price, or the word "no", would pass for a yes."""
    if answer is not None and type(answer).__name__ not in ("bool", "bool_"):  # NumPy has a bool of its own.
        raise InputError(f"this role's function must return True or False, not {answer!r:.60}")
    return bool(answer)
