"""The flags with which a hub offers models to a class, and the command `quota`.

The parser imports this module, so the rest of bidhall is imported only once a command runs.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from bidhall.protocols.errors import InputError

if TYPE_CHECKING:
    from bidhall.classroom.gateway.models import Models
    from bidhall.registry.server import HubServer


def add_hub_arguments(hub: ArgumentParser) -> None:
    models = hub.add_argument_group("models for a class, on your own key")
    models.add_argument(
        "--model", action="append", default=[], metavar="SPEC", help="allow anthropic:MODEL or openai:MODEL"
    )
    models.add_argument(
        "--quota-tokens", type=_tokens, metavar="N", help="for each student (at first: 1000000)"
    )
    models.add_argument(
        "--quota-dollars", type=_microdollars, metavar="D", help="for each student (at first: 5)"
    )
    models.add_argument(
        "--price",
        action="append",
        default=[],
        metavar="SPEC=IN,OUT",
        help="a model's dollars for a million tokens",
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("student", nargs="?", metavar="STUDENT", help="default: the whole class")
    parser.add_argument("--tokens", type=_tokens, metavar="N", help="set the quota of tokens")
    parser.add_argument("--dollars", type=_microdollars, metavar="D", help="set the quota of dollars")
    parser.add_argument("--reset", action="store_true", help="start the quota afresh; the totals stay")
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def _tokens(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 12):
        raise ArgumentTypeError(f"{text!r} is not a number of tokens; write it as 200000")
    return int(text)


def _microdollars(text: str) -> int:
    with suppress(ValueError):
        if 0 <= float(text) <= 1e6:
            return round(float(text) * 1e6)
    raise ArgumentTypeError(f"{text!r} is not an amount of dollars; write it as 2.50")


def offer_models(server: "HubServer", arguments: Namespace) -> list[str]:
    """Add the gateway's routes if the flags ask for it. Returns the lines to tell the operator."""
    if not arguments.model:
        if arguments.price or (arguments.quota_tokens, arguments.quota_dollars) != (None, None):
            raise InputError("a quota or a price needs a model to offer; add --model anthropic:MODEL")
        return []
    if (roster := server.access.roster) is None:
        raise InputError("--model needs a class, because each student has a quota; add --roster FILE")

    from bidhall.classroom.gateway.ledger import Ledger
    from bidhall.classroom.gateway.routes import Gateway

    models, ledger = _checked_models(server, arguments), Ledger()
    ledger.set_quota(None, arguments.quota_tokens, arguments.quota_dollars)
    Gateway(server, models, ledger)
    tokens, microdollars = ledger.class_quota()
    dollars, students = microdollars / 1e6, sum(entry.is_active for entry in roster.entries())
    lines = [
        f"It offers {', '.join(model.spec for model in models.offered)}, with a student's token as the key. "
        f"The base URL is the hub's for the anthropic SDK, and the hub's with /v1 for the openai SDK.",
        f"The class's quota is {tokens:,} tokens and ${dollars:,.2f} each, or ${dollars * students:,.2f} in all.",
    ]
    if unpriced := [model.spec for model in models.offered if model.tariff is None]:
        lines.append(f"Only tokens limit {', '.join(unpriced)}: the price is unknown, and --price gives one.")
    return lines


def _checked_models(server: "HubServer", arguments: Namespace) -> "Models":
    from bidhall.classroom.gateway.models import Models
    from bidhall.cli.inputs import price_of
    from bidhall.protocols.budget import Budget

    models = Models(arguments.model, Budget(prices=dict(map(price_of, arguments.price))).prices)
    for model in models.offered:
        if server.access.student_of(model.provider.endpoint.key):
            prefix = model.provider.sdk.upper()
            raise InputError(
                f"{prefix}_API_KEY is a student's token; set it and {prefix}_BASE_URL to the provider's"
            )
        if model.tariff is None and arguments.quota_dollars is not None:
            raise InputError(
                f"--quota-dollars needs the price of {model.spec}; add --price {model.spec}=IN,OUT"
            )
    return models


def quota(arguments: Namespace) -> bool:
    from bidhall.classroom.gateway.ledger import Ledger, ledger_file
    from bidhall.cli.terminal import say, say_json, table
    from bidhall.federation.enrolment import named
    from bidhall.registry.roster import Roster

    if not ledger_file().exists():
        raise InputError(
            f"no hub has offered a model from {ledger_file().parent}; "
            "start one with `bidhall hub --roster FILE --model SPEC`, or set BIDHALL_HOME to the hub's"
        )
    with closing(Roster()) as roster:
        student = None if arguments.student is None else named(roster, [arguments.student])[0].student
        students = [student] if student else [entry.student for entry in roster.entries()]
    with closing(Ledger()) as ledger:
        ledger.set_quota(student, arguments.tokens, arguments.dollars)
        if arguments.reset:
            ledger.reset(student)
        accounts = {name: account.as_json() for name, account in ledger.accounts(students).items()}
    if arguments.json:
        say_json({"students": accounts})
        return True
    rows = [
        [
            name,
            a["calls"],
            a["input_tokens"],
            a["output_tokens"],
            _money(a["dollars"]),
            a["tokens_left"],
            _money(a["dollars_left"]),
        ]
        for name, a in accounts.items()
    ]
    say(table(["student", "calls", "tokens in", "tokens out", "cost", "tokens left", "money left"], rows))
    return True


def _money(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:,.4f}"
