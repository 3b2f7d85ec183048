"""What a report says, in order."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from bidhall.labs import flags
from bidhall.labs.comparison import Comparison, Difference, wasted
from bidhall.labs.design import Row
from bidhall.labs.experiment import Experiment
from bidhall.labs.folder import Manifest
from bidhall.labs.report import plots
from bidhall.labs.report.blocks import Block, Heading, Link, Paragraph, Plot, Table
from bidhall.protocols.text import as_text, cut

MEASURES = {
    "correct": "Success",
    "tokens": "Tokens",
    "dollars": "Dollars",
    "model_calls": "Model calls",
    "messages": "Messages",
    "largest_context": "Largest context",
    "seconds": "Wall time (s)",
    "critical_path": "Critical path",
}
PLOTTED_GROUPS = 12

RULES = (
    "The brain was rules, which is not a model. This report shows the structure and the estimated cost of each "
    "design, not a model's ability."
)
METHOD = (
    "Each condition is compared with the baseline on the same tasks. A task's repeats are averaged first, since they "
    "are not independent. The intervals are Student's t at 95%; for success, one imagined win and one imagined loss "
    "are added, so that a few tasks cannot look like certainty. A condition is called better or worse only if "
    "both that test and the exact sign-flip test pass Holm's correction for all the comparisons here, so an interval "
    "can miss zero and still be inconclusive. Inconclusive does not mean equal."
)


def caveats(experiment: Experiment, rows: Sequence[Row], planned: int) -> list[str]:
    brains = sorted({name for row in rows for name in row["brain"].split("+")} - {"none"})
    lines = [f"{RULES} {experiment.lab.rules_note}".strip()] if "rules" in brains else []
    if models := [name for name in brains if name != "rules"]:
        lines.append(f"The brain was {' and '.join(models)}.")
        if any(name.startswith("replay:") for name in models):
            lines[-1] += " A replay costs nothing, and its wall times are not the model's."
        elif any(row["estimated_calls"] for row in rows):
            lines[-1] += " Some of the tokens are estimates."
    if crashed := [row for row in rows if row["stop_reason"] in ("task_failed", "crashed")]:
        lines.append(
            f"Code raised an error in these runs, which count as wrong: {_tally(crashed)}. "
            f"The first: {crashed[0]['detail']}"
        )
    if starved := [row for row in rows if row["budget_stops"]]:
        lines.append(
            f"A budget stopped some agent in these runs: {_tally(starved)}. A subagent gets only a share, so that can "
            "happen while the run has plenty left."
        )
    if len(rows) < planned:
        lines.append(
            f"Only {len(rows):,} of {planned:,} cells have been run. Do not stop a lab on seeing its verdict."
        )
    return lines or ["No brain was called."]


def summary_table(rows: Sequence[Row]) -> Table:
    """The mean of each measure, for each group and condition."""
    kinds: dict[tuple[str, str], list[Row]] = {}
    for group in dict.fromkeys(row["group"] for row in rows):
        for row in rows:
            if row["group"] == group:
                kinds.setdefault((group, row["condition"]), []).append(row)
    lines = [
        [*kind, str(len(own)), *(_mean(own, column) for column in MEASURES)] for kind, own in kinds.items()
    ]
    return _without_empty_groups(Table(["Tasks", "Condition", "Runs", *MEASURES.values()], lines))


def contents(
    experiment: Experiment,
    manifest: Manifest,
    rows: Sequence[Row],
    comparisons: Sequence[Comparison],
    planned: int,
    verdict: str,
) -> list[Block]:
    lab = experiment.lab
    groups = list(dict.fromkeys(each.group for each in comparisons))[:PLOTTED_GROUPS]
    plotted = [row for row in rows if row["group"] in groups] or [row | {"group": ""} for row in rows]
    blocks: list[Block] = [
        *([Paragraph(lab.aim)] if lab.aim else []),
        Paragraph(verdict, is_key=True),
        *map(Paragraph, filter(None, [wasted(comparisons), *caveats(experiment, rows, planned)])),
        Table(["Condition", "What it is"], [[each.name, each.description] for each in lab.conditions]),
        *lab.exhibits(rows),
    ]
    if lab.conclusion:
        return [*blocks, *_provenance(experiment, manifest), Heading("Every run"), _runs(rows)]
    blocks += [
        Heading("Results"),
        summary_table(rows),
        Plot(
            "measures",
            "The mean of each measure in one run. The largest context is in tokens. The critical path is the longest "
            "chain of model calls that had to wait for one another.",
            plots.means(plotted, MEASURES),
        ),
        Plot(
            "cost",
            "Success against cost. Higher and further left is better.",
            plots.success_against_cost(plotted),
        ),
    ]
    if comparisons:
        shown = [each for each in comparisons if each.group in groups]
        caption = "Mean differences from the baseline, with 95% intervals. Coloured ones are clear."
        blocks += [Heading("Paired differences"), _comparisons(comparisons)]
        blocks += [Plot("differences", caption, plots.differences(shown)), Paragraph(METHOD)]
    return [*blocks, *_failures(rows), *_provenance(experiment, manifest), Heading("Every run"), _runs(rows)]


def _tally(rows: Sequence[Row]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(row["condition"] for row in rows).items())


def _mean(rows: Sequence[Row], column: str) -> str:
    if any(row[column] is None for row in rows):
        return "unknown"
    shapes = {
        "correct": ".0%",
        "dollars": ".4f",
        "tokens": ",.0f",
        "largest_context": ",.0f",
        "seconds": ".2f",
    }
    return format(fmean(row[column] for row in rows), shapes.get(column, ",.1f"))


def _without_empty_groups(table: Table) -> Table:
    if any(row[0] for row in table.rows):
        return table
    return Table(table.header[1:], [row[1:] for row in table.rows])


def _comparisons(comparisons: Sequence[Comparison]) -> Table:
    def interval(found: Difference, shape: str) -> str:
        return format(found.mean, shape) + (
            "" if found.low is None else f" ({found.low:{shape}} to {found.high:{shape}})"
        )

    header = ["Tasks", "Condition", "Baseline", "Pairs", "Success", "Tokens", "In success"]
    lines = [
        [
            c.group,
            c.condition,
            c.baseline,
            str(c.tasks),
            interval(c.success, "+.0%"),
            interval(c.tokens, "+,.0f"),
            c.outcome,
        ]
        for c in comparisons
    ]
    return _without_empty_groups(Table(header, lines))


def _failures(rows: Sequence[Row]) -> list[Block]:
    lines: list[list[str | Link]] = []
    endings = Counter(row["stop_reason"] for row in rows if row["status"] != "done")
    signs = [
        (name.replace("_", " "), meaning, [row for row in rows if row[name]])
        for name, meaning in flags.MEANINGS.items()
    ]
    signs += [
        (
            f"ended: {reason}",
            "the run gave no result, and counts as wrong",
            [r for r in rows if r["stop_reason"] == reason],
        )
        for reason, _ in endings.most_common()
    ]
    for name, meaning, showing in signs:
        lines.append(
            [name, meaning, _tally(showing) or "none", Link("trace", showing[0]["trace"]) if showing else ""]
        )
    return [
        Heading("What the traces show"),
        Paragraph("These are found mechanically. Each is a reason to read the trace, not a proof."),
        Table(["Sign", "Meaning", "Runs that show it", "Example"], lines),
    ]


def _provenance(experiment: Experiment, manifest: Manifest) -> list[Block]:
    lab = experiment.lab
    times = f"{lab.repeats} time(s)" if experiment.only is None else f"up to {lab.repeats} time(s)"
    facts = {
        "Seed": str(experiment.seed),
        "Tasks and repeats": f"{len(lab.problems):,} tasks, each run {times} in each of its conditions",
        "Budget of each run": ", ".join(f"{name} {as_text(limit)}" for name, limit in lab.budget.items())
        or "none",
        "Settings": ", ".join(f"{name} = {as_text(value)}" for name, value in lab.settings.items()) or "none",
        "Begun": f"{manifest.started}, with bidhall {manifest.bidhall} on Python {manifest.python}",
        "Prompts": "cells/ has each run's seed and instructions, and recordings/ any request to a model",
    }
    return [Heading("How it was run"), Table(["What", "Value"], list(facts.items()))]


def _runs(rows: Sequence[Row]) -> Table:
    lines: list[list[str | Link]] = [
        [
            row["condition"],
            Link(row["task"], row["trace"]),
            str(row["repeat"]),
            "yes" if row["correct"] else "no",
            cut(row["answer"] if row["status"] == "done" else f"({row['stop_reason']})", 60),
            cut(row["expected"], 60),
            f"{row['tokens']:,}",
            ", ".join(name.replace("_", " ") for name in flags.MEANINGS if row[name]),
        ]
        for row in rows
    ]
    header = ["Condition", "Task", "Repeat", "Correct", "Answer", "Expected", "Tokens", "Signs"]
    return Table(header, lines, f"All {len(rows):,} runs, each linked to its trace")
