"""The operator's commands: approvals, approve, deny, cancel and resume."""

from argparse import Namespace
from urllib.parse import quote, urlencode

from bidhall.agents.redaction import redact
from bidhall.cli import running
from bidhall.cli.asking import describe_approval
from bidhall.cli.inputs import budget_from
from bidhall.cli.origin import return_to
from bidhall.cli.summary import print_report
from bidhall.cli.terminal import note, say, say_json
from bidhall.federation.cancelling import cancel_run
from bidhall.federation.orders import Order, StillRunning, find_order, in_charge_of, require_order
from bidhall.federation.remote import call_each, call_hub
from bidhall.protocols.approvals import Approval
from bidhall.protocols.errors import InputError
from bidhall.protocols.text import as_text
from bidhall.registry import approvals as queue


def approvals(arguments: Namespace) -> bool:
    if arguments.hub:
        waiting = [approval for approval, _ in _waiting_on(arguments.hub).values()]
    else:
        waiting = queue.listed(status="pending")
    if arguments.json:
        say_json([approval.model_dump(mode="json") for approval in waiting])
    elif waiting:
        say("\n\n".join("\n".join(describe_approval(approval)) for approval in waiting))
    else:
        note("Nothing is waiting for you.")
    return True


def _waiting_on(hubs: str) -> dict[str, tuple[Approval, str]]:
    """By id, each with its hub. Joined hubs share a queue only if they share a home."""
    return {
        entry["id"]: (Approval.model_validate(entry), hub)
        for hub, entries in call_each(hubs, "/approvals").items()
        for entry in entries
    }


def decide(arguments: Namespace) -> bool:
    budget_from(arguments)  # A decision is final, so a mistake in the flags has to be found before it.
    id, words = as_text(arguments.id), redact(as_text(arguments.note))
    if arguments.hub:
        route = f"/approvals/{quote(id, safe='')}/{arguments.command}?{urlencode({'note': words})}"
        _, hub = _waiting_on(arguments.hub).get(id, (None, arguments.hub))
        approval = Approval.model_validate(call_hub(hub, "POST", route))
    else:
        approval = queue.decide(id, arguments.command == "approve", words)
    note(f"{approval.id} is {approval.status}.")

    order = find_order(approval.run) if approval.run else None
    if order is None or order.run != approval.run:
        note("Its run was not asked from here. If it has ended as waiting, resume it where it was.")
    elif order.report and order.report.status != "waiting":
        note(f"Run {order.run} has already ended: {order.report.status}.")
    elif arguments.no_resume or order.origin is None:
        note(f"Run {order.run} goes on when it is resumed.")
    elif _is_going(order):
        note(f"Run {order.run} is still going, and will take the answer up.")
    else:
        return _go_on(order, arguments)
    if arguments.json:
        say_json(approval.model_dump(mode="json"))
    return True


def _is_going(order: Order) -> bool:
    try:
        with in_charge_of(order.run, wait=2):
            return False
    except StillRunning:
        return True


def resume(arguments: Namespace) -> bool:
    return _go_on(require_order(arguments.run), arguments)


def _go_on(order: Order, arguments: Namespace) -> bool:
    """Start the run's agents as its command did, and carry on."""
    if order.report and order.report.status == "done":
        return print_report(order.report, arguments.json)
    if order.origin is None:
        raise InputError(
            f"run {order.run} was started from Python or by an MCP host; "
            "go on there, with `await federation.resume(...)` or the tool resume_run"
        )
    commands = {"demo": running.demo, "up": running.up, "solo": running.solo, "ask": running.ask}
    return commands[order.origin["command"]](return_to(order.origin, arguments), order)


def cancel(arguments: Namespace) -> bool:
    report = cancel_run(arguments.run)
    print_report(report, arguments.json)
    return report.status == "cancelled"
