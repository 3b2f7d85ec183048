"""The commands that make a run: demo, up, solo and ask. `resume` starts the same agents again through these."""

import random
import sys
from argparse import Namespace
from contextlib import AbstractAsyncContextManager, redirect_stdout
from functools import partial
from pathlib import Path

from bidhall.agents import policies
from bidhall.agents.loop import Loop
from bidhall.agents.tools.builtin import builtin_tools
from bidhall.cli.asking import terminal_approver
from bidhall.cli.inputs import budget_from, checked_goal
from bidhall.cli.interrupts import on_interrupt, run_async
from bidhall.cli.narration import Narrator
from bidhall.cli.origin import origin_of
from bidhall.cli.summary import print_report
from bidhall.cli.terminal import note, say, say_json, table
from bidhall.demos.catalogue import NAMES, load_demo, recorded_run
from bidhall.federation.declared import Declared
from bidhall.federation.home import new_run_id
from bidhall.federation.launcher import Federation
from bidhall.federation.modules import named_tools
from bidhall.federation.orders import Order
from bidhall.federation.processes import launched
from bidhall.federation.report import RunReport
from bidhall.federation.solo import NAME, solo_run
from bidhall.federation.typed_input import input_for
from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import InputError


def demo(arguments: Namespace, resuming: Order | None = None) -> bool:
    if not resuming and arguments.list:
        return _list_demos(arguments.json)
    chosen, budget = load_demo(arguments.name), budget_from(arguments)
    if not resuming and arguments.replay is not None:
        if arguments.goal is not None or arguments.data or arguments.brain != "rules":
            raise InputError("--replay supplies the goal, the data and the brain, so leave them out")
        arguments.goal, arguments.data, arguments.brain = recorded_run(arguments.name, arguments.replay)
    goal = (
        resuming.input
        if resuming
        else checked_goal(chosen.GOAL if arguments.goal is None else arguments.goal)
    )
    if not resuming and arguments.name == "research" and arguments.data and arguments.goal is None:
        raise InputError('say what to look for, as in: bidhall demo research "QUESTION" --data DIR')
    _record(arguments)
    federation = Federation(*chosen.agents(arguments.brain, arguments.data), on_event=Narrator())
    note(f"Demo {arguments.name}, brain {arguments.brain}: {goal}")
    return _run(federation, chosen.SKILL, goal, budget, arguments, resuming)


def _list_demos(as_json: bool) -> bool:
    summaries = {name: load_demo(name).SUMMARY for name in NAMES}
    if as_json:
        say_json([{"name": name, "summary": summary} for name, summary in summaries.items()])
    else:
        say(table(["demo", "what it shows"], list(summaries.items())))
    return True


def up(arguments: Namespace, resuming: Order | None = None) -> bool:
    _record(arguments)
    with redirect_stdout(sys.stderr):
        declared = Declared(arguments.file, arguments.brain)
    if arguments.brain and (written := [key for key, entry in declared.plan.agents.items() if entry.python]):
        note(f"--brain does not reach agents written in Python, which choose their own: {', '.join(written)}")
    launch = launched(declared, Narrator())
    if resuming:
        return _run(launch, resuming.skill, "", budget_from(arguments), arguments, resuming)
    limits = declared.plan.budget.model_dump(exclude_none=True)
    budget, goal = (
        budget_from(arguments, **limits),
        declared.plan.goal if arguments.goal is None else arguments.goal,
    )
    if goal is not None:
        return _run(launch, declared.skill, checked_goal(goal), budget, arguments)
    if arguments.json:
        raise InputError("--json needs a run to report; give a GOAL, here or in the file")

    from bidhall.cli.staying import stay_up

    run_async(lambda: stay_up(launch, declared, arguments, limits))
    return True


def ask(arguments: Namespace, resuming: Order | None = None) -> bool:
    # Each ask is a run of its own, so with a fixed seed every tie would go the same way.
    federation = Federation(hub=arguments.hub, seed=random.randrange(2**31), on_event=Narrator())
    skill, text = (resuming.skill, "") if resuming else (arguments.skill, arguments.input)
    return _run(federation, skill, text, budget_from(arguments), arguments, resuming)


def solo(arguments: Namespace, resuming: Order | None = None) -> bool:
    if not arguments.root.is_dir():
        raise InputError(f"--root: there is no folder {arguments.root}")
    if arguments.max_steps < 1:
        raise InputError("--max-steps must be at least 1")
    names = [name.strip() for name in (arguments.tools or "").split(",") if name.strip()]
    with redirect_stdout(sys.stderr):
        own = named_tools(names, arguments.root, Path())
    _record(arguments)
    tools = builtin_tools(None, arguments.root) if arguments.tools is None else own
    loop, budget = Loop(arguments.brain, tools, max_steps=arguments.max_steps), budget_from(arguments)
    order = resuming or Order(
        run=new_run_id(), skill=NAME, input=checked_goal(arguments.goal), origin=origin_of(arguments)
    )

    async def work() -> RunReport:
        with solo_run(loop, order, Narrator()) as run, on_interrupt(run.cancel):
            return await run.carry_out(budget, terminal_approver())

    return print_report(run_async(work), arguments.json)


def _run(
    launch: AbstractAsyncContextManager[Federation],
    skill: str,
    text: str,
    budget: Budget,
    arguments: Namespace,
    resuming: Order | None = None,
) -> bool:
    policy = getattr(policies, getattr(arguments, "policy", "cheapest"))
    stdout, watching = sys.stdout, not resuming and getattr(arguments, "watch", False)

    def show(report: RunReport) -> None:
        with redirect_stdout(stdout):
            print_report(report, arguments.json)
            stdout.flush()

    async def work() -> RunReport | None:
        async with launch as federation:
            federation._origin = origin_of(arguments)
            input = None if resuming else input_for(await federation._asker.find(skill), skill, text)
            begin = (
                partial(federation.resume, resuming.run)
                if resuming
                else partial(federation.run, skill, input)
            )
            if watching:
                from bidhall.cli.watching import watch

                return await watch(
                    federation, lambda approver: begin(budget=budget, policy=policy, approver=approver), show
                )
            with on_interrupt(federation.cancel):
                return await begin(budget=budget, policy=policy, approver=terminal_approver())

    report = run_async(work)
    if report and not watching:
        show(report)
    return report is not None and report.status == "done"


def _record(arguments: Namespace) -> None:
    if getattr(arguments, "record", None):
        from bidhall.agents.brains.recording import start_recording

        start_recording(arguments.record)
