"""An agent that stands for an outside A2A agent: it has that agent's skills, and passes its awards on."""

from typing import TYPE_CHECKING, Any

from bidhall.agents.agent import Agent
from bidhall.agents.redaction import hide
from bidhall.agents.skills import Perform, Quote
from bidhall.agents.task import Task
from bidhall.protocols.errors import InputError
from bidhall.protocols.tasks import Bid

if TYPE_CHECKING:
    from bidhall.bridges.a2a.outsider import Outsider


def a2a_agent(
    url: str,
    *,
    name: str | None = None,
    bid: Bid | Quote | None = None,
    skill: str | None = None,
    token: str | None = None,
) -> Agent:
    """Fetch the card at `url`, and return an Agent to put in a federation.

    `bid` is a fixed Bid or a bid function. Without it, an agent that knows bidhall's extension bids for itself,
    and any other bids a price of 1. `skill` offers one skill alone: the card's skill of that id, or else its first.
    """
    from bidhall.bridges.a2a.cards import fetch_card
    from bidhall.bridges.a2a.outsider import Outsider

    if token:
        hide(token)
    card = fetch_card(url, token)
    offers = [(offer.id, offer) for offer in card.skills]
    if skill:
        offers = [(skill, dict(offers).get(skill, card.skills[0]))]
    field = "name"
    try:
        agent = Agent(name or card.name, card.description, attributes={"a2a": url})
        for number, (id, offer) in enumerate(offers):
            field = f"skills[{number}]"
            outsider = Outsider(card, offer, url, token)
            quote = _quote(outsider, bid)
            agent.skill(id, bid=quote, description=offer.description, tags=offer.tags)(_work(outsider))
    except InputError as error:
        raise InputError(f"bad A2A card at {url}: {field}: {error}") from None
    return agent


def _quote(outsider: "Outsider", bid: Bid | Quote | None) -> Quote | None:
    if isinstance(bid, Bid):
        return lambda task: bid
    return bid or (outsider.bid if outsider.can_bid else None)


def _work(outsider: "Outsider") -> Perform:
    async def work(task: Task[Any]) -> Any:
        return await outsider.perform(task)

    return work
