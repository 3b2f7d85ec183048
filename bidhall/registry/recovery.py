"""Bringing a hub back after a restart, by replaying the end of its journal."""

import sqlite3

from bidhall.protocols.errors import InputError
from bidhall.protocols.events import Event
from bidhall.protocols.interaction import START
from bidhall.protocols.messages import HUB, Message
from bidhall.protocols.monitor import Monitor
from bidhall.registry.effects import Effects
from bidhall.registry.hub import Hub
from bidhall.registry.journal import Journal
from bidhall.registry.tail import Tail

RECENT_EVENTS = 20_000
"""Always replayed, so that a message sent again after the restart is still known as a duplicate."""


def replay_from(hub: Hub) -> int:
    """The earliest event on which the hub's present state depends."""
    conversations = [dialogue.first_seq for dialogue in hub.monitor.open.values()]
    mail = [
        first.seq
        for session in hub.directory.sessions.values()
        if (first := next(iter(session.mailbox), None))
    ]
    return min([hub.recorder.seq - RECENT_EVENTS, *conversations, *mail])


def recover(hub: Hub, journal: Journal, now: float, tail: Tail | None = None) -> None:
    """Restore sessions, conversations and mailboxes. Every lease starts again from `now`."""
    if tail:
        _commit_tail(journal, tail)
    with journal.reading():
        hub.recorder.seq, hub.recorder.now = journal.last_seq, now
        for session in journal.sessions():
            hub.directory.add(session)
        if hub.rules:
            for event in journal.milestones():
                hub.rules.runs.witness(event)
        for event in journal.events(after=journal.replay_from - 1):
            if hub.rules:
                hub.rules.runs.witness(event)
            _remember_id(hub, event)
            if event.kind == "message" and event.data["verdict"] == "accepted":
                hub.router.deliver(event.seq, retrace(hub.monitor, event).as_json())
    # Last, because a mailbox may overflow with mail whose confirmation had not yet been stored.
    for session in hub.directory.sessions.values():
        hub.directory.lease_ends[session] = now + session.lease


def _commit_tail(journal: Journal, tail: Tail) -> None:
    try:
        if events := tail.after(journal.last_seq):
            journal.commit(Effects(events))
        tail.clear()
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"cannot write {journal.path} ({error}); free some space, or move it away") from None


def _remember_id(hub: Hub, event: Event) -> None:
    if speaker := hub.directory.agents.get(event.agent):
        if event.kind == "joined":
            speaker.forget_ids()  # Those were used by an earlier holder of the name.
        elif id := event.data.get("id" if event.kind == "message" else "frame_id"):
            speaker.is_repeat(event.agent, id)


def retrace(monitor: Monitor, event: Event) -> Message:
    """Take the step of a message that has already been accepted, by an earlier hub or by another."""
    message = Message.model_validate(event.data)
    dialogue = monitor.find(message.conversation_id)
    before = event.data.get("state_before")
    if message.sender == HUB:
        if dialogue and before and message.state:
            monitor.move(dialogue, message.content["agent"], message.state)
            dialogue.lapse(message.content["agent"])
    elif dialogue or before == START:  # Otherwise it is the tail of a conversation that has ended.
        monitor.accept(message, event.seq)
    return message
