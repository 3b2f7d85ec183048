"""The lead: it calls for bids on every shelf at once, then answers from the readers' summaries alone."""

import re
from collections.abc import Sequence
from typing import Any

import anyio

from bidhall import Agent, Loop, Task, TaskFailed
from bidhall.agents.brains import Prompt, load_brain
from bidhall.demos.research import reader
from bidhall.demos.research.library import Library
from bidhall.demos.research.passages import Citation, citations_in

SKILL = "research"
QUESTION_LENGTH = 2000
SUMMARY_LIMIT = 3000
"""Characters that the lead will read from each reader, however much is on its shelf."""
QUOTED = 5
"""The limit on passages in an answer by the rules."""

INSTRUCTIONS = (
    "Answer the question in a short paragraph, using only the readers' notes. After each fact copy its citation "
    "from the notes, with the square brackets. The best notes come last. Leave out any that are about something "
    "else. If the notes do not answer the question, say so."
)
_QUOTATION = re.compile(r"^(\[.+?:[\d-]+\]) \(score ([\d.e+-]+)\) (.+)$", re.MULTILINE)


def lead(brain: str, library: Library, skipped: dict[str, str]) -> Agent:
    agent = Agent(
        "lead", "Answers a question from a folder, with citations.", brain=load_brain(brain, rules=lead_rules)
    )
    files = [file for shelf in library.shelves for file in shelf]

    @agent.skill(SKILL, tags=["research"])
    async def research(task: Task[str]) -> dict[str, Any]:
        question = " ".join(task.input.split())
        if not 0 < len(question) <= QUESTION_LENGTH:
            raise TaskFailed(f"ask a question of 1 to {QUESTION_LENGTH} characters", code="bad_input")
        summaries, failures = await _ask_readers(task, question, library.ranked_shelves(question))
        unread = {
            file: f"was not read: {why}"
            for shelf, why in sorted(failures.items())
            for file in library.shelves[shelf]
        }
        answer = f"Nothing that was read matches the question (files read: {len(files) - len(unread)})."
        citations: list[Citation] = []
        if notes := _notes(summaries):
            loop = Loop(task.brain, instructions=INSTRUCTIONS, max_steps=3)
            outcome = await loop.run(question, background=f"Readers' notes:\n{notes}")
            answer, citations = _checked(outcome.require_summary(), citations_in(notes, files), files)
        left_out = unread | skipped
        return {
            "answer": "\n\n".join([answer, *_caveats(library.unknown_words(question), left_out)]),
            "citations": [citation.model_dump() for citation in citations],
            "skipped": dict(list(left_out.items())[:200]),  # The result must fit in one message.
        }

    return agent


async def _ask_readers(
    task: Task[str], question: str, shelves: list[int]
) -> tuple[list[str], dict[int, TaskFailed]]:
    """Code delegates the shelves, not the brain: a model might skip one, and there is nothing to decide."""
    summaries: dict[int, str] = {}
    failures: dict[int, TaskFailed] = {}

    async def ask(shelf: int) -> None:
        enquiry = reader.Enquiry(question=question, shelf=shelf)
        try:
            summaries[shelf] = await task.delegate(reader.SKILL, enquiry, summary_limit=SUMMARY_LIMIT)
        except TaskFailed as failure:
            failures[shelf] = failure

    async with anyio.create_task_group() as group:
        for shelf in sorted(shelves):
            group.start_soon(ask, shelf)
    if not summaries:
        raise failures[0]
    return [summaries[shelf] for shelf in shelves if shelf in summaries], failures


def _notes(summaries: list[str]) -> str:
    """The summaries that the lead reads. One with no source often says only that its shelf lacks the answer."""
    # The best goes last, because a small model answers from the text that is nearest to the question.
    found = [summary for summary in reversed(summaries) if summary != reader.NOTHING]
    return "\n".join([summary for summary in found if not summary.startswith(reader.UNSOURCED)] or found)


def _checked(answer: str, sources: list[Citation], files: list[str]) -> tuple[str, list[Citation]]:
    """A citation counts only if a reader reported it, since a model can invent one."""
    named = re.findall(r"\[([^\[\]\n:]{1,200}\.[A-Za-z]+):\d", answer)
    cited = citations_in(answer, {*files, *named})
    sound = [citation for citation in cited if any(map(citation.overlaps, sources))]
    if invented := [citation for citation in cited if citation not in sound]:
        answer += f"\n\nNo reader reported {_listed(invented)}, so do not rely on that."
    if not sound:
        return f"{answer}\n\nThe answer cites no source. The readers drew on {_listed(sources)}.", sources
    return answer, sound


def _caveats(unknown_words: list[str], left_out: dict[str, str]) -> list[str]:
    caveats = (
        [f"No file has these words of the question: {', '.join(unknown_words)}."] if unknown_words else []
    )
    if left_out:
        lines = [f"- {file} {why}" for file, why in list(left_out.items())[:10]]
        more = [f"- and {len(left_out) - 10} more"] if len(left_out) > 10 else []
        caveats.append("\n".join([f"Skipped files ({len(left_out)}):", *lines, *more]))
    return caveats


def _listed(citations: Sequence[Citation]) -> str:
    return ", ".join(map(str, citations))


def lead_rules(prompt: Prompt) -> str:
    """Quote the passages with the best scores."""
    found = sorted(_QUOTATION.findall(prompt.instructions), key=lambda row: (-float(row[1]), row[0]))
    best = [f"{text} {cite}" for cite, _, text in found]
    return "\n\n".join(["The passages that best match the question's words:", *best[:QUOTED]])
