"""The commands that start a run: demo, up, solo and ask."""

from pathlib import Path
from typing import Annotated, Literal

from bidhall.cli.flags import Switch, flag, switch
from bidhall.cli.options import (
    BRAINS,
    NO_LIMITS,
    BudgetOptions,
    Hub,
    Json,
    Record,
    Watch,
    checked_goal,
    hub_url,
)
from bidhall.cli.origin import origin_of
from bidhall.cli.terminal import say, say_json, table
from bidhall.protocols.errors import InputError

_BRAIN = flag("SPEC", f"replay:FILE, {BRAINS}")


def demo(
    name: Annotated[str, flag("NAME", "Which demo.")] = "bakery",
    goal: Annotated[str | None, flag("GOAL", "What to ask. Each demo has a default goal.")] = None,
    /,
    *,
    list: Annotated[Switch, switch("List the demos.")] = False,
    data: Annotated[Path | None, flag("DIR", "A folder of your own data.")] = None,
    replay: Annotated[
        str | None, flag("MODEL", "Replay a real model's run that comes with bidhall. It needs no key.")
    ] = None,
    watch: Watch = False,
    brain: Annotated[str, _BRAIN] = "rules",
    record: Record = None,
    json: Json = False,
    budget: BudgetOptions = NO_LIMITS,
) -> bool:
    """Run a demo federation to its end."""
    from bidhall.cli.runs import introduce_demo, start_run
    from bidhall.cli.target import demo_target
    from bidhall.demos.catalogue import load_demo, recorded_run

    if list:
        return _list_demos(json)
    default_goal = load_demo(name).GOAL
    budget.new_budget()  # Refuse a bad limit before anything is recorded.
    if replay is not None:
        if goal is not None or data or brain != "rules":
            raise InputError("--replay supplies the goal, the data and the brain, so leave them out")
        goal, data, brain = recorded_run(name, replay)
    if name in ("research", "panel") and data and goal is None:
        raise InputError(f'say what to look for, as in: bidhall demo {name} "QUESTION" --data DIR')
    goal = checked_goal(default_goal if goal is None else goal)
    _start_recording(record)
    target = demo_target(name, brain, data, budget)
    _require_server(brain)
    introduce_demo(name, brain, goal)
    return start_run(
        target, goal, origin_of("demo", name=name, data=data, brain=brain), as_json=json, watch=watch
    )


def _list_demos(as_json: bool) -> bool:
    from bidhall.demos.catalogue import NAMES, load_demo

    summaries = {name: load_demo(name).SUMMARY for name in NAMES}
    if as_json:
        say_json([{"name": name, "summary": summary} for name, summary in summaries.items()])
    else:
        say(table(["demo", "what it shows"], list(summaries.items())))
    return True


def up(
    file: Annotated[Path, flag("FILE", "The federation file, in TOML.")],
    goal: Annotated[str | None, flag("GOAL", "What to ask. The default is the file's goal.")] = None,
    /,
    *,
    watch: Watch = False,
    brain: Annotated[str | None, _BRAIN] = None,
    record: Record = None,
    json: Json = False,
    budget: BudgetOptions = NO_LIMITS,
) -> bool:
    """Run the federation that a TOML file declares.

    With no goal here or in the file, it keeps running until Ctrl-C, takes tasks from `bidhall ask`,
    and follows the file's schedule.
    """
    from bidhall.cli.runs import serve_federation, start_run, warn_of_own_brains
    from bidhall.cli.target import file_target

    _start_recording(record)
    target, origin = file_target(file, brain, budget), origin_of("up", file=file, brain=brain)
    warn_of_own_brains(target)
    if (goal := target.goal if goal is None else goal) is not None:
        goal = checked_goal(goal)
        _require_server(brain)
        return start_run(target, goal, origin, as_json=json, watch=watch)
    if json:
        raise InputError("--json needs a run to report; give a GOAL, here or in the file")
    serve_federation(target, origin, watch=watch)
    return True


def solo(
    goal: Annotated[str, flag("GOAL", "What to ask.")],
    /,
    *,
    tools: Annotated[
        str | None, flag("A,B", "Built-in tools, or FILE.py:FUNCTION. The default is all built-in tools.")
    ] = None,
    root: Annotated[Path, flag("DIR", "The folder that file tools may read.")] = Path(),
    max_steps: Annotated[int, flag("N", "The limit on the loop's steps.")] = 20,
    brain: Annotated[str, _BRAIN] = "rules",
    record: Record = None,
    json: Json = False,
    budget: BudgetOptions = NO_LIMITS,
) -> bool:
    """Run one agent loop with its guards, and with no hub."""
    from bidhall.agents.loop.loop import Loop
    from bidhall.cli.runs import run_solo, solo_tools
    from bidhall.federation.runs.names import new_run_id
    from bidhall.federation.runs.record import RunRecord
    from bidhall.federation.runs.solo import NAME

    if max_steps < 1:
        raise InputError("--max-steps must be at least 1")
    chosen_tools = solo_tools(tools, root)
    _start_recording(record)
    loop = Loop(brain, chosen_tools, max_steps=max_steps)
    origin = origin_of("solo", tools=tools, root=root, max_steps=max_steps, brain=brain)
    run = RunRecord(run=new_run_id(), skill=NAME, input=checked_goal(goal), origin=origin)
    limits = budget.new_budget()
    _require_server(brain)
    return run_solo(loop, run, limits, json)


def ask(
    skill: Annotated[str, flag("SKILL", "The skill that the task needs.")],
    input: Annotated[
        str, flag("INPUT", "Text, or JSON if the skill's card asks for something other than text.")
    ],
    /,
    *,
    policy: Annotated[Literal["cheapest", "most_confident"], flag("POLICY", "Which bid wins.")] = "cheapest",
    hub: Hub = None,
    json: Json = False,
    budget: BudgetOptions = NO_LIMITS,
) -> bool:
    """Call for bids on one task on a hub, and print the winner's result."""
    from bidhall.cli.runs import start_run
    from bidhall.cli.target import hub_target

    url = hub_url(hub)
    return start_run(
        hub_target(url, skill, budget), input, origin_of("ask", policy=policy, hub=url), as_json=json
    )


def _require_server(spec: str | None) -> None:
    """Report a wrong address once. In a run, each agent would report it and try again."""
    from bidhall.agents.brains.model_spec import PROVIDERS

    if spec and spec.partition(":")[0] in PROVIDERS:
        from bidhall.agents.brains.models.model_brain import ModelBrain

        ModelBrain(spec).require_server()


def _start_recording(file: Path | None) -> None:
    from bidhall.agents.brains.recording import start_recording

    if file:
        start_recording(file)
