"""The command `run`: joining agents to a standing hub, from Python files or from A2A addresses."""

import os
import re
from argparse import Namespace
from pathlib import Path

import anyio

from bidhall.agents.agent import Agent
from bidhall.bridges.a2a import a2a_agent
from bidhall.cli.interrupts import on_interrupt, run_async
from bidhall.cli.narration import Narrator
from bidhall.cli.terminal import note
from bidhall.federation.launcher import Federation
from bidhall.federation.modules import load_agents
from bidhall.protocols.errors import InputError
from bidhall.protocols.tasks import Bid


def run(arguments: Namespace) -> bool:
    joining = _agents(arguments)

    async def serve() -> None:
        interrupted = anyio.Event()
        with on_interrupt(interrupted.set):
            async with Federation(*joining, hub=arguments.hub, on_event=Narrator()):
                for agent in joining:
                    skills = ", ".join(skill.id for skill in agent.card.skills) or "none"
                    brain = "its own, over A2A" if "a2a" in agent.card.attributes else agent.brain.name
                    name = agent._joined.connection.namespace.full(agent.name)
                    note(f"{name} has joined {arguments.hub} (skills: {skills}; brain: {brain})")
                await interrupted.wait()

    run_async(serve)
    return True


def _agents(arguments: Namespace) -> list[Agent]:
    if bare := [source for source in arguments.files if re.fullmatch(r"[\w.-]+:\d+(/.*)?", source)]:
        raise InputError(f"write an A2A agent's address in full, as in http://{bare[0]}")
    addresses = [source for source in arguments.files if "://" in source]
    if not addresses and (arguments.name or arguments.skill or arguments.bid is not None):
        raise InputError(
            "--name, --skill and --bid are for an A2A agent's address; a Python file sets its own"
        )
    written = (
        agent for file in arguments.files if file not in addresses for agent in load_agents(file, Path())
    )
    bid = None if arguments.bid is None else Bid(arguments.bid)
    token = os.environ.get("BIDHALL_A2A_TOKEN", "").strip() or None
    outside = [
        a2a_agent(url, name=arguments.name, bid=bid, skill=arguments.skill, token=token) for url in addresses
    ]
    return [*dict.fromkeys(written), *outside]
