"""The content of the messages that hand out work: the call, the bid, the result and the reason for none."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, ValidationError
from pydantic_core import to_jsonable_python

from bidhall.protocols.budget import DEFAULT_DEPTH, MOST_DEPTH, Count, Price, Usage
from bidhall.protocols.eligibility import Eligibility
from bidhall.protocols.errors import InputError, Status, TaskFailed
from bidhall.protocols.json_forms import json_form
from bidhall.protocols.messages import Label
from bidhall.protocols.text import as_text, explain


class _Content(BaseModel):
    model_config = ConfigDict(frozen=True)


class Recipient(_Content):
    """Where a recruited agent is to send its result."""

    agent: Label
    conversation_id: Label


class Call(_Content):
    """A piece of work: the content of `cfp`, `accept-proposal`, `request` and `proxy`."""

    skill: Label
    input: Any = None
    task: Label | None = Field(default=None, description="The task's id within its run.")
    parent: Label | None = Field(default=None, description="The task that this one is part of.")
    chain: tuple[Label, ...] = Field(default=(), description="Who delegated it, from the top down.")
    budget: dict[str, Count] = Field(default={}, description="The most that answering may cost.")
    depth: Annotated[int, Field(ge=0, le=MOST_DEPTH)] = Field(
        default=DEFAULT_DEPTH, description="How many levels further down the task may be delegated."
    )
    prices: dict[Label, Price] = Field(
        default={}, description="Dollars a million tokens, in and out, by brain."
    )
    resumable: bool = Field(
        default=False, description="The manager may ask for this same task again, to go on with it."
    )
    resumed: bool = Field(default=False, description="The receiver has been awarded this task before.")
    seed: int = Field(default=0, description="The run's seed, which breaks ties.")
    summary_limit: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="The most characters of a text result that the manager will read."
    )
    eligibility: Eligibility = Field(
        default={},
        description="A condition for each attribute named; `tags` names the skill's tags. A condition is a "
        "value that the attribute must equal or hold, a range, or a list of these that must all be met. "
        "A node that fails one, or lacks the attribute, may refuse with the code `ineligible`.",
    )
    bid_fields: tuple[Label, ...] = Field(
        default=(), description="The bid specification: a bid whose `fields` lack one of these is no bid."
    )
    round: Annotated[int, Field(ge=1)] = Field(
        default=1, description="Counts the calls of an iterated tender."
    )
    terms: JsonValue = Field(default=None, description="What the manager has revised since the first round.")
    report_to: Recipient | None = Field(
        default=None, description="Send the result there, in an `inform` with no protocol, before closing."
    )


class Bid(_Content):
    """An offer to do a task: the content of `propose`."""

    price: Annotated[FiniteFloat, Field(ge=0)]
    confidence: Annotated[FiniteFloat, Field(ge=0, le=1)] = 1.0
    note: str = Field(default="", description="The bidder's reasons, in a few words.")
    fields: dict[str, JsonValue] = Field(default={}, description="What the call's `bid_fields` asked for.")
    bidder: str = Field(default="", description="Filled in by the manager, from the message's sender.")

    def __init__(
        self,
        price: float,
        confidence: float = 1.0,
        note: str = "",
        *,
        fields: dict[str, Any] | None = None,
        bidder: str = "",
    ) -> None:
        """Spelt out so that a misspelt keyword is an error here, though the wire ignores unknown fields."""
        try:
            fields = {} if fields is None else to_jsonable_python(fields, fallback=json_form)
        except (TypeError, ValueError) as error:
            raise InputError(f"bad bid: fields: {error}") from None
        try:
            super().__init__(price=price, confidence=confidence, note=note, fields=fields, bidder=bidder)
        except ValidationError as error:
            raise InputError(f"bad bid: {explain(error)}") from None


class Availability(_Content):
    """A node-available message: the content of an idle node's `propose` under fipa-propose.

    It expires at the message's `reply_by`. A manager that accepts it sends the task next, as a `request`.
    """

    skills: tuple[Label, ...] = Field(description="The skills for which the node would take a task.")


class Report(_Content):
    """An interim report: the content of `inform-ref`, sent after an award or an `agree`. It ends nothing."""

    report: Any = Field(description="Any JSON value. What it cost is counted in the closing message.")


class Result(_Content):
    """Finished work: the content of the closing `inform`."""

    result: Any


class Spending(_Content):
    """Fields that a contractor adds to a bid, a result or a reason, to say what it cost."""

    usage: Usage = Field(default=Usage(), description="All that was spent, subcontracts included.")
    own_usage: Usage | None = Field(default=None, description="The sender's own part, if that is less.")


class Reason(_Content):
    """Why not: the content of `refuse`, `failure`, `reject-proposal` and `not-understood`."""

    code: Label = Field(
        default="unspecified",
        description="For programs. A `refuse` that is an immediate-response bid has `busy`, `ineligible` "
        "or `low_ranking`.",
    )
    reason: str = ""
    status: Status = "failed"
    partial: Any = Field(default=None, description="What had been found before the work stopped.")
    agent: str | None = Field(default=None, description="In a notice from the hub: whom it is about.")

    @classmethod
    def read(cls, content: Any) -> "Reason":
        """Other people's agents may give a reason in any shape, so this accepts them all."""
        with suppress(ValueError):
            if (reason := cls.model_validate(content)).model_fields_set:
                return reason
        return cls(reason="" if content in (None, {}) else as_text(content))


def read_bid(content: Any, bidder: str, wanted: tuple[str, ...] = ()) -> Bid:
    if not isinstance(content, dict) or "price" not in content:
        raise InputError("it has no price")
    price, confidence, note = content["price"], content.get("confidence", 1.0), content.get("note", "")
    bid = Bid(price, confidence, note, fields=content.get("fields"), bidder=bidder)
    if missing := [name for name in wanted if bid.fields.get(name) is None]:
        raise InputError(f"it does not give {', '.join(missing)}")
    return bid


def cycle(chain: tuple[str, ...], again: str) -> TaskFailed:
    return TaskFailed(
        f"delegation may not go round in a circle: {' -> '.join((*chain, again))}", code="cycle"
    )


def read_result(content: Any) -> Any:
    """A contractor that has no usage to report may send its result bare."""
    return content["result"] if isinstance(content, dict) and "result" in content else content


def read_report(content: Any) -> Any:
    return content["report"] if isinstance(content, dict) and "report" in content else content


def read_spending(content: Any) -> Spending:
    try:
        return Spending.model_validate(content)
    except ValueError:
        return Spending()


def read_usage(content: Any) -> Usage | None:
    """What a contractor says that it spent in all, or None if what it says cannot be read."""
    try:
        return Usage.model_validate(content.get("usage") or {}) if isinstance(content, dict) else Usage()
    except ValueError:
        return None
