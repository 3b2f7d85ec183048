"""The command that runs a federation on a virtual clock: one seed in full, or many in search of a fault."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict, fields
from typing import Any

from bidhall.cli.inputs import budget_from, checked_goal
from bidhall.cli.quoting import command_line
from bidhall.cli.summary import print_report
from bidhall.cli.terminal import note, say, say_json
from bidhall.demos.catalogue import load_demo
from bidhall.federation.declared import Declared
from bidhall.federation.modules import loading_afresh
from bidhall.federation.narration import narrate
from bidhall.federation.plan import read_plan
from bidhall.federation.simulation.determinism import EPOCH
from bidhall.federation.simulation.faults import MIXED, Faults
from bidhall.federation.simulation.world import Scenario, Simulation, simulate
from bidhall.federation.typed_input import input_for
from bidhall.protocols.errors import InputError
from bidhall.protocols.text import printable
from bidhall.storage import user_path

_BUDGET_FLAGS = ("max_brain_calls", "max_tool_calls", "max_tokens", "max_dollars", "max_seconds", "max_depth")


def sim(arguments: Namespace) -> bool:
    if arguments.seeds is not None and arguments.seeds < 1:
        raise InputError("--seeds must be at least 1")
    if not 0 < arguments.horizon < 1e7:
        raise InputError("--horizon is a number of seconds above 0 and below 10,000,000")
    if arguments.format == "jsonl" and (arguments.json or arguments.seeds):
        raise InputError(
            "--format jsonl prints the events of one seed, so it goes with neither --json nor --seeds"
        )
    given = {
        each.name: value for each in fields(Faults) if (value := getattr(arguments, each.name)) is not None
    }
    faults = MIXED if arguments.seeds and not given else Faults(**given)

    def run(seed: int) -> Simulation:
        with redirect_stdout(sys.stderr), loading_afresh():
            return simulate(lambda: _scenario(arguments), seed, faults, arguments.horizon)

    return _hunt(run, arguments, faults) if arguments.seeds else _show(run(arguments.seed), arguments)


def _scenario(arguments: Namespace) -> Scenario:
    if not (arguments.name.lower().endswith(".toml") or user_path(arguments.name).is_file()):
        demo = load_demo(arguments.name)
        goal = checked_goal(demo.GOAL if arguments.goal is None else arguments.goal)
        return Scenario(
            demo.agents(arguments.brain or "rules", arguments.data), demo.SKILL, goal, budget_from(arguments)
        )
    if arguments.data:
        raise InputError("--data is for a demo; a federation file names its own folders")
    for key, entry in read_plan(user_path(arguments.name)).agents.items():
        if entry.mcp or entry.a2a:
            raise InputError(
                f"{key} needs a real {'MCP server' if entry.mcp else 'A2A agent'}, and cannot be simulated"
            )
    declared = Declared(user_path(arguments.name), arguments.brain)
    if (text := declared.plan.goal if arguments.goal is None else arguments.goal) is None:
        raise InputError("a simulation needs a goal; give a GOAL, here or in the file")
    agents = [agent for group in declared.agents.values() for agent in group]
    input = input_for([agent.card for agent in agents], declared.skill, checked_goal(text))
    budget = budget_from(arguments, **declared.plan.budget.model_dump(exclude_none=True))
    return Scenario(agents, declared.skill, input, budget, declared.protocols)


def _show(simulation: Simulation, arguments: Namespace) -> bool:
    report = simulation.report
    if arguments.json:
        ending = report.as_json() if report else {"status": None}
        say_json(
            ending | {"seed": simulation.seed, "faults": _faults_in(simulation), "broken": simulation.broken}
        )
    elif arguments.format == "jsonl":
        for event in simulation.events:
            say_json(event.as_json(), indent=None)
    else:
        for event in simulation.events:
            say(printable(narrate(event, EPOCH)))
        if report:
            print_report(report, as_json=False, is_stored=False)
    for problem in simulation.broken:
        note(f"Broken: {problem}", "red")
    if not simulation.broken:
        note(f"Seed {simulation.seed} broke no invariant.")
    return not simulation.broken


def _hunt(run: Callable[[int], Simulation], arguments: Namespace, faults: Faults) -> bool:
    endings, struck, brains = Counter[str](), Counter[str](), set[str]()
    first_failure = ""
    note(f"Trying {arguments.seeds:,} seeds with {' '.join(_fault_flags(faults)) or 'no faults'}")
    for seed in range(arguments.seed, arguments.seed + arguments.seeds):
        simulation = run(seed)
        report = simulation.report
        endings[f"{report.status} ({report.stop_reason})" if report else "unfinished"] += 1
        struck.update(_faults_in(simulation))
        brains.update(report.usage.brains if report else ())
        first_failure = first_failure or (report.detail if report and report.status == "failed" else "")
        if simulation.broken:
            break
        if endings.total() % 100 == 0:
            note(f"{endings.total():,} seeds so far", "dim")
    if first_failure and all(ending.startswith("failed") for ending in endings):
        note(f"Every run failed, so the hunt shows little. The first: {first_failure}", "yellow")
    found: dict[str, Any] = {"seed": None, "broken": simulation.broken, "command": None}
    if simulation.broken:
        found |= {"seed": seed, "command": _command(arguments, seed, faults)}
    if arguments.json:
        say_json(
            {
                "seeds": endings.total(),
                "endings": endings,
                "faults": struck,
                "brains": sorted(brains),
                **found,
            }
        )
        return not simulation.broken
    say(
        f"Runs: {_counted(endings)}.\nFaults: {_counted(struck)}.\nBrains: {', '.join(sorted(brains)) or 'none'}."
    )
    if simulation.broken:
        say(
            "\n".join(
                [f"Seed {seed} breaks an invariant:", *(f"  {printable(line)}" for line in simulation.broken)]
            )
        )
        say(f"To see it: {found['command']}")
    else:
        say(f"{endings.total():,} seeds broke no invariant.")
    return not simulation.broken


def _faults_in(simulation: Simulation) -> Counter[str]:
    return Counter(str(event.data.get("fault")) for event in simulation.events if event.kind == "fault")


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common()) or "none"


def _fault_flags(faults: Faults) -> list[str]:
    return [word for name, value in asdict(faults).items() if value for word in (f"--{name}", str(value))]


def _command(arguments: Namespace, seed: int, faults: Faults) -> str:
    words = ["bidhall", "sim", arguments.name, *filter(None, [arguments.goal]), "--seed", str(seed)]
    for name in ("data", "brain", *_BUDGET_FLAGS, *(["horizon"] if arguments.horizon != 3600 else [])):
        if (value := getattr(arguments, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return command_line([*words, *(f"--price={price}" for price in arguments.price), *_fault_flags(faults)])
