"""Every command and flag."""

import argparse
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from bidhall import __version__
from bidhall.cli import gateway, notes, roster, rounds
from bidhall.storage import user_path

DEFAULT_PORT = 8765
_BRAINS = "rules, or a model such as ollama:MODEL or anthropic:MODEL; see `bidhall brain`"


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break as soon as a similar flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


class _Once(argparse.Action):
    """Stores a value, and refuses a second one where argparse would drop the first in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if option_string:
            parser.refuse_repeat(self.option_strings[0])
        setattr(namespace, self.dest, values)


class _Each(argparse.Action):
    """Collects the values of a flag that may be repeated. If they are NAME=VALUE, each name may come once."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if "=" in str(self.metavar):
            # A brain's spec may hold an =, and so may a setting's value.
            name = (
                values.rpartition("=") if str(self.metavar).startswith("SPEC") else values.partition("=")
            )[0]
            parser.refuse_repeat(f"{option_string} {name.strip() or values}")
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or []), values])


class CommandParser(Parser):
    """The parser of one command. No flag may be given two values.

    Flags may stand between optional positionals, as in `demo research --json QUESTION`.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._intermixing = False
        self._given: set[str] = set()
        self.register("action", None, _Once)
        self.register("action", "append", _Each)

    def refuse_repeat(self, flag: str) -> None:
        if flag in self._given:
            self.error(f"{flag} is given twice; give it once")
        self._given.add(flag)

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        self._given.clear()
        if self._intermixing or "--" in (args or ()):
            return super().parse_known_args(args, namespace)
        self._intermixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._intermixing = False


def build_parser() -> Parser:
    parser = Parser(
        prog="bidhall", description="A playground for multi-agent protocols. Start with `bidhall demo`."
    )
    parser.add_argument("--version", action="version", version=f"bidhall {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", parser_class=CommandParser)

    def command(name: str, handler: str, help: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")
        added.set_defaults(handler=handler)
        return added

    demo = command("demo", "running:demo", "run a demo federation to its end")
    demo.add_argument(
        "name", nargs="?", default="bakery", metavar="NAME", help="which demo (default: bakery)"
    )
    demo.add_argument("goal", nargs="?", metavar="GOAL", help="what to ask of it")
    demo.add_argument("--list", action="store_true", help="list the demos")
    demo.add_argument("--data", type=user_path, metavar="DIR", help="a folder of your own data")
    demo.add_argument("--replay", metavar="MODEL", help="replay a real model's run that ships with bidhall")
    _watch(demo)
    _brain(demo, "rules")
    _run_flags(demo)

    up = command("up", "running:up", "run the federation that a TOML file declares")
    up.add_argument("file", type=user_path, metavar="FILE.toml")
    up.add_argument("goal", nargs="?", metavar="GOAL", help="with no goal here or in the file, it stays up")
    _watch(up)
    _brain(up, None)
    _run_flags(up)

    solo = command("solo", "running:solo", "run one guarded loop, with no hub")
    solo.add_argument("goal", metavar="GOAL")
    solo.add_argument(
        "--tools", metavar="A,B", help="built-in tools or FILE.py:FUNCTION (default: all built-in)"
    )
    solo.add_argument(
        "--root", type=user_path, default=Path(), metavar="DIR", help="the folder that file tools may read"
    )
    solo.add_argument("--max-steps", type=int, default=20, metavar="N", help="the step cap (default: 20)")
    _brain(solo, "rules")
    _run_flags(solo)

    brain = command("brain", "brain:brain", "try a model, or list the keys and local models")
    brain.add_argument("spec", nargs="?", metavar="SPEC", help="such as ollama:MODEL or anthropic:MODEL")

    hub = command("hub", "serving:hub", "start a standing hub")
    hub.add_argument(
        "--host", default="127.0.0.1", metavar="H", help="beyond loopback, joining needs a token"
    )
    hub.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="P", help="0 takes any free port")
    hub.add_argument(
        "--protocol",
        type=user_path,
        action="append",
        default=[],
        metavar="FILE",
        help="a table of your own to enforce",
    )
    hub.add_argument("--keep-days", type=_amount, metavar="D", help="prune what is older from its journal")
    hub.add_argument(
        "--keep-mb", type=_amount, metavar="N", help="prune the oldest once the journal is larger"
    )
    hub.add_argument("--nats", metavar="URL", help="join other hubs through this NATS server")
    roster.add_hub_arguments(hub)
    gateway.add_hub_arguments(hub)

    roster.add_arguments(command("roster", "roster:roster", "list a class, and revoke or renew its tokens"))
    gateway.add_arguments(command("quota", "gateway:quota", "show, raise or reset students' model quotas"))
    round = command("round", "rounds:round", "put a task file out to tender in a class, and score it")
    rounds.add_arguments(round)
    _hub(round)

    run = command("run", "joining:run", "join the agents in Python files, or outside A2A agents, to a hub")
    run.add_argument("files", nargs="+", metavar="FILE.py[:NAME]|URL")
    run.add_argument("--name", help="an A2A agent's name on the hub (default: its card's)")
    run.add_argument("--skill", help="the skill under which an A2A agent is offered (default: its card's)")
    run.add_argument("--bid", type=float, metavar="PRICE", help="what an A2A agent bids for every task")
    _hub(run)

    agents = command("agents", "serving:agents", "list the cards on a hub")
    agents.add_argument("--skill", help="only agents with this skill")
    agents.add_argument("--tag", help="only agents with a skill that has this tag")
    _hub(agents)
    _json(agents)

    ask = command("ask", "running:ask", "put one task out to tender on a hub")
    ask.add_argument("skill", metavar="SKILL")
    ask.add_argument(
        "input", metavar="INPUT", help="text, or JSON if the skill's card asks for more than text"
    )
    ask.add_argument("--policy", choices=["cheapest", "most_confident"], default="cheapest", help="who wins")
    _hub(ask)
    _run_flags(ask)

    _json(command("runs", "history:runs", "list past runs"))

    trace = command("trace", "history:trace", "show one run, event by event")
    trace.add_argument(
        "run", nargs="?", metavar="RUN", help="an id, or its beginning or end (default: the latest)"
    )
    trace.add_argument("--format", choices=["text", "jsonl", "mermaid", "acl", "html"], default="text")
    trace.add_argument(
        "--otlp", nargs="?", const="", metavar="URL", help="send it to an OpenTelemetry collector instead"
    )

    prune = command("prune", "pruning:prune", "delete old runs and messages")
    prune.add_argument("days", type=_amount, metavar="DAYS", help="delete what is older than this")
    prune.add_argument("--dry-run", action="store_true", help="only say what would be deleted")
    _json(prune)

    approvals = command("approvals", "operating:approvals", "list what waits for your decision")
    _operator(approvals)
    _json(approvals)

    for verb, help in (("approve", "say yes to one question"), ("deny", "say no to one question")):
        decide = command(verb, "operating:decide", f"{help}, and resume its run")
        decide.add_argument("id", metavar="ID")
        decide.add_argument("--note", default="", metavar="TEXT", help="a reason or advice for the agent")
        decide.add_argument("--no-resume", action="store_true", help="only record the decision")
        _operator(decide)
        _run_flags(decide)

    cancel = command("cancel", "operating:cancel", "stop a run that is going or waiting")
    cancel.add_argument("run", metavar="RUN")
    _json(cancel)

    resume = command(
        "resume", "operating:resume", "go on with a run that was killed, stopped or left waiting"
    )
    resume.add_argument("run", metavar="RUN")
    _run_flags(resume)

    notes.add_arguments(command("notes", "notes:notes", "list, search, correct and prune agents' notes"))
    _protocol_commands(command)
    _json(command("bench", "bench:bench", "time this hub against a bare relay"))
    _bridge_commands(command)
    _lab_flags(command("lab", "labs:lab", "run an experiment, and write its results and report"))
    return parser


def _protocol_commands(command: Callable[[str, str, str], argparse.ArgumentParser]) -> None:
    protocols = command("protocols", "protocols:protocols", "list the protocols, or show and check one table")
    protocols.add_argument(
        "name", nargs="?", metavar="NAME_OR_FILE", help="one of the library, or a TOML file"
    )
    protocols.add_argument("--format", choices=["text", "mermaid"], default="text")
    _json(protocols)

    acl = command("acl", "acl:acl", "validate FIPA, KQML or JSON messages, and convert them")
    acl.add_argument("file", metavar="FILE", help="one or more messages, or - for standard input")
    acl.add_argument("--to", choices=["json", "fipa", "kqml"], default="json", help="default: json")

    new = command("new", "scaffolding:new", "write a new contractor and its test")
    new.add_argument("name", metavar="NAME", help="the files are NAME.py and test_NAME.py")

    check = command("check", "checking:check", "check any program against the spec")
    check.add_argument("program", nargs="+", metavar="COMMAND", help="after --, as in: -- node agent.js")
    check.add_argument(
        "--timeout", type=float, default=10, metavar="S", help="seconds to wait for each answer (default: 10)"
    )
    _json(check)

    sim = command("sim", "simulating:sim", "run a federation on a virtual clock, with faults")
    sim.add_argument("name", metavar="NAME_OR_FILE", help="a demo, or a federation file")
    sim.add_argument("goal", nargs="?", metavar="GOAL")
    sim.add_argument("--seed", type=int, default=0, metavar="N", help="the seed, or the first (default: 0)")
    sim.add_argument("--seeds", type=int, metavar="N", help="try this many, and stop at a broken invariant")
    sim.add_argument("--format", choices=["text", "jsonl"], default="text")
    sim.add_argument("--data", type=user_path, metavar="DIR", help="a folder of your own data, for a demo")
    sim.add_argument("--brain", metavar="SPEC", help="rules or replay:FILE")
    sim.add_argument(
        "--horizon",
        type=float,
        default=3600,
        metavar="S",
        help="virtual seconds for a run to end (default: 3600)",
    )
    faults = sim.add_argument_group(
        "faults; P is a chance for each frame; with --seeds and none of these, a mix"
    )
    faults.add_argument("--drop", type=float, metavar="P", help="the frame is lost, and its socket breaks")
    faults.add_argument(
        "--delay", type=float, metavar="S", help="each frame takes up to this many seconds more"
    )
    faults.add_argument("--duplicate", type=float, metavar="P", help="the frame arrives twice")
    faults.add_argument("--partition", type=float, metavar="P", help="its agent is cut off for a while")
    faults.add_argument("--crash", type=float, metavar="P", help="its receiver dies, and is started again")
    _run_flags(sim)


def _bridge_commands(command: Callable[[str, str, str], argparse.ArgumentParser]) -> None:
    for name, help in (
        ("mcp", "offer a federation to an MCP host, over stdio"),
        ("acp", "make a lead and its federation an editor's agent, over stdio"),
    ):
        bridge = command(name, f"{name}:serve", help)
        bridge.add_argument("name", nargs="?", metavar="NAME_OR_FILE", help="a demo, or a federation file")
        bridge.add_argument("--hub", metavar="URL", help="use the agents on a standing hub instead")
        bridge.add_argument("--skill", metavar="SKILL", help="the lead's skill, if it is not the first")
        bridge.add_argument("--brain", metavar="SPEC", help=_BRAINS)
        _budget_flags(bridge)


def _lab_flags(lab: argparse.ArgumentParser) -> None:
    lab.add_argument(
        "name", nargs="?", metavar="NAME_OR_FILE", help="default: the lab in --out, or single-vs-multi"
    )
    lab.add_argument("--list", action="store_true", help="list the built-in labs")
    lab.add_argument(
        "--out", type=user_path, metavar="DIR", help="default: NAME-results; an unfinished lab goes on"
    )
    what = lab.add_argument_group("what to run")
    what.add_argument("--brain", metavar="SPEC", help=_BRAINS)
    what.add_argument(
        "--replay", metavar="DIR", help="run a saved lab again from its recordings, with no key"
    )
    what.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="one of the lab's settings"
    )
    what.add_argument(
        "--tasks", type=user_path, metavar="FILE", help="CSV, JSON Lines, MuSiQue, HotpotQA or GSM8K"
    )
    what.add_argument("--limit", type=int, metavar="N", help="only the first N tasks")
    what.add_argument("--conditions", metavar="A,B", help="only these; the first is the baseline")
    what.add_argument("--repeats", type=int, metavar="N")
    what.add_argument("--seed", type=int, metavar="N")
    how = lab.add_argument_group("how to run it")
    how.add_argument("--estimate", action="store_true", help="only say what it is likely to cost")
    how.add_argument("--yes", action="store_true", help="do not ask before spending")
    how.add_argument("--jobs", type=int, default=4, metavar="N", help="cells at once (default: 4)")
    how.add_argument("--rate", type=float, metavar="N", help="the most model calls a minute")
    how.add_argument(
        "--max-calls", type=int, metavar="N", help="begin no new cell after this many model calls"
    )
    results = lab.add_argument_group("results")
    results.add_argument("--columns", metavar="A,HEADING=B", help="the columns of results.csv")
    results.add_argument("--scorer", metavar="NAME", help="auto, exact, contains, number or FILE.py:FUNCTION")
    results.add_argument("--rescore", action="store_true", help="run nothing; score the saved cells again")
    results.add_argument("--animate", action="store_true", help="play the robots' routes in the terminal")
    _run_flags(lab)


def _amount(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (amount := float(text)) < float("inf"):
            return amount
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")


def _watch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--watch", action="store_true", help="open the console, and stay up until Ctrl-C")


def _operator(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hub", metavar="URL", help="a hub elsewhere, with its operator's token in BIDHALL_TOKEN"
    )


def _brain(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument("--brain", default=default, metavar="SPEC", help=f"replay:FILE, {_BRAINS}")
    parser.add_argument(
        "--record", type=user_path, metavar="FILE", help="record the brain's replies, to replay"
    )


def _hub(parser: argparse.ArgumentParser) -> None:
    default = os.environ.get("BIDHALL_HUB") or f"http://127.0.0.1:{DEFAULT_PORT}"
    parser.add_argument(
        "--hub",
        default=default,
        metavar="URL",
        help="or URL,URL (default: BIDHALL_HUB, or this machine)",
    )


def _json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def _run_flags(parser: argparse.ArgumentParser) -> None:
    _json(parser)
    _budget_flags(parser)


def _budget_flags(parser: argparse.ArgumentParser) -> None:
    budget = parser.add_argument_group("budget, shared by every agent in the run")
    budget.add_argument("--max-brain-calls", type=int, metavar="N", help="steps, counted over all agents")
    budget.add_argument("--max-tool-calls", type=int, metavar="N")
    budget.add_argument("--max-tokens", type=int, metavar="N")
    budget.add_argument("--max-dollars", type=float, metavar="D")
    budget.add_argument("--max-seconds", type=float, metavar="S")
    budget.add_argument(
        "--max-depth", type=int, metavar="N", help="levels of subagents below the lead (default: 5)"
    )
    budget.add_argument(
        "--price",
        action="append",
        default=[],
        metavar="SPEC=IN,OUT",
        help="a brain's dollars for a million tokens",
    )
