"""One round from start to end: joining the hub, keeping the board and the files up to date, and reporting."""

import logging
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from bidhall.agents.agent import Agent
from bidhall.agents.conversation import Conversation
from bidhall.agents.user_code import unwrapped
from bidhall.agents.work import Work
from bidhall.classroom.rounds.accounts import Accounts
from bidhall.classroom.rounds.class_hub import ClassHub
from bidhall.classroom.rounds.files import KeptFile, records_as_bytes
from bidhall.classroom.rounds.manager import Manager, Rules
from bidhall.classroom.rounds.market import Market
from bidhall.classroom.rounds.results import board_of, ranked, rows_of, spreadsheet
from bidhall.classroom.rounds.standing import Record
from bidhall.federation.home import new_run_id
from bidhall.federation.launcher import FLUSH_SECONDS, Federation
from bidhall.federation.report import RunReport
from bidhall.labs.design import Problem, Row
from bidhall.protocols.budget import Usage
from bidhall.protocols.errors import HubError, Status
from bidhall.protocols.messages import Message

log = logging.getLogger("bidhall")

BOARD_SECONDS = 1.0
LEASE_SECONDS = 30
"""If the round is killed, its conversations are called off after this long."""


class Round:
    def __init__(
        self, hub: ClassHub, problems: Sequence[Problem], rules: Rules, records: Mapping[str, Record]
    ) -> None:
        self.id = new_run_id()
        self._hub, self._problems, self._rules = hub, problems, rules
        self._market = Market(len(problems), rules.policy, records)
        self._accounts = Accounts(hub.get, self.id)
        self._agent = Agent(f"round-{secrets.token_hex(2)}", "Puts tasks out to tender.", lease=LEASE_SECONDS)
        self._agent.on("failure", "refuse", "not-understood")(_ignore)
        self._manager = Manager(self._agent, rules, self._market, hub.students, self._settled)
        self._status: Status | None = None
        self._detail = ""
        self._board: dict[str, Any] = {}
        self._working = anyio.CancelScope()

    def cancel(self) -> None:
        self._working.cancel()

    async def play(self, out: Path, records: Path | None, on_award: Callable[[Row], None]) -> dict[str, Any]:
        """Returns the report, however the round ends."""
        self._on_award = on_award
        self._results = KeptFile(out, self.id)
        self._records = KeptFile(records, self.id) if records else None
        async with Federation(self._agent, hub=self._hub.url, token=self._hub.token):
            self._results.create(spreadsheet(self._rows()))
            rules = self._rules
            log.info(
                "Run %s: %d task(s), policy %s, seed %d.",
                self.id,
                len(self._problems),
                rules.policy,
                rules.seed,
            )
            desk = self._agent._joined
            work = Work(desk.name, self.id, publish=desk.publisher(self.id, None))
            self._publish = work.publish
            about = f"a round of {len(self._problems)} task(s)"
            work.publish(
                "run_started", {"skill": rules.skill, "input": about, "seed": rules.seed, "is_round": True}
            )
            try:
                with work.under_way():
                    await self._hand_out()
            finally:
                self._save()
            with anyio.move_on_after(FLUSH_SECONDS):
                await desk.connection.flush()  # Whatever the hub saw before our last word can now be read.
            if not await self._update():
                log.warning("the hub cannot be reached, so the last violations and spending may be missing")
            ending = self._ending()
            work.publish("run_ended", ending._for_journal())
        return self._report(ending)

    def _settled(self, award: Row) -> None:
        self._save()
        self._on_award(award)

    async def _hand_out(self) -> None:
        async def keep_up() -> None:
            while True:
                await self._update()
                await anyio.sleep(BOARD_SECONDS)

        try:
            with self._working, unwrapped():
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(keep_up)
                    await self._manager.hand_out(self._problems)
                    tasks.cancel_scope.cancel()
            self._status = "done" if len(self._manager.finished) == len(self._problems) else "cancelled"
        except HubError as error:
            self._status, self._detail = "failed", str(error)

    async def _update(self) -> bool:
        """Returns whether the hub's accounts could be read."""
        is_complete = False
        with suppress(HubError):
            await anyio.to_thread.run_sync(self._accounts.catch_up)
            is_complete = True
        board = self._heading() | board_of(self._save())
        if board != self._board:
            self._board = board
            self._publish("board", board)
        return is_complete

    def _rows(self) -> list[Row]:
        return rows_of(self._hub.roster, self._market, self._accounts)

    def _save(self) -> list[Row]:
        self._results.save(spreadsheet(rows := self._rows()))
        if self._records:
            standings = self._market.standings
            self._records.save(
                records_as_bytes({student: standings[student].carried() for student in standings})
            )
        return rows

    def _heading(self) -> dict[str, Any]:
        return {
            "status": self._status or "running",
            "skill": self._rules.skill,
            "policy": self._rules.policy,
            "tasks": len(self._problems),
            "finished": len(self._manager.finished),
            "solved": sum(standing.correct for standing in self._market.standings.values()),
        }

    def _ending(self) -> RunReport:
        heading, status = self._heading(), self._status or "failed"
        summary = "{solved} of {tasks} task(s) solved".format(**heading)
        if leaders := [row["student"] for row in ranked(self._rows()) if row["rank"] == 1][:5]:
            summary += f"; first: {', '.join(leaders)}"
        reason = {"done": "all_tasks", "cancelled": "cancelled"}.get(status, "cut_short")
        return RunReport(self.id, status, reason, summary, Usage(), self._detail)

    def _report(self, ending: RunReport) -> dict[str, Any]:
        return {
            "run": self.id,
            **self._heading(),
            "detail": ending.detail,
            "seed": self._rules.seed,
            "file": self._results.saved_in,
            "records": self._records and self._records.saved_in,
            "students": self._rows(),
            "awards": self._manager.awards,
        }


async def _ignore(conversation: Conversation, message: Message) -> None:
    """Stray complaints would otherwise be logged, and any student could fill the instructor's terminal."""
