"""Telling everyone who was waiting on a session that it has gone."""

from collections.abc import Callable

from bidhall.protocols import frames
from bidhall.protocols.messages import HUB
from bidhall.protocols.monitor import Ruling
from bidhall.registry.directory import Session
from bidhall.registry.router import Router


def announce(
    router: Router, session: Session, how: str, concerns: Callable[[str], bool] = lambda conversation: True
) -> None:
    """End its threads and return its unconfirmed mail, in the conversations that concern this hub."""
    told = set()
    for name in session.cards:
        for dialogue, participant in router.monitor.threads_of(name):
            if concerns(dialogue.id):
                router.intervene(dialogue, participant, "departure", "agent_gone", f"{name} {how}")
                other = participant if name == dialogue.initiator else dialogue.initiator
                told.add((dialogue.id, other, name))
    for letter in session.mailbox:
        message = frames.Deliver.model_validate_json(letter.frame).message
        if message.sender == HUB or not concerns(message.conversation_id or ""):
            continue
        for name in message.receivers:
            if (message.conversation_id, message.sender, name) not in told:
                reason = f"{name} {how} with this unconfirmed"
                router.answer(
                    message, "failure", name, Ruling("undeliverable", code="agent_gone", reason=reason)
                )
