"""The commands that read past runs: runs and trace."""

from argparse import Namespace
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from bidhall.classroom.student_runs import StudentRuns
from bidhall.cli.terminal import note, say, say_exactly, say_json, table
from bidhall.federation.history import find_run, past_runs
from bidhall.federation.home import no_such_run, run_meant
from bidhall.federation.mermaid import sequence_diagram
from bidhall.federation.narration import narrate
from bidhall.protocols.codecs.texts import from_event, write_message
from bidhall.protocols.errors import HubError
from bidhall.protocols.events import Event
from bidhall.protocols.text import as_text, printable


class Trace(NamedTuple):
    id: str
    start: float
    events: Iterable[Event]
    viewer: str | None = None
    """The student whose part of the run this is, or None if it is whole."""


def runs(arguments: Namespace) -> bool:
    listed = [run.listing() for run in past_runs()]
    if (hub := StudentRuns.from_environment()) and (on_hub := _listed_by(hub)):
        listed = _by_time(on_hub + listed)
    if arguments.json:
        say_json(listed)
    elif listed:
        rows = [
            [
                run["run"],
                run["started"][:19].replace("T", " "),
                run["status"],
                run["skill"] or "",
                _brief(run["input"]),
            ]
            for run in listed
        ]
        say(table(["run", "started", "status", "skill", "input"], rows))
    else:
        note("There are no runs yet. Try: bidhall demo")
    return True


def _brief(value: Any) -> str:
    text = " ".join(as_text("" if value is None else value).split())
    return text if len(text) <= 50 else f"{text[:47]}..."


def trace(arguments: Namespace) -> bool:
    run = _chosen(arguments.run)
    if arguments.otlp is not None:
        from bidhall.bridges.otlp import send_spans

        count, trace_id = send_spans(list(run.events), arguments.otlp)
        say(f"Sent {count:,} spans of run {run.id}, as trace {trace_id}.")
    elif arguments.format == "html":
        from bidhall.console.pages import standalone

        say_exactly(standalone(run.id, list(run.events), run.viewer))
    elif arguments.format == "mermaid":
        say_exactly(sequence_diagram(run.events))
    else:
        _event_by_event(run, arguments.format)
    return True


def _chosen(id: str | None) -> Trace:
    """A student has runs in two places: this home, and the class's hub."""
    hub = StudentRuns.from_environment()
    if hub and (on_hub := _listed_by(hub)):
        runs = _by_time(on_hub + [run.listing() for run in past_runs()])
        ids = [run["run"] for run in runs]
        meant = ids[-1] if id is None else id and run_meant(id, ids)
        if not meant:
            raise no_such_run(id)
        if (id := meant) in {run["run"] for run in on_hub}:
            events, student = list(hub.events(id)), hub.student()
            note(f"Run {id} is on the class's hub. This is what {student} may see of it.")
            return Trace(id, events[0].time if events else 0, events, student)
    run = find_run(id)
    return Trace(run.id, run.started.time, run.events())


def _listed_by(hub: StudentRuns) -> list[dict[str, Any]]:
    try:
        return hub.listings()
    except HubError as error:
        note(f"The runs on the class's hub are left out: {error}")
        return []


def _by_time(listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each once, since the hub's home may be this one."""
    distinct = {run["run"]: run for run in listed}.values()
    return sorted(distinct, key=lambda run: datetime.fromisoformat(run["started"]))


def _event_by_event(run: Trace, format: str) -> None:
    for event in run.events:
        if format == "jsonl":
            say_json(event.as_json(), indent=None)
        elif format == "text":
            say(printable(narrate(event, run.start)))
        elif event.kind == "message":
            say_exactly(write_message(from_event(event.data), "fipa"))
