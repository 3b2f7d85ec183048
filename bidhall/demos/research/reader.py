"""A reader: it bids to search a shelf, does so in a loop of its own, and returns a short summary."""

from pydantic import BaseModel

from bidhall import Agent, Bid, Loop, Task, TaskFailed, tool
from bidhall.agents.brains import Prompt, ToolCall, load_brain
from bidhall.demos.research.library import Library
from bidhall.demos.research.passages import Passage, citations_in, sentences_in

SKILL = "read-shelf"
PASSAGES = 3
"""Passages that one search shows for its query."""
STEPS = 2
"""Steps in a reader's loop."""
NOTHING = "Nothing relevant."
UNSOURCED = "After reading"
"""The start of a summary in which no sentence could be matched to a passage."""

INSTRUCTIONS = (
    "First call search_shelf with the key words of the question. If that finds too little, try other words. "
    "Say in a few sentences what the passages tell about the question, and after each fact copy its passage's "
    f"citation, with the square brackets. Use only the passages. If none bears on the question, say: {NOTHING}"
)


class Enquiry(BaseModel):
    question: str
    shelf: int


def reader(home: int, brain: str, library: Library) -> Agent:
    """Make a reader. It bids lowest for the shelf with the number `home`."""
    agent = Agent(
        f"reader-{home + 1}",
        "Searches a shelf of documents and reports what bears on a question.",
        brain=load_brain(brain, rules=reader_rules),
    )

    def quote(task: Task[Enquiry]) -> Bid | None:
        """Farther shelves cost more. So the work spreads out, and each shelf has a second bid if the first fails."""
        shelf = task.input.shelf
        if not 0 <= shelf < len(library.shelves):
            return None
        distance = (shelf - home) % len(library.shelves)
        return Bid(price=len(library.shelves[shelf]) * (1 + distance), note=f"{distance} shelves away")

    @agent.skill(SKILL, bid=quote, tags=["research"])
    async def read_shelf(task: Task[Enquiry]) -> str:
        question, shelf = task.input.question, task.input.shelf
        best_match = library.search(shelf, question, 1)

        def search(query: str) -> dict[Passage, float]:
            """A model's own words may miss what the question's words find, so their best match comes first."""
            found = [*best_match, *library.search(shelf, query, PASSAGES)]
            return {passage: score for score, passage in found}

        @tool(idempotent=True)
        async def search_shelf(query: str) -> str:
            """Find the passages that best match some plain key words. Each begins with its citation."""
            found = search(query).items()
            return "\n".join(f"{p.citation} (score {score:.4g}) {p.text}" for p, score in found) or NOTHING

        loop = Loop(task.brain, tools=[search_shelf], instructions=INSTRUCTIONS, max_steps=STEPS)
        outcome = await loop.run(question)
        # What was shown is found again from the transcript, because a resumed run does not repeat its searches.
        queries = [str(result.call.arguments["query"]) for result in outcome.results if not result.error]
        shown = list(dict.fromkeys(passage for query in queries for passage in search(query)))
        if outcome.stop_reason == "step_cap" and queries:
            # Asked for a summary now, a small model writes that there is no answer, and the lead repeats that.
            return f"{shown[0].citation} {shown[0].text}" if shown else NOTHING
        summary = outcome.require_summary()
        if not queries:
            raise TaskFailed("it answered without searching its shelf", code="did_not_read")
        return _with_sources(summary, shown, library)

    return agent


def _with_sources(summary: str, shown: list[Passage], library: Library) -> str:
    """The summary with citations. Small models forget to cite, and answer from memory when the shelf has nothing."""
    if not shown:
        return NOTHING
    if citations_in(summary, {passage.citation.file for passage in shown}):
        return summary
    if NOTHING.rstrip(".").lower() in summary.lower():
        return NOTHING
    # Each sentence gets its own source, since from a list a small lead copies the first. One with none is left out.
    sources = {sentence: library.source_of(sentence, shown) for sentence in sentences_in(summary)}
    if not any(sources.values()):  # The summary may be in another language than the passages.
        return f"{UNSOURCED} {' '.join(str(passage.citation) for passage in shown[:PASSAGES])}: {summary}"
    return "\n".join(f"{sentence} {source.citation}" for sentence, source in sources.items() if source)


def reader_rules(prompt: Prompt) -> str | ToolCall:
    """Search for the question itself, and return the passages as they are."""
    if not prompt.results:
        return ToolCall(name="search_shelf", arguments={"query": prompt.goal})
    return prompt.results[-1].text
