"""The agents that wrote the stored samples, and that open them again."""

from bidhall import Agent, Loop, Task, tool
from bidhall.agents.brains import FunctionBrain, ToolCall

RECORDED_GOAL = "What is twice 21?"


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def shop(effects):
    """A lead, and a porter who counts the rye and then asks to scrap it. Each call is added to `effects`."""

    @tool
    def count(item: str) -> int:
        """Count an item."""
        effects.append("count")
        return 42

    @tool(destructive=True)
    def scrap(item: str, amount: int) -> str:
        """Throw an item away."""
        effects.append("scrap")
        return f"{amount} bags of {item} are gone."

    def decide(prompt):
        if not prompt.results:
            return ToolCall(name="count", arguments={"item": "rye"})
        if len(prompt.results) == 1:
            return ToolCall(name="scrap", arguments={"item": "rye", "amount": int(prompt.results[0].text)})
        return prompt.results[-1].text

    lead, porter = Agent("lead"), Agent("porter", brain=FunctionBrain(decide))

    @porter.skill("tidy")
    async def tidy(task: Task[str]) -> str:
        return (await Loop(task.brain, [count, scrap]).run(task.input)).require_summary()

    @lead.skill("close")
    async def close(task: Task[str]) -> str:
        return await task.delegate("tidy", task.input)

    return lead, porter
