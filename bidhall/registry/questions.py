"""Between the hub's core, which does no I/O, and the operator's queue on disk."""

from bidhall.protocols import frames
from bidhall.protocols.errors import InputError
from bidhall.protocols.namespaces import INSTRUCTOR, owner_of
from bidhall.registry import approvals
from bidhall.registry.effects import Effects
from bidhall.registry.hub import Hub


def answer_questions(hub: Hub, effects: Effects) -> Effects:
    """These effects, with those of answering the questions among them."""
    while effects.questions:
        connection, ask = effects.questions.pop(0)
        owner = owner_of(ask.question.agent) if hub.rules else None
        try:
            approval, is_new = approvals.ask(
                ask.question, hub.recorder.now, None if owner == INSTRUCTOR else owner
            )
        except InputError as error:
            refusal = frames.Error(type="error", code="queue_unavailable", reason=str(error), id=ask.id)
            effects.frames.append((connection, frames.encode(refusal)))
        else:
            effects.extend(hub.answer(connection, ask, approval, is_new=is_new))
    return effects
