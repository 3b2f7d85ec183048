"""What every hub asks of a hello that resumes no session."""

from collections.abc import Callable

from bidhall.protocols import frames, limits
from bidhall.protocols.frames import FrameError
from bidhall.protocols.messages import HUB
from bidhall.registry.directory import Directory, Session
from bidhall.registry.mailbox import Mailbox


def new_session(hello: frames.Hello, directory: Directory, new_secret: Callable[[], str]) -> Session:
    """It is not yet in the directory."""
    features = [feature for feature in frames.FEATURES if feature in hello.features]
    cards = {card.name: card for card in hello.cards}
    if len(hello.cards) > 1 and "shared" not in features:
        raise FrameError("malformed", "several cards on one connection need the feature 'shared'")
    if len(cards) < len(hello.cards):
        raise FrameError("name_taken", "two cards in this hello have the same name")
    if len(directory.agents) + len(cards) > limits.AGENTS:
        raise FrameError("hub_full", f"a hub holds {limits.AGENTS} agents")
    for name, card in cards.items():
        if name == HUB or directory.is_connected(name):
            raise FrameError("name_taken", f"the name {name!r} is in use on this hub; choose another")
        if len(card.model_dump_json().encode()) > limits.CARD_BYTES:
            raise FrameError("too_large", f"a card may hold {limits.CARD_BYTES} bytes")
    # A client that confirms nothing cannot resume, so there is no point in waiting for it.
    lease = hello.lease if "ack" in features else 0
    return Session(new_secret(), new_secret()[:8], cards, features, lease, Mailbox(0))
