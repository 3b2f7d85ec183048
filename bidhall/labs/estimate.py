"""What the cells still to be run are likely to cost, before any of them is."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import fmean

from bidhall.agents import tokens
from bidhall.agents.brains.brain import Brain
from bidhall.agents.brains.function import FunctionBrain
from bidhall.agents.prices import tariff_of
from bidhall.federation.venues import Venue
from bidhall.labs.design import Cell
from bidhall.labs.experiment import Experiment
from bidhall.labs.metering import Meter, Pace, brain_for
from bidhall.labs.runner import on_hubs, run_cell
from bidhall.protocols.budget import Usage
from bidhall.protocols.text import as_text

Kind = tuple[str, str]
"""A condition, and a group of tasks."""

REHEARSALS = 4
"""Of each kind of cell."""
GUESSED_INPUT, GUESSED_OUTPUT = 500, 100
"""Tokens in a call, besides the task's own text."""


@dataclass(frozen=True)
class Estimate:
    cells: int
    calls: int
    tokens: int
    dollars: float | None
    """None if a brain's price is unknown."""
    basis: str
    most: dict[str, float]
    """What the budgets of these cells add up to."""
    is_free: bool
    """Whether no call could cost anything, however many are made."""


def kind_of(cell: Cell) -> Kind:
    return cell.condition.name, cell.problem.group


async def estimate(
    experiment: Experiment, cells: Sequence[Cell], done: Mapping[Kind, list[Usage]]
) -> Estimate:
    """Cells of the same kind that are done are the best guide. The next best is a rehearsal with the rules."""
    brains = {cell.condition.name: cell for cell in cells}
    tariffs = {
        name: tariff_of(_dearest(experiment, cell), experiment.budget().prices)
        for name, cell in brains.items()
    }
    known, basis = defaultdict(list, done), ["the cells already run"] if done else []
    unknown: dict[Kind, list[Cell]] = defaultdict(list)
    for cell in cells:
        if not known[kind_of(cell)]:
            unknown[kind_of(cell)].append(cell)
    samples = [cell for own in unknown.values() for cell in Random(0).sample(own, min(len(own), REHEARSALS))]

    async def rehearse(cell: Cell, venue: Venue) -> bool:
        saved, _ = await run_cell(replace(experiment, brain="rules"), cell, venue, Meter(Pace(None), None))
        known[kind_of(cell)].append(saved.usage)
        return True

    if samples and experiment.lab.rules and not experiment.lab.needs_a_model:
        await on_hubs(experiment, samples, 4, rehearse)
        basis.append("a rehearsal with the rules")
    elif samples:
        basis.append("a guess at each condition's calls")

    means = {kind: _mean(usages) for kind, usages in known.items() if usages}
    calls, total, microdollars = 0.0, 0.0, 0
    for cell in cells:
        steps, read, written = means.get(kind_of(cell)) or _guess(cell, experiment.lab.budget.get("steps"))
        calls, total = calls + steps, total + read + written
        if tariff := tariffs[
            cell.condition.name
        ]:  # Call by call, since a long prompt may have a higher price.
            microdollars += round(
                steps * tariff(round(read / (steps or 1)), round(written / (steps or 1)), 0, 0)
            )
    limits = experiment.lab.budget
    most: dict[str, float] = {
        name: limits[name] * len(cells) for name in ("steps", "tokens", "dollars") if name in limits
    }
    dollars = microdollars / 1e6 if all(tariffs.values()) else None
    is_free = all(tariff and not tariff(1_000_000, 1_000_000, 0, 0) for tariff in tariffs.values())
    return Estimate(len(cells), round(calls), round(total), dollars, " and ".join(basis), most, is_free)


def _dearest(experiment: Experiment, cell: Cell) -> Brain:
    if re.fullmatch("(anthropic|openai):.+", experiment.brain or ""):  # Pricing a model needs no key.
        named = FunctionBrain(str, name=experiment.brain or "")
        named.free = False
        return named
    if chosen := brain_for(experiment.brain, experiment.lab, cell, 0):
        return chosen
    brains = [agent.brain for agent in cell.condition.agents(cell.trial(0))]
    prices = experiment.budget().prices
    return max(
        brains, key=lambda brain: tariff(1000, 100, 0, 0) if (tariff := tariff_of(brain, prices)) else 1e18
    )


def _mean(usages: list[Usage]) -> tuple[float, float, float]:
    steps, read, written = zip(*((u.steps, u.input_tokens, u.output_tokens) for u in usages), strict=True)
    return fmean(steps), fmean(read), fmean(written)


def _guess(cell: Cell, most_calls: int | None) -> tuple[float, float, float]:
    """Every call is taken to carry the task, and a quarter of its documents."""
    text = len(as_text(cell.problem.input)) + len(as_text(cell.problem.world)) // 4
    calls = cell.condition.calls if most_calls is None else min(cell.condition.calls, most_calls)
    return calls, calls * (tokens.estimate(text) + GUESSED_INPUT), calls * GUESSED_OUTPUT
