"""The command `round`. The parser imports this module, so it imports the rest late."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bidhall.storage import user_path

ROWS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "tasks",
        type=user_path,
        metavar="TASKS",
        help="CSV or JSON Lines, with a question and an answer for each",
    )
    add("--skill", required=True, help="the skill that the students' agents offer")
    add(
        "--out",
        type=user_path,
        metavar="FILE.csv",
        help="a new file for the results (default: round-RUN.csv)",
    )
    add(
        "--records",
        type=user_path,
        metavar="FILE.json",
        help="carry trust and total scores from round to round",
    )
    add(
        "--policy",
        choices=["track_record", "cheapest", "most_confident"],
        default="track_record",
        help="who wins",
    )
    add("--scorer", default="auto", metavar="NAME", help="auto, exact, contains, number or FILE.py:FUNCTION")
    add(
        "--bid-seconds",
        type=_within(float, 0.1, 3600),
        default=10,
        metavar="S",
        help="time to bid (default: 10)",
    )
    add(
        "--work-seconds",
        type=_within(float, 0.1, 86400),
        default=60,
        metavar="S",
        help="time to work (default: 60)",
    )
    add("--jobs", type=_within(int, 1, 50), default=8, metavar="N", help="tasks at once (default: 8)")
    add("--limit", type=_within(int, 1, 100_000), metavar="N", help="only the first N tasks")
    add(
        "--seed",
        type=_within(int, 0, 10**15),
        metavar="N",
        help="draws the lots (default: a new one each round)",
    )
    add("--json", action="store_true", help="print one JSON value")


def _within(kind: type[float], least: float, most: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        with suppress(ValueError):
            if least <= (value := kind(text)) <= most:
                return value
        raise ArgumentTypeError(
            f"{text!r} is not a {'whole ' * (kind is int)}number from {least} to {most:,}"
        )

    return read


def round(arguments: Namespace) -> bool:
    import secrets

    from bidhall.classroom.rounds.class_hub import ClassHub
    from bidhall.classroom.rounds.files import check_names, held_records
    from bidhall.classroom.rounds.manager import Rules
    from bidhall.classroom.rounds.round import Round
    from bidhall.classroom.rounds.tasks import judge_by, tasks_in
    from bidhall.cli.interrupts import on_interrupt, run_async
    from bidhall.cli.terminal import note, say_json

    check_names(arguments.out, arguments.records)
    problems = tasks_in(arguments.tasks, arguments.limit)
    rules = Rules(
        skill=arguments.skill,
        policy=arguments.policy,
        # With one seed for every round, the same students would win the ties every week.
        seed=secrets.randbelow(10**6) if arguments.seed is None else arguments.seed,
        bid_seconds=arguments.bid_seconds,
        work_seconds=arguments.work_seconds,
        jobs=arguments.jobs,
        is_correct=judge_by(arguments.scorer, problems[0]),
    )
    hub = ClassHub(arguments.hub)
    hub.require_bidders(rules.skill)

    def tell(award: dict[str, Any]) -> None:
        line = "task {task_id}: {bidder} at {price:g}, {outcome}, {points:+} points".format(**award)
        note(line, "green" if award["outcome"] == "correct" else "red")

    async def play() -> dict[str, Any]:
        with held_records(arguments.records) as records:
            game = Round(hub, problems, rules, records)
            with on_interrupt(game.cancel):
                return await game.play(arguments.out or Path(f"round-{game.id}.csv"), arguments.records, tell)

    report = run_async(play)
    (say_json if arguments.json else _summarise)(report)
    if report["detail"]:
        note(f"bidhall: the round was cut short: {report['detail']}")
    return bool(report["status"] == "done" and report["file"])


def _summarise(report: dict[str, Any]) -> None:
    from bidhall.classroom.rounds.results import ranked
    from bidhall.cli.terminal import say, table

    present, file = ranked(report["students"]), report["file"]
    shown = present[:ROWS_SHOWN] if file else present
    columns = ["rank", "student", "score", "bids", "bad_bids", "awards", "correct", "violations", "tokens"]
    say(table(columns, [[row[name] for name in columns] for row in shown]))
    if len(present) > len(shown):
        say(f"and {len(present) - len(shown)} more")
    say("\nRound {status}: {finished} of {tasks} task(s) finished, and {solved} solved.".format(**report))
    source = "measured by the gateway" if report["students"][0]["spending"] == "gateway" else "self-reported"
    say(f"{len(present)} of {len(report['students'])} student(s) took part. Spending is {source}.")
    say(f"The results are in {file}" if file else "The results could not be saved, so keep the table above.")
