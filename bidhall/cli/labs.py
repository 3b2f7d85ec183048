"""The command that runs a lab."""

import sys
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict

import anyio

from bidhall.agents.brains.specs import load_brain
from bidhall.cli.interrupts import on_interrupt, run_async
from bidhall.cli.lab_options import chosen_folder, recipe_from, replayed_whole
from bidhall.cli.terminal import animate, note, say, say_json, table
from bidhall.labs.catalogue import NAMES, built_in
from bidhall.labs.design import Cell
from bidhall.labs.estimate import Estimate, estimate, kind_of
from bidhall.labs.experiment import Experiment, prepare
from bidhall.labs.folder import Folder, Manifest
from bidhall.labs.isolation import own_home
from bidhall.labs.metering import Pace
from bidhall.labs.outcomes import Saved
from bidhall.labs.report.blocks import Table
from bidhall.labs.runner import run_cells
from bidhall.labs.saved_cells import with_saved_cells
from bidhall.protocols.errors import InputError


def lab(arguments: Namespace) -> bool:
    if arguments.list:
        return _list_labs(arguments.json)
    recipe = recipe_from(arguments)
    with own_home():
        with redirect_stdout(sys.stderr):
            experiment = prepare(recipe)
        folder = chosen_folder(arguments, experiment)
        if experiment.brain == "rules" and experiment.lab.needs_a_model and not arguments.rescore:
            raise InputError(
                "the rules brain cannot attempt a file of tasks: it knows only this lab's own three families; "
                "give --brain a model, such as anthropic:claude-haiku-4-5 or openai:MODEL"
            )
        if arguments.animate and not experiment.lab.films:
            raise InputError("only the labs vacuum and cleaners have routes to animate")
        folder.check(experiment, rescoring=arguments.rescore)
        with redirect_stdout(sys.stderr):
            for source in filter(None, (replayed_whole(arguments), folder)):
                experiment = with_saved_cells(experiment, source)
        if arguments.estimate:
            folder.check(experiment)
            expected, _ = _look_ahead(experiment, folder)
            say_json(asdict(expected)) if arguments.json else say(_in_words(expected, experiment))
            return True
        with folder.held(experiment, rescoring=arguments.rescore) as manifest:
            stopped = None if arguments.rescore else _run(experiment, folder, arguments)
            return _conclude(experiment, folder, manifest, stopped, arguments)


def _list_labs(as_json: bool) -> bool:
    labs = {name: built_in(name) for name in NAMES}
    if as_json:
        say_json(
            [
                {"name": name, "aim": each.AIM, "settings": each.Settings().model_dump()}
                for name, each in labs.items()
            ]
        )
    else:
        say(table(["lab", "its question"], [(name, each.AIM) for name, each in labs.items()]))
    return True


def _look_ahead(experiment: Experiment, folder: Folder) -> tuple[Estimate, list[Cell]]:
    done, left = defaultdict(list), []
    for cell in experiment.cells():
        if saved := folder.saved(cell):
            done[kind_of(cell)].append(saved.usage)
        else:
            left.append(cell)
    return run_async(lambda: estimate(experiment, left, done)), left


def _in_words(expected: Estimate, experiment: Experiment) -> str:
    if not expected.cells:
        return "Every cell has been run."
    cost = "an unknown price (see --price)" if expected.dollars is None else f"${expected.dollars:,.2f}"
    names = {"steps": "calls", "tokens": "tokens", "dollars": "dollars"}
    most = " and ".join(f"{limit:,.10g} {names[name]}" for name, limit in expected.most.items())
    return (
        f"{expected.cells:,} cells to run, brain {experiment.brain or 'as declared'}: about {expected.calls:,} model "
        f"calls, {expected.tokens:,} tokens and {cost}, going by {expected.basis}. "
        + (f"Their budgets allow {most} at most." if most else "No budget limits them.")
    )


def _run(experiment: Experiment, folder: Folder, arguments: Namespace) -> str | None:
    """Returns the reason for stopping short, if there is one."""
    if experiment.brain and not experiment.brain.startswith("replay:"):
        load_brain(experiment.brain)  # A missing key is reported before anything else is done.
    expected, cells = _look_ahead(experiment, folder)
    note(_in_words(expected, experiment))
    if not cells:
        return None
    if not (expected.is_free or arguments.yes):
        if not sys.stdin.isatty():
            raise InputError(
                "this lab may cost money, and there is no terminal to ask at; add --yes to go ahead"
            )
        note("Go ahead? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return "you chose not to go ahead"

    async def work() -> str | None:
        with anyio.CancelScope() as scope, on_interrupt(scope.cancel):
            pace, progress = Pace(arguments.rate), _progress(len(cells))
            return await run_cells(
                experiment,
                cells,
                folder,
                jobs=arguments.jobs,
                pace=pace,
                max_calls=arguments.max_calls,
                on_saved=progress,
            )
        return "it was interrupted"

    return run_async(work)


def _progress(total: int) -> Callable[[Cell, Saved], None]:
    count, start, shown = 0, time.monotonic(), time.monotonic()

    def show(cell: Cell, saved: Saved) -> None:
        nonlocal count, shown
        count, now = count + 1, time.monotonic()
        if now - shown >= 1 or count == total:
            shown, left = now, (now - start) / count * (total - count)
            what = f"{cell.condition.name} on {cell.problem.id}: {saved.stop_reason}"
            note(
                f"{count:>{len(str(total))}}/{total}  {what}"
                + (f"; about {left:,.0f} s left" if left >= 1 else ""),
                "dim",
            )

    return show


def _conclude(
    experiment: Experiment, folder: Folder, manifest: Manifest, stopped: str | None, arguments: Namespace
) -> bool:
    from bidhall.labs.comparison import wasted  # These bring in scipy and matplotlib.
    from bidhall.labs.report.contents import caveats, summary_table
    from bidhall.labs.report.writing import write_report

    with redirect_stdout(sys.stderr):
        found = write_report(experiment, folder, manifest)
    said, is_complete = found.verdict, len(found.rows) == found.planned
    if arguments.animate and experiment.lab.films:
        for title, pictures in experiment.lab.films(found.rows).items():
            animate(title, pictures)
    if arguments.json:
        say_json(
            {
                "lab": experiment.lab.name,
                "status": "done" if is_complete else "stopped",
                "detail": stopped or "",
                "brains": sorted({row["brain"] for row in found.rows} - {"none"}),
                "out": str(folder.path),
                "cells": len(found.rows),
                "planned": found.planned,
                "verdict": said,
                "comparisons": [asdict(each) for each in found.comparisons],
            }
        )
    elif found.rows:
        own = experiment.lab.exhibits(found.rows) if experiment.lab.conclusion else []
        summary = next((block for block in own if isinstance(block, Table)), None) or summary_table(
            found.rows
        )
        say(f"\n{table(summary.header, summary.rows)}\n")
        say(
            "\n".join(
                filter(
                    None, [said, wasted(found.comparisons), *caveats(experiment, found.rows, found.planned)]
                )
            )
        )
        say(f"Open {folder.path / 'report.html'}. The table is results.csv, beside it.")
    if stopped:
        note(f"Stopped with {found.planned - len(found.rows):,} cells to go: {stopped}.", "yellow")
        note("Nothing that was finished is lost. The same command goes on from here.")
    return is_complete
