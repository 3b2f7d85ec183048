"""What may be pruned from a home, and pruning it: the oldest first, and each run whole or not at all."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path

from bidhall.agents.checkpoints import Checkpoints
from bidhall.federation import orders
from bidhall.federation.history import PastRun, past_runs
from bidhall.federation.home import journals
from bidhall.protocols.errors import InputError
from bidhall.registry import approvals
from bidhall.registry.pruning import PrunableJournal, Stretch, is_in_use, shrink
from bidhall.storage import home

log = logging.getLogger("bidhall")

DAY = 86_400


class Pruning:
    """One pass, which deletes what is no later than the time `until`, and keeps count."""

    def __init__(self, until: float, *, dry_run: bool = False) -> None:
        self.runs: list[str] = []
        self.files: list[Path] = []
        self.events = 0
        self.failed = False
        self._until = until
        self._dry_run = dry_run
        self._judged: dict[str, bool] = {}
        """Whether each run met so far was pruned."""
        self._finished: dict[Path, bool] = {}
        """Whether each journal met so far is one from which no hub will carry on."""

    def whole_home(self) -> None:
        """A journal that cannot be pruned is reported and passed over."""
        for path in sorted(journals().glob("*.db")):
            try:
                self._one_file(path)
            except (InputError, OSError) as error:
                self.failed = True
                log.warning("%s", error)

    def _one_file(self, path: Path) -> None:
        changed = path.stat().st_mtime
        with self._open(path) as journal:
            kept = sum(self.steps(journal))
            is_spent = self._finished[path] and not kept and (journal.latest_time or changed) <= self._until
            is_half_empty = journal.used_bytes < path.stat().st_size / 2
        if is_spent and not is_in_use(path):
            self.files.append(path)
            if not self._dry_run:
                path.unlink()
        elif is_half_empty and not self._dry_run:
            shrink(path)

    def steps(self, journal: PrunableJournal, most_bytes: float = math.inf) -> Iterator[int]:
        """Prune one journal, with no regard to age while it is too large. Each step yields the events it kept."""
        after, before = 0, self._needed_from(journal)
        while stretches := journal.oldest(
            after, before, until := math.inf if journal.used_bytes > most_bytes else self._until
        ):
            after = max(stretch.last for stretch in stretches)
            yield from self._loose([each for each in stretches if each.run not in self._announced], journal)
            for stretch in stretches:
                if run := self._announced.get(stretch.run):
                    if run.id not in self._judged:
                        yield from self._whole(run, until)
                    yield 0 if self._judged[run.id] else stretch.events

    def _open(self, path: Path) -> PrunableJournal:
        if path not in self._finished:
            self._finished[path] = not path.name.startswith(("port-", "nats-")) and not is_in_use(path)
        return PrunableJournal(path)

    def _needed_from(self, journal: PrunableJournal) -> int:
        return journal.last_seq + 1 if self._finished.get(journal.path) else journal.needed_from

    @cached_property
    def _announced(self) -> dict[str, PastRun]:
        """Read late, so that a run which has only just begun is not taken for loose events."""
        return {run.id: run for run in past_runs() if run.status != "traffic"}

    @cached_property
    def _asking(self) -> set[str | None]:
        return {approval.run for approval in approvals.listed(status="pending")}

    def _loose(self, stretches: list[Stretch], journal: PrunableJournal) -> Iterator[int]:
        """Events of no run, or of one that nobody announced, may never end. So they go one by one."""
        yield sum(each.events for each in stretches if each.run in self._asking)
        stretches = [each for each in stretches if each.run not in self._asking]
        self.events += sum(each.events for each in stretches)
        if stretches and not self._dry_run:
            yield from (0 for _ in journal.delete(stretches))
            ended = [each.run for each in stretches if not journal.holds(each.run)]
            _forget(ended, unless_ordered=True)

    def _whole(self, run: PastRun, until: float) -> Iterator[int]:
        self._judged[run.id] = False
        if run.status == "waiting" or run.id in self._asking or run.latest.time > until:
            return
        with suppress(orders.StillRunning), ExitStack() as held:
            # The lock keeps a resume out. Taking it makes a file, which a dry run must not.
            if not self._dry_run or orders._lock_file(run.id).exists():
                held.enter_context(orders.in_charge_of(run.id))
            files = [held.enter_context(self._open(path)) for path in run.journals if path.exists()]
            parts = {journal: part for journal in files if (part := journal.whole(run.id))}
            if any(part.time > until or part.last >= self._needed_from(j) for j, part in parts.items()):
                return
            self._judged[run.id] = True
            self.runs.append(run.id)
            self.events += sum(part.events for part in parts.values())
            if not self._dry_run:
                _forget([run.id])  # First, because what a crash leaves in a journal is found again.
                for journal, part in parts.items():
                    yield from (0 for _ in journal.delete([part]))
                orders.remove_lock(run.id)


def _forget(runs: list[str], *, unless_ordered: bool = False) -> None:
    """Delete these runs' checkpoints and decided approvals."""
    if runs and (home() / "checkpoints.db").exists():
        with closing(Checkpoints()) as checkpoints:
            runs = [run for run in runs if not (unless_ordered and checkpoints.get(run, orders.KEY))]
            for run in runs:
                checkpoints.forget(run, keeping="")
    if runs and (home() / "approvals.db").exists():
        with approvals._queue() as db:
            db.executemany("DELETE FROM approvals WHERE run = ? AND status != 'pending'", zip(runs))
