"""The instructor's agent. It puts several tasks out to tender at once, and settles each award as it ends."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.abc import TaskStatus

from bidhall.agents.agent import Agent
from bidhall.agents.work import current_work
from bidhall.classroom.rounds.bidders import Bidders
from bidhall.classroom.rounds.market import Market, student_of
from bidhall.classroom.rounds.standing import Outcome
from bidhall.classroom.rounds.tender import SessionLost, Tender, is_overdue
from bidhall.labs.design import Problem, Row
from bidhall.protocols.errors import HubError
from bidhall.protocols.messages import Message
from bidhall.protocols.tables import CONTRACT_NET
from bidhall.protocols.tasks import Bid, Call, read_result
from bidhall.protocols.text import cut, printable

log = logging.getLogger("bidhall")

MOST_TRIES = 5
"""A task on which this many students have failed is given up."""
MOST_LOSSES = 3
"""A task is announced again if the hub forgets its conversation, but not for ever."""


@dataclass(frozen=True)
class Rules:
    skill: str
    policy: str
    seed: int
    bid_seconds: float
    work_seconds: float
    jobs: int
    is_correct: Callable[[Problem, Any], bool]


class Manager:
    def __init__(
        self,
        agent: Agent,
        rules: Rules,
        market: Market,
        students: set[str],
        on_settled: Callable[[Row], None],
    ) -> None:
        self.awards: list[Row] = []
        """Those that have been settled."""
        self.finished: list[str] = []
        """The ids of the tasks that are over, with or without a result."""
        self._agent, self._rules, self._market = agent, rules, market
        self._on_settled = on_settled
        self._misses: Counter[str] = Counter()
        self._at_work: dict[str, anyio.Event] = {}
        self._bidders = Bidders(agent, rules.skill, students, patience=rules.bid_seconds)

    async def hand_out(self, problems: Sequence[Problem]) -> None:
        unclaimed = iter(enumerate(problems, 1))

        async def work_through() -> None:
            for number, problem in unclaimed:
                await tenders.start(self._put_out, number, problem)
                self.finished.append(problem.id)

        async with anyio.create_task_group() as tenders:
            async with anyio.create_task_group() as jobs:
                for _ in range(self._rules.jobs):
                    jobs.start_soon(work_through)
            tenders.cancel_scope.cancel()

    async def _put_out(self, number: int, problem: Problem, *, task_status: TaskStatus[None]) -> None:
        """Reports to `task_status` once the task is over, and then goes on listening for stragglers."""
        call = Call(skill=self._rules.skill, input=problem.input, task=f"task-{number}")
        counted, tried, losses = set[str](), set[str](), 0
        while losses < MOST_LOSSES:
            async with self._agent.conversation(CONTRACT_NET) as conversation:
                tender, settled = Tender(conversation, call, self._misses), len(self.awards)
                try:
                    agents = await self._bidders.present()
                    self._market.attend(set(map(student_of, agents)))
                    await tender.call_for_bids(agents, self._rules.bid_seconds)
                    self._count_bids(tender, counted)
                    is_over = await self._award(tender, problem, tried, lot=f"{self._rules.seed}/{number}")
                except SessionLost:
                    losses += 1
                    continue
                await tender.close()
                if is_over or not await self._one_comes_free(
                    set(map(student_of, tender.busy)) - tried, settled
                ):
                    if not tried:
                        log.info("task %s: no award; %s", problem.id, _why_unawarded(tender))
                    task_status.started()
                    await tender.hear_stragglers()
                    return
        raise HubError("the hub keeps losing the round's conversations")

    async def _one_comes_free(self, students: set[str], settled: int) -> bool:
        """A task is worth announcing again if it was this round's own work that kept a student from bidding."""
        if any(award["student"] in students for award in self.awards[settled:]):
            return True
        if working := sorted(students & self._at_work.keys()):
            await self._at_work[working[0]].wait()
        return bool(working)

    def _count_bids(self, tender: Tender, counted: set[str]) -> None:
        """A student bids once on a task, however many agents they have."""
        bidders = {student_of(bid.bidder) for bid in tender.bids}
        for student in bidders - counted:
            self._market.standings[student].bids += 1
        for student in set(map(student_of, tender.bad_bidders)) - bidders - counted:
            self._market.standings[student].bad_bids += 1
            counted.add(student)
        counted |= bidders

    async def _award(self, tender: Tender, problem: Problem, tried: set[str], lot: str) -> bool:
        """Returns False if the bids ran out first."""
        while len(tried) < MOST_TRIES and (bid := await self._choose(tender, tried, lot)):
            student = student_of(bid.bidder)
            standing = self._market.standings[student]
            standing.awards += 1
            self._at_work[student] = anyio.Event()
            try:
                last_word = await tender.award(bid.bidder, self._rules.work_seconds)
            finally:
                self._at_work.pop(student).set()
            if last_word.award is None:  # The bid was withdrawn before the hub saw the award.
                standing.awards -= 1
                continue
            tried.add(student)
            outcome = self._judge(problem, last_word)
            award = {"task_id": problem.id, "student": student, "bidder": bid.bidder, "price": bid.price}
            award |= {
                "confidence": bid.confidence,
                "outcome": outcome,
                "points": standing.settle(bid, outcome),
            }
            self.awards.append(award)
            current_work().publish("scored", award)
            self._on_settled(award)
            if outcome in ("correct", "wrong"):
                return True
        return len(tried) >= MOST_TRIES

    async def _choose(self, tender: Tender, tried: set[str], lot: str) -> Bid | None:
        """A task waits for its best bidder to be free, and is then judged afresh.

        So every award is made knowing all of the winner's earlier results, as if the tasks went one by one.
        """
        while True:
            await tender.catch_up()
            bids = [bid for bid in tender.bids if student_of(bid.bidder) not in tried]
            if not (ranking := self._market.ranking(bids, lot)):
                return None
            student = student_of(ranking[0][1].bidder)
            if student not in self._at_work:
                self._explain(tender, ranking)
                return ranking[0][1]
            self._market.standings[student].queued += 1
            await self._at_work[student].wait()
            self._market.standings[student].queued -= 1

    def _explain(self, tender: Tender, ranking: list[tuple[Any, Bid]]) -> None:
        choice = {
            "conversation_id": tender.conversation.id,
            "skill": self._rules.skill,
            "winner": ranking[0][1].bidder,
            "policy": self._rules.policy,
            "ranking": [bid.model_dump(exclude={"note", "fields"}) for _, bid in ranking[:1000]],
            "tie": len(ranking) > 1 and ranking[0][0] == ranking[1][0],
        }
        current_work().publish("awarded", choice)

    def _judge(self, problem: Problem, last_word: Message) -> Outcome:
        if last_word.performative == "inform":
            return "correct" if self._rules.is_correct(problem, read_result(last_word.content)) else "wrong"
        return "overdue" if is_overdue(last_word) else "failed"


def _why_unawarded(tender: Tender) -> str:
    if not tender.bad_bidders:
        return "there was no bid that could win"
    agent, fault = min(tender.bad_bidders.items())
    return f"{len(tender.bad_bidders)} bad bid(s), such as {agent}'s: {printable(cut(fault, 200))}"
