"""Paired comparisons. The task is the unit: its repeats are averaged first, since they are not independent."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Literal

from scipy import stats

from bidhall.labs.design import Row

ALPHA = 0.05
EXACT_TASKS = 100
"""With more tasks than this on which two conditions differ, the t test alone is accurate."""


@dataclass(frozen=True)
class Difference:
    """A mean difference from the baseline, and its 95% interval. One task gives no interval."""

    mean: float
    low: float | None
    high: float | None
    p: float


@dataclass(frozen=True)
class Comparison:
    group: str
    condition: str
    baseline: str
    tasks: int
    success: Difference
    tokens: Difference
    outcome: Literal["better", "worse", "inconclusive"] = "inconclusive"


def compare(rows: Sequence[Row], conditions: Sequence[str]) -> list[Comparison]:
    """Each condition against the first that was run on the same group of tasks."""
    found = []
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        baseline, *others = (name for name in conditions if any(row["condition"] == name for row in own))
        for condition in others:
            if gains := _paired(own, "correct", condition, baseline):
                costs = _paired(own, "tokens", condition, baseline)
                found.append(
                    Comparison(group, condition, baseline, len(gains), _success(gains), mean_of(costs))
                )
    return _judged(found)


def difference(rows: Sequence[Row], column: str, condition: str, baseline: str) -> Difference | None:
    """In any measure, if the two conditions have a task in common."""
    return mean_of(differences) if (differences := _paired(rows, column, condition, baseline)) else None


def _paired(rows: Sequence[Row], column: str, condition: str, baseline: str) -> list[float]:
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        values[row["task"]][row["condition"]].append(row[column])
    return [
        fmean(by[condition]) - fmean(by[baseline]) for by in values.values() if by[condition] and by[baseline]
    ]


def mean_of(differences: Sequence[float]) -> Difference:
    mean, count = fmean(differences), len(differences)
    if count < 2:
        return Difference(mean, None, None, 1)
    error = stdev(differences) / math.sqrt(count)
    reach = float(stats.t.ppf(1 - ALPHA / 2, count - 1)) * error
    p = 2 * float(stats.t.sf(abs(mean) / error, count - 1)) if error else float(mean == 0)
    return Difference(mean, mean - reach, mean + reach, p)


def _success(gains: Sequence[float]) -> Difference:
    """With one imagined win and one imagined loss added. Otherwise three wins in three would look like certainty."""
    padded = mean_of([*gains, 1, -1])
    p = max(padded.p, _exact_p(gains))
    return Difference(fmean(gains), max(padded.low or 0, -1), min(padded.high or 0, 1), p)


def _exact_p(gains: Sequence[float]) -> float:
    """The sign-flip test: the chance of a total this far from 0, if each gain were as likely to be a loss.

    With one repeat it is the exact sign (McNemar) test. Gains are counted in sixtieths, so that totals are few.
    """
    steps = [step for gain in gains if (step := round(gain * 60))]
    if len(steps) > EXACT_TASKS:
        return 0
    ways = Counter({0: 1})
    for step in steps:
        before, ways = ways, Counter()
        for total, count in before.items():
            ways[total + step] += count
            ways[total - step] += count
    observed = abs(sum(steps))
    return sum(count for total, count in ways.items() if abs(total) >= observed) / ways.total()


def _judged(comparisons: list[Comparison]) -> list[Comparison]:
    """Holm's correction: the chance of any false winner in the whole report stays within 5%."""
    judged = list(comparisons)
    ranked = sorted(range(len(judged)), key=lambda index: judged[index].success.p)
    for rank, index in enumerate(ranked):
        if judged[index].success.p > ALPHA / (len(judged) - rank):
            break
        judged[index] = replace(
            judged[index], outcome="better" if judged[index].success.mean > 0 else "worse"
        )
    return judged


def verdict(comparisons: Sequence[Comparison]) -> str:
    if not comparisons:
        return "There is nothing to compare: that takes two conditions on the same tasks."
    clauses = []
    for group in dict.fromkeys(each.group for each in comparisons):
        own = [each for each in comparisons if each.group == group]
        named = {way: [each.condition for each in own if each.outcome == way] for way in ("better", "worse")}
        parts = [
            f"{_listed(names)} {'does' if len(names) == 1 else 'do'} {way} than {own[0].baseline}"
            for way, names in named.items()
            if names
        ]
        said = ", while ".join(parts) or f"no condition differs clearly from {own[0].baseline}"
        clauses.append(f"on {group} tasks {said}" if group else said)
    if all(each.outcome == "inconclusive" for each in comparisons):
        return (
            "Inconclusive: no difference in success is larger than chance could explain with this many tasks."
        )
    return f"In success, {'; '.join(clauses)}."


def wasted(comparisons: Sequence[Comparison]) -> str:
    """Which conditions cost more and bought nothing that can be shown, if any did."""
    dearer: dict[str, list[str]] = defaultdict(list)
    for each in comparisons:
        if each.outcome != "better" and (each.tokens.low or 0) > 0:
            dearer[each.group].append(each.condition)
    clauses = [_listed(names) + (f" on {group} tasks" if group else "") for group, names in dearer.items()]
    return f"More tokens than the baseline, for no clear gain: {'; '.join(clauses)}." if clauses else ""


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
