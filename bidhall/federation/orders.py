"""What is kept of a run besides its checkpoints: what was asked, so that it can be resumed, and how it ended."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from bidhall.agents.checkpoints import Checkpoints
from bidhall.federation.home import run_meant
from bidhall.federation.report import RunReport
from bidhall.protocols.budget import Amounts, Budget, Price
from bidhall.protocols.errors import InputError
from bidhall.storage import home, make_folder

KEY = "order"
CANCEL = "cancel"


class Order(BaseModel):
    version: Literal[1] = 1
    run: str
    skill: str
    input: Any
    seed: int = 0
    origin: dict[str, Any] | None = None
    """The command that started it, for `bidhall resume` to start the same agents again."""
    limits: Amounts = {}
    seconds: float | None = None
    depth: int | None = None
    prices: dict[str, Price] = {}
    elapsed: float = 0
    """Seconds spent running. Time spent waiting for the operator is not counted."""
    attempts: int = 0
    askers: set[str] = set()
    """The names under which it has been asked."""
    report: RunReport | None = None

    def limit_to(self, budget: Budget) -> None:
        """Take over the limits that this budget sets, and keep the others."""
        self.limits = self.limits | budget.left
        self.seconds = self.seconds if budget.seconds is None else budget.seconds
        self.depth = self.depth if budget.depth is None else budget.depth
        self.prices = self.prices | budget.prices

    def budget(self) -> Budget:
        """The whole of every limit but time, since finished steps are charged again as they are recalled."""
        seconds = None if self.seconds is None else max(self.seconds - self.elapsed, 0)
        return Budget._of(self.limits, seconds=seconds, depth=self.depth, prices=self.prices)

    def save(self, checkpoints: Checkpoints) -> None:
        checkpoints.put(self.run, KEY, dict(self))


def find_order(run: str) -> Order | None:
    """The run asked from this home with this id, or with the only id that begins or ends so."""
    with closing(Checkpoints()) as checkpoints:
        id = run if checkpoints.get(run, KEY) else run_meant(run, checkpoints.runs_with(KEY))
        try:
            return Order.model_validate(checkpoints.get(id, KEY)) if id else None
        except ValueError:
            raise InputError(f"run {run} was stored by a newer bidhall; upgrade to read it") from None


def require_order(run: str) -> Order:
    if not run or (order := find_order(run)) is None:
        raise InputError(f"no run {run!r} was asked from {home()}; `bidhall runs` lists the runs")
    return order


class StillRunning(InputError):
    """Some process is carrying the run out."""


@contextmanager
def in_charge_of(run: str, *, wait: float = 0) -> Iterator[None]:
    """Only one process at a time may carry a run out. The lock goes with the process, however that dies."""
    path = _lock_file(run)
    lock = FileLock(path, timeout=wait)
    try:
        make_folder(path.parent)
        lock.acquire()
    except Timeout:
        raise StillRunning(f"run {run} is still going; `bidhall cancel {run}` stops it") from None
    except OSError as error:
        raise InputError(f"cannot write to {path.parent} ({error}); set BIDHALL_HOME") from None
    try:
        yield
    finally:
        lock.release()


def remove_lock(run: str) -> None:
    """Only for a run that is done: if two processes were then both to take charge of it, neither would act."""
    with suppress(OSError):
        _lock_file(run).unlink()


def _lock_file(run: str) -> Path:
    return home() / "locks" / f"{hashlib.sha256(run.encode()).hexdigest()[:16]}.lock"
