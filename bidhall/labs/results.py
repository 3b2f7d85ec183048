"""The table of results: one row for each cell, from what was saved of it."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from bidhall.labs import flags
from bidhall.labs.critical_path import critical_path
from bidhall.labs.design import Cell, Lab, Row
from bidhall.labs.outcomes import Saved
from bidhall.labs.scoring import final_answer, text_of
from bidhall.protocols.errors import InputError
from bidhall.protocols.events import Event
from bidhall.protocols.tasks import read_spending
from bidhall.protocols.text import as_text, cut, spreadsheet_text

FIRST = ("condition", "task", "repeat", "correct", "tokens")
USUAL: tuple[str, ...] = (
    "group",
    "status",
    "stop_reason",
    "dollars",
    "model_calls",
    "messages",
    "largest_context",
)
USUAL += ("seconds", "critical_path", "brain", "trace")
OTHERS = (
    "answer",
    "expected",
    "detail",
    "seed",
    "input_tokens",
    "output_tokens",
    "tool_calls",
    *flags.MEANINGS,
)


def chosen_columns(wanted: Sequence[str] | None, lab: Lab) -> dict[str, str]:
    """Each is a column's name, or HEADING=NAME."""
    known, chosen = (*FIRST, *lab.columns, *USUAL, *OTHERS), dict[str, str]()
    for text in wanted or (*FIRST, *lab.columns, *USUAL):
        heading, _, name = (part.strip() for part in text.rpartition("="))
        if name not in known:
            raise InputError(
                f"there is no column {name!r}; write NAME or HEADING=NAME, with one of {', '.join(known)}"
            )
        if (heading or name) in chosen:
            raise InputError(f"two columns are headed {heading or name!r}")
        chosen[heading or name] = name
    return chosen


def row_of(lab: Lab, cell: Cell, saved: Saved, events: Sequence[Event]) -> Row:
    problem, usage = cell.problem, saved.usage
    result = saved.result if saved.status == "done" else None
    contexts = [read_spending(event.data).usage.input_tokens for event in events if event.kind == "thought"]
    messages = [
        event.data for event in events if event.kind == "message" and event.data["verdict"] != "duplicate"
    ]
    asker = next((event.agent for event in events if event.kind == "run_started"), None)
    return {
        "condition": cell.condition.name,
        "task": problem.id,
        "repeat": cell.repeat,
        "correct": int(saved.status == "done" and lab.score(problem, result)),
        "tokens": usage.tokens,
        "group": problem.group,
        "status": saved.status,
        "stop_reason": saved.stop_reason,
        "dollars": usage.dollars,
        "model_calls": usage.steps,
        # Putting the task to the condition is the same for all, so only talk among its own agents counts.
        "messages": sum(len(m["receivers"]) for m in messages if asker not in (m["sender"], *m["receivers"])),
        "largest_context": max(contexts, default=0),
        "seconds": saved.seconds,
        "critical_path": critical_path(events),
        "brain": "+".join(usage.brains) or "none",
        "trace": f"logs/{cell.name}.txt",
        "answer": cut(final_answer(text_of(result)), 500),
        "expected": " | ".join(problem.answers),
        "detail": cut(saved.detail, 500),
        "seed": saved.seed,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "tool_calls": usage.tool_calls,
        "estimated_calls": usage.estimated_steps,
        **flags.flags(events),
        **lab.measure(problem, result, events),
    }


def as_csv(rows: Sequence[Row], columns: dict[str, str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row[name]) for name in columns.values()] for row in rows)
    return text.getvalue()


def _inert(value: Any) -> str:
    """A value as the text of a cell, which no spreadsheet runs as a formula."""
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    return "" if value is None else spreadsheet_text(as_text(value))
