import random

import pytest
from scipy import stats

from bidhall.labs.comparison import compare, verdict, wasted


def rows(scores, group=""):
    """From each condition's list of tasks, each a list of repeats."""
    return [
        {
            "group": group,
            "condition": name,
            "task": task,
            "correct": correct,
            "tokens": 10 * place + task * place,
        }
        for place, (name, tasks) in enumerate(scores.items())
        for task, repeats in enumerate(tasks)
        for correct in repeats
    ]


def judged(**scores):
    return compare(rows(scores), list(scores))


@pytest.mark.parametrize(("tasks", "repeats", "conditions"), [(6, 1, 2), (30, 3, 2), (80, 1, 2), (12, 5, 4)])
def test_a_condition_seldom_beats_itself(tasks, repeats, conditions):
    def has_a_winner(seed):
        chance = random.Random(seed)
        difficulty = [chance.random() for _ in range(tasks)]
        scores = {
            f"c{n}": [[chance.random() < p for _ in range(repeats)] for p in difficulty]
            for n in range(conditions)
        }
        return any(each.outcome != "inconclusive" for each in judged(**scores))

    assert sum(map(has_a_winner, range(300))) <= 21  # 5% of 300 is 15, give or take 4.


def test_a_real_difference_is_found_either_way():
    found = judged(base=[[1], [0]] * 15, good=[[1]] * 30, bad=[[0]] * 30, same=[[0], [1]] * 15)
    assert [each.outcome for each in found] == ["better", "worse", "inconclusive"]
    assert verdict(found) == "In success, good does better than base, while bad does worse than base."
    assert wasted(found) == "More tokens than the baseline, for no clear gain: bad and same."


def test_repeats_of_a_few_tasks_are_not_many_tasks():
    [few], [many] = judged(a=[[0] * 50] * 3, b=[[1] * 50] * 3), judged(a=[[0]] * 12, b=[[1]] * 12)
    assert (few.tasks, few.outcome, many.outcome) == (3, "inconclusive", "better")
    assert verdict([few]).startswith("Inconclusive")


def test_the_intervals_agree_with_a_sum_done_by_hand():
    [found] = judged(a=[[0]] * 5, b=[[1]] * 5)
    # Tokens differ by 10 to 14: a standard error of 0.7071, and t at 4 degrees of freedom is 2.776.
    assert (found.tokens.low, found.tokens.high) == pytest.approx((10.037, 13.963), abs=0.001)
    # Six wins and a loss: a mean of 0.7143, a standard error of 0.2857, and t at 6 is 2.447.
    assert (found.success.mean, found.success.low, found.success.high) == pytest.approx(
        (1, 0.015, 1), abs=0.001
    )


def test_more_comparisons_need_more_evidence():
    alone = judged(a=[[0]] * 6, b=[[1]] * 6)
    among_others = judged(a=[[0]] * 6, b=[[1]] * 6, **dict.fromkeys("cde", [[0]] * 6))
    assert (alone[0].outcome, among_others[0].outcome) == ("better", "inconclusive")


def test_only_tasks_that_both_have_run_are_paired():
    [found] = judged(a=[[1]] * 4, b=[[1]])
    assert (found.tasks, found.tokens.low) == (1, None)


@pytest.mark.parametrize(("wins", "losses", "ties"), [(5, 0, 0), (0, 5, 0), (5, 0, 40), (7, 1, 0), (9, 2, 3)])
def test_a_few_tasks_get_the_exact_sign_test(wins, losses, ties):
    [found] = judged(a=[[0]] * wins + [[1]] * (losses + ties), b=[[1]] * wins + [[0]] * losses + [[1]] * ties)
    assert found.outcome == "inconclusive"
    assert found.success.p >= stats.binomtest(wins, wins + losses).pvalue - 1e-12


def test_repeats_do_not_make_five_wins_enough():
    [found] = judged(a=[[0, 0, 0]] * 5, b=[[1, 1, 1]] * 5)
    assert (found.outcome, found.success.p) == ("inconclusive", 2 / 32)
