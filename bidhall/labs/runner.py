"""Running cells. Each worker has a real hub of its own, and puts one cell's agents on it at a time."""

import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext

import anyio

from bidhall import __version__
from bidhall.agents.brains.specs import is_rules
from bidhall.agents.user_code import describe, unwrapped
from bidhall.federation.home import journals
from bidhall.federation.launcher import Federation
from bidhall.federation.report import RunReport
from bidhall.federation.venues import Venue, own_hub
from bidhall.labs.design import Cell
from bidhall.labs.experiment import Experiment
from bidhall.labs.folder import Folder
from bidhall.labs.isolation import isolated
from bidhall.labs.metering import Meter, Pace, brain_for
from bidhall.labs.outcomes import Saved
from bidhall.labs.sources import changed_file, differing_file
from bidhall.protocols.budget import Usage
from bidhall.protocols.definitions import with_own
from bidhall.protocols.errors import HubError
from bidhall.protocols.events import Event


class Outage(Exception):
    """The model could not be had. That says nothing of the condition, so the cell is left to be run again."""


async def run_cells(
    experiment: Experiment,
    cells: Iterable[Cell],
    folder: Folder,
    *,
    jobs: int,
    pace: Pace,
    max_calls: int | None = None,
    on_saved: Callable[[Cell, Saved], None],
) -> str | None:
    """Save each cell as it ends. Returns the reason for stopping short, if there is one."""
    reasons: list[str] = []
    sources = folder.sources()

    async def run(cell: Cell, venue: Venue) -> bool:
        if max_calls is not None and pace.calls >= max_calls:
            reasons.append(f"{pace.calls} model calls have been made, and --max-calls is {max_calls}")
        if reasons:
            return False
        recording = folder.recording(cell)
        recording.unlink(missing_ok=True)
        try:
            saved, events = await run_cell(experiment, cell, venue, Meter(pace, recording))
        except Outage as outage:
            recording.unlink(missing_ok=True)
            reasons.append(str(outage))
            return False
        changed = differing_file(saved.files, sources)
        if saved.status != "done":  # It may have failed for want of a file.
            changed = changed or changed_file(sources, experiment.base)
        if changed:
            recording.unlink(missing_ok=True)
            reasons.append(
                f"{changed} has changed since the agents first read it; go back to that, or choose another --out"
            )
            return False
        sources.update(saved.files)
        if recording.exists() and not recording.stat().st_size:
            recording.unlink()
        folder.save(cell, saved, events)
        on_saved(cell, saved)
        return True

    await on_hubs(experiment, cells, jobs, run)
    return reasons[0] if reasons else None


async def on_hubs(
    experiment: Experiment, cells: Iterable[Cell], jobs: int, run: Callable[[Cell, Venue], Awaitable[bool]]
) -> None:
    """Share the cells out among `jobs` workers. A worker stops when `run` returns False."""
    waiting, tables = list(cells)[::-1], with_own(experiment.lab.protocols)

    async def work(number: int) -> None:
        async with own_hub(journals() / f"worker-{number}.db", "hub-lab", tables, None) as venue:
            while waiting and await run(waiting.pop(), venue):
                pass

    with unwrapped():
        async with anyio.create_task_group() as workers:
            for number in range(min(jobs, len(waiting))):
                workers.start_soon(work, number)


async def run_cell(
    experiment: Experiment, cell: Cell, venue: Venue, meter: Meter
) -> tuple[Saved, list[Event]]:
    with isolated(experiment) as sources:
        saved, events = await _attempt(experiment, cell, venue, meter)
    return saved.model_copy(update={"files": sources.digests()}), events


async def _attempt(
    experiment: Experiment, cell: Cell, venue: Venue, meter: Meter
) -> tuple[Saved, list[Event]]:
    trial, start = cell.trial(experiment.seed), time.monotonic()
    chosen = brain_for(experiment.brain, experiment.lab, cell, trial.seed)
    federation = None
    try:
        agents = cell.condition.agents(trial)
        for agent in agents:
            # The user's own rules are not swapped for the general ones.
            keeps_own = experiment.brain == "rules" and not experiment.lab.rules and is_rules(agent.brain)
            agent.brain = meter.fitted(agent.brain if chosen is None or keeps_own else chosen)
        federation = Federation(*agents, shared=True, seed=trial.seed)
        federation._open_venue = lambda watcher: nullcontext(venue)
        async with federation:
            start = time.monotonic()
            report = await federation.run(cell.condition.skill, trial.input, budget=experiment.budget())
            seconds = time.monotonic() - start
    except HubError:
        raise
    except Exception as error:  # Leaving a crash out of the results would flatter its condition.
        report, seconds = (
            RunReport("", "failed", "crashed", None, Usage(), describe(error)),
            time.monotonic() - start,
        )
    if meter.outages:
        raise Outage(str(next(iter(meter.outages.values()))))
    saved = Saved(
        bidhall=__version__,
        condition=cell.condition.name,
        task=cell.problem.id,
        repeat=cell.repeat,
        seed=trial.seed,
        status=report.status,
        stop_reason=report.stop_reason,
        detail=report.detail,
        result=report.result,
        usage=report.usage,
        seconds=round(seconds, 3),
        prompts=dict(sorted(meter.prompts.items())),
    )
    return saved, list(venue.events(federation._id)) if federation else []
