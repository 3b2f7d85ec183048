import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidhall import ToolError
from bidhall.agents.tools import calculator


async def calculate(expression):
    return await calculator.run({"expression": expression})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("17 * 23", "391"),
        (" (17 + 3)\n* 2.5 ", "50"),
        ("0.1 + 0.2", "0.3"),
        ("floor(1 / 3 * 3)", "1"),
        ("2 / 3", "0.666666666666667"),
        ("1 + 2^3 * 2", "17"),
        ("-2**2", "-4"),
        ("2**-2", "0.25"),
        ("2**100", "1267650600228229401496703205376"),
        ("6 \N{MULTIPLICATION SIGN} 7 \N{DIVISION SIGN} 2", "21"),
        ("7 // 2 + 7 % 2", "4"),
        ("sqrt(16) + max(1, 2) + abs(-1)", "7"),
        ("round(2.5)", "3"),
        ("round(-2.675, 2)", "-2.68"),
        ("round(pi, 4)", "3.1416"),
        ("round(1.001**3650, 2)", "38.4"),
        ("1.5e3", "1500"),
        ("+".join("1" * 400), "400"),
    ],
    ids=lambda text: text[:30],
)
async def test_values(expression, value):
    assert await calculate(expression) == value


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("9**9**9", "too large"),
        ("9^9^9", "too large"),
        ("9.5**9**9", "too large"),
        ("10**999 * 10**999", "too large"),
        ("1e999999999", "too large"),
        ("round(1, 10**9)", "too large"),
        ("exp(1000)", "too large"),
        ("1" * 1001, "longer than 1000"),
        ("(" * 400 + "1" + ")" * 400, "nests"),
        ("-" * 900 + "1", "nests"),
        ("1**" * 300 + "1", "nests"),
        ("1 / 0", "division by zero"),
        ("0 ** -1", "division by zero"),
        ("sqrt(-1)", "no real value"),
        ("(-8) ** 0.5", "no real value"),
        ("sqrt(1, 2)", "wrong number of arguments"),
        ("print(1)", "no function print"),
        ("pi.real", "only numbers"),
        ("'a' * 3", "only numbers"),
        ("True + 1", "only numbers"),
        ("2j", "only numbers"),
        ("1,000 + 1", "thousands separators"),
        ("50% + 3", "a percentage as /100"),
        ("", "only numbers"),
    ],
    ids=lambda text: text[:30],
)
async def test_refusals(expression, reason):
    with pytest.raises(ToolError, match=reason):
        await calculate(expression)


whole_sums = st.recursive(
    st.integers(-999, 999).map(lambda n: (f"({n})", n)),
    lambda inner: st.tuples(inner, inner).flatmap(
        lambda pair: st.sampled_from(
            [
                (f"({pair[0][0]} + {pair[1][0]})", pair[0][1] + pair[1][1]),
                (f"({pair[0][0]} - {pair[1][0]})", pair[0][1] - pair[1][1]),
                (f"({pair[0][0]} * {pair[1][0]})", pair[0][1] * pair[1][1]),
            ]
        )
    ),
    max_leaves=12,
)


@given(whole_sums)
def test_whole_numbers_are_exact(case):
    assert anyio.run(calculate, case[0]) == str(case[1])
