"""The console's routes. The page reads the journal by cursor, so a dropped connection can leave no gap."""

import asyncio
import threading
import time
from collections import defaultdict
from itertools import islice
from typing import Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field, TypeAdapter
from pydantic_core import from_json

from bidhall.agents.redaction import redact
from bidhall.console import pages
from bidhall.console.errands import Errands
from bidhall.federation.cancelling import cancel_run
from bidhall.federation.history import PastRun, past_runs, runs_from
from bidhall.federation.typed_input import input_for
from bidhall.protocols import limits
from bidhall.protocols.budget import Budget
from bidhall.protocols.codecs.texts import from_event, write_message
from bidhall.protocols.errors import InputError
from bidhall.protocols.events import Event
from bidhall.protocols.interaction import INITIATOR, PARTICIPANT, Interaction
from bidhall.protocols.namespaces import owner_of
from bidhall.registry import approvals
from bidhall.registry.allowance import Bucket
from bidhall.registry.callers import operator_only
from bidhall.registry.lookup import Lookup
from bidhall.registry.server import HubServer
from bidhall.registry.sight import Sight

PAGE = 50_000
"""Events in one answer, and how far back the live view begins."""
RUNS_LISTED = 500
STUDENT_POLL_SECONDS = 2
CLASS_POLLS = 25
"""In a second. Students' pages take turns for their news, since a whole class may have theirs open."""

_AT_WORK = ("awarded", "asked", "agreed", "forwarded")
_EVENTS = TypeAdapter(list[Event])


class Goal(BaseModel):
    skill: str = Field(max_length=limits.NAME_LENGTH)
    text: str = Field(max_length=100_000)
    tokens: int | None = None


class Decision(BaseModel):
    note: str = Field(default="", max_length=2000)


class Console:
    """Adds its routes to a hub. Those that are async touch the core; the plain ones run in threads and do not."""

    def __init__(self, server: HubServer) -> None:
        self.url = f"{server.url}/#token={server.access.operator_token}"
        self.opened = threading.Event()
        """Set once a page with the right token has called."""
        self._board = server.board
        self._errands = Errands(server.url, server.own_url, server.access.operator_token)
        self._known: dict[str, PastRun] = {}
        self._sight: Sight = server.app.state.sight
        self._polls: dict[str, Bucket] = defaultdict(lambda: Bucket(1 / STUDENT_POLL_SECONDS, 3))
        self._class_polls = Bucket(CLASS_POLLS, CLASS_POLLS)
        viewer = Depends(server.app.state.callers.viewer)

        async def note_viewer(request: Request, student: str | None = viewer) -> None:
            request.state.student = student

        views = APIRouter(prefix="/console", dependencies=[Depends(note_viewer)])
        views.get("/state")(self.state)
        views.get("/runs")(self.runs)
        views.get("/events")(self.events)
        views.get("/tables")(self.tables)
        views.post("/acl")(self.acl)
        controls = APIRouter(prefix="/console", dependencies=[Depends(operator_only(server.access))])
        controls.post("/goal")(self.goal)
        controls.post("/cancel")(self.cancel)
        controls.post("/decide/{id}/{verdict}")(self.decide)
        server.app.include_router(views)
        server.app.include_router(controls)
        server.app.get("/")(pages.index)
        server.app.get("/static/{name}")(pages.static)

    async def state(self, request: Request) -> dict[str, Any]:
        if student := request.state.student:
            for polls in (self._polls[student], self._class_polls):
                polls.owe(1, time.time())
                await asyncio.sleep(polls.seconds_until(0, time.time()))
        self.opened.set()
        hub = self._board.hub
        load: dict[str, int] = {}
        for dialogue in hub.monitor.open.values():
            sees_all = student in (None, owner_of(dialogue.initiator))
            for participant, state in dialogue.states.items():
                if state in _AT_WORK and (sees_all or owner_of(participant) == student):
                    load[participant] = load.get(participant, 0) + 1
        agents = [{"card": card, "load": load.get(card.name, 0)} for card in hub.directory.search()]
        return {
            "seq": self._board.journal.last_seq,
            "viewer": student,
            "agents": agents,
            "approvals": approvals.waiting(student),
        }

    def runs(self, request: Request) -> list[dict[str, Any]]:
        if student := request.state.student:
            runs = runs_from((event, self._board.journal.path) for event in self._sight.milestones(student))
        else:
            runs = past_runs()
            self._known = {run.id: run for run in runs}
        return [run.listing() | {"asker": run.latest.agent} for run in islice(reversed(runs), RUNS_LISTED)]

    def events(self, request: Request, run: str = "", after: int = 0) -> Response:
        after = min(max(after, 0), 2**62)
        if not (run or after):
            with Lookup(self._board.journal.path) as journal:
                after = journal.before_last(PAGE)
        if student := request.state.student:
            page = self._sight.events(student, run or None, after)
        elif run:
            if run not in self._known:
                self.runs(request)
            if run not in self._known:
                raise HTTPException(404, "there is no such run in this hub's BIDHALL_HOME")
            page = list(islice(self._known[run].events(after), PAGE))
        else:
            with Lookup(self._board.journal.path) as journal:
                page = list(islice(journal.events(after=after), PAGE))
        return Response(_EVENTS.dump_json(page), media_type="application/json")

    async def tables(self) -> dict[str, Any]:
        return {name: _moves(table) for name, table in self._board.hub.monitor.tables.items()}

    async def goal(self, goal: Goal) -> None:
        if not (cards := self._board.hub.directory.search(goal.skill)):
            raise InputError(f"no agent on the hub has the skill {goal.skill!r}")
        self._errands.ask(goal.skill, input_for(cards, goal.skill, goal.text), Budget(tokens=goal.tokens))

    def cancel(self, run: str) -> dict[str, Any]:
        return cancel_run(run).as_json()

    async def decide(self, id: str, verdict: Literal["approve", "deny"], decision: Decision) -> None:
        decided = approvals.decide(id, verdict == "approve", redact(decision.note))
        self._errands.resume(
            decided.run, {skill.id for card in self._board.hub.directory.search() for skill in card.skills}
        )

    async def acl(self, request: Request) -> dict[str, str]:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > 2 * limits.FRAME_BYTES:
                raise HTTPException(413, "this is larger than any message")
        try:
            return {"text": write_message(from_event(from_json(body)))}
        except (ValueError, AttributeError) as error:
            raise HTTPException(422, f"this is no message: {str(error).splitlines()[0]}") from None


def _moves(table: Interaction) -> dict[str, Any]:
    """For each state and role, the acts that are legal and where each leads."""
    states = {state for state, _, _ in table._table}
    return {
        state: {
            role: {act: table.next(state, role, act) for act in table.allowed(state, role)}
            for role in (INITIATOR, PARTICIPANT)
        }
        for state in sorted(states)
    }
