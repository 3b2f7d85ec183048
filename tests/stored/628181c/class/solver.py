# solver.py
import re

from bidhall import Agent, Bid, Task

solver = Agent("solver", "Works out a sum of two numbers.")
SUM = re.compile(r"(\d+) ([-+*/]) (\d+)")


def quote(task: Task[str]) -> Bid | None:
    if not SUM.search(task.input):
        return None  # Refusing costs nothing.
    is_simple = len(re.findall(r"\d+", task.input)) == 2
    return Bid(price=50, confidence=0.99 if is_simple else 0.3)


@solver.skill("sums", bid=quote)
def solve(task: Task[str]) -> float:
    left, sign, right = SUM.findall(task.input)[0]
    a, b = int(left), int(right)
    return a + b if sign == "+" else a - b if sign == "-" else a * b if sign == "*" else a / b
