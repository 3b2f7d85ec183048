"""What it costs to join hubs by NATS, with the manager and the bidders on one of them or on two.

Each bidder has a connection of its own, as a student does.
"""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial

from benchmarks.environments import Environments
from benchmarks.findings import Findings
from benchmarks.messaging import WORKS
from bidhall import BidhallError
from bidhall.bench.roles import HOST, free_port
from bidhall.bench.sampling import interleaved
from bidhall.bench.stage import Stage

SECONDS = 0.8
TIMES = {"request": 300, "tender": 10}


class Hubs(Stage):
    """The manager is on the first hub. Each hub has a home, and so a journal, of its own."""

    def with_hubs(self, count: int, bidders_on: int) -> "Hubs":
        nats, addresses = self._start_nats(), []
        for n in range(count):
            self.environment["BIDHALL_HOME"] = str(self.home / f"hub-{n}")
            addresses.append(self._start(f"hub {n + 1}", "bidhall", "hub", "--port", "0", "--nats", nats))
        for role, hub in (("bidders", bidders_on), ("manager", 0)):
            self.address = addresses[hub]
            self.cast(role)
        return self

    def _start_nats(self) -> str:
        if not (program := shutil.which("nats-server") or shutil.which("/usr/sbin/nats-server")):
            raise BidhallError("nats-server is not installed")
        port = free_port()
        command = [program, "-js", "-sd", self.home / "nats", "-a", HOST, "-p", str(port)]
        self._started["NATS"] = process = subprocess.Popen(command, stderr=subprocess.DEVNULL, text=True)
        self.callback(process.wait)
        self.callback(process.kill)
        while process.poll() is None:
            with suppress(OSError), socket.create_connection((HOST, port)):
                break
            time.sleep(0.05)
        return f"nats://{HOST}:{port}"


def measure(findings: Findings, environments: Environments, passes: int) -> None:
    module = "bidhall.bench.by_message"
    with ExitStack() as stack:
        alone = stack.enter_context(Stage(module)).with_hub().cast("bidders", "manager")
        three = stack.enter_context(Hubs(module)).with_hubs(3, bidders_on=1)
        stages = {
            "one hub, no NATS": alone,
            "two hubs, all on the first": stack.enter_context(Hubs(module)).with_hubs(2, bidders_on=0),
            "two hubs, crossing": stack.enter_context(Hubs(module)).with_hubs(2, bidders_on=1),
            "three hubs, crossing": three,
        }
        works = {(system, work): partial(stages[system].time, work) for work in WORKS for system in stages}
        for warm_up in works.values():
            warm_up(SECONDS / 2)
        timings = interleaved({key: partial(work, SECONDS, 3) for key, work in works.items()}, passes)
        for (system, work), samples in timings.items():
            findings.record(f"{WORKS[work]}: ms", system, [1000 / timing.per_second for timing in samples])
            findings.record(f"{WORKS[work]}: CPU ms", system, [timing.cpu_ms for timing in samples])

        shares = {
            "a hub with no NATS": (alone, "server"),
            "of three hubs, the manager's": (three, "hub 1"),
            "the bidders'": (three, "hub 2"),
            "the one with no clients": (three, "hub 3"),
            "NATS": (three, "NATS"),
        }
        for work in WORKS:
            for name, (stage, role) in shares.items():
                samples = [_cpu_ms(stage, role, work) for _ in range(passes)]
                findings.record(f"{WORKS[work]}: CPU ms of one process", name, samples)


def _cpu_ms(stage: Stage, role: str, work: str) -> float:
    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in stage.processes(role))

    before = used()
    stage.time(work, times=TIMES[work])
    return 1000 * (used() - before) / TIMES[work]
