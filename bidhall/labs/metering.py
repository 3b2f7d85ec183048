"""The brains of a lab's cells: chosen by the lab, held to its rate, recorded, and watched for an outage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio

from bidhall.agents.brains.brain import Brain, BrainError, Prompt, Reply, thinking_room
from bidhall.agents.brains.function import FunctionBrain
from bidhall.agents.brains.recording import RecordingBrain
from bidhall.agents.brains.replay import PREFIX, NotRecorded, ReplayBrain
from bidhall.agents.brains.specs import is_hosted, is_rules, load_brain
from bidhall.agents.work import current_work
from bidhall.labs.design import Cell, Lab

PROMPTS_KEPT = 10


class Pace:
    """Spaces the model calls of all cells evenly, at so many a minute."""

    def __init__(self, rate: float | None) -> None:
        self.calls = 0
        self._gap = 60 / rate if rate else 0
        self._next = 0.0

    async def wait(self) -> None:
        self.calls += 1
        if self._gap:
            turn = max(self._next, anyio.current_time())
            self._next = turn + self._gap
            await anyio.sleep_until(turn)


def brain_for(spec: str | None, lab: Lab, cell: Cell, seed: int) -> Brain | None:
    """The one brain of all a cell's agents, or None if each keeps its own."""
    if spec is None:
        return None
    if spec == "rules" and lab.rules:
        return FunctionBrain(lab.rules(seed), name="rules")
    if spec.startswith(PREFIX) and (folder := Path(spec.removeprefix(PREFIX)).expanduser()).is_dir():
        file = folder / "recordings" / f"{cell.name}.jsonl"
        return ReplayBrain(file) if file.is_file() else _Unrecorded(file)
    return load_brain(spec)


class _Unrecorded:
    """A cell that made no call has no recording, and needs none."""

    name, free = "replay", True

    def __init__(self, file: Path) -> None:
        self._file = file

    async def think(self, prompt: Prompt) -> Reply:
        raise NotRecorded(f"there is no recording {self._file}")


class Meter:
    """Stands in front of every brain of one cell."""

    def __init__(self, pace: Pace, recording: Path | None) -> None:
        self.pace = pace
        self.prompts: dict[str, list[str]] = {}
        self.outages: dict[str, BrainError] = {}
        """Calls that never got a reply, through no fault of the agents. Such a cell is no result."""
        self._recording = recording

    def fitted(self, brain: Brain) -> Brain:
        if self._recording and not is_rules(brain):
            self._recording.parent.mkdir(exist_ok=True)
            return _Metered(RecordingBrain(brain, self._recording), self)
        return _Metered(brain, self)


class _Metered:
    def __init__(self, brain: Brain, meter: Meter) -> None:
        self._brain = brain
        self._meter = meter

    @property
    def name(self) -> str:
        return self._brain.name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self.__getattribute__("_brain"), attribute)

    async def thinking_tokens(self) -> int:
        with self._watched():  # A brain may ask its server about the model, before any call.
            return await thinking_room(self._brain)

    async def think(self, prompt: Prompt) -> Reply:
        meter, work = self._meter, current_work()
        seen = meter.prompts.setdefault(work.agent, [])
        if prompt.instructions not in seen and len(seen) < PROMPTS_KEPT:
            seen.append(prompt.instructions)
        await meter.pace.wait()
        with self._watched():
            reply = await self._brain.think(prompt)
        meter.outages.pop(work.key, None)
        return reply

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except BrainError as error:
            if isinstance(error, NotRecorded) or is_hosted(self._brain):
                self._meter.outages[current_work().key] = error
            raise
