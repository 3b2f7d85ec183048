import os
from pathlib import Path

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidhall import Federation, InputError
from bidhall.agents.brains import BrainError, FunctionBrain, ToolCall
from bidhall.demos import research
from bidhall.demos.research.lead import SUMMARY_LIMIT
from bidhall.demos.research.passages import LONGEST, split

SAMPLE = Path(research.__file__).with_name("data")


def folder(tmp_path, files):
    for name, content in files.items():
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "data"


async def ask(question, data=None, brain="rules"):
    async with Federation(*research.agents(brain, data)) as federation:
        return await federation.run(research.SKILL, question)


def model(read, write):
    """Replaces a model: as a reader it searches once and then calls `read`; as the lead, `write`."""

    def decide(prompt):
        if not prompt.tools:
            return write(prompt)
        if not prompt.results:
            return ToolCall(name="search_shelf", arguments={"query": prompt.goal})
        return read(prompt)

    return FunctionBrain(decide)


def passages(prompt):
    return prompt.results[-1].text


def notes_in(prompt):
    return prompt.instructions.partition("Readers' notes:\n")[2].removesuffix("\n</data>")


async def test_the_sample_question_is_answered_from_the_cited_lines():
    report = await ask(research.GOAL)
    assert report.status == "done" and report.usage.brains == ("rules",)
    assert "rats began to take their eggs" in report.answer and "bunkhouse" not in report.answer
    assert len({citation["file"] for citation in report.result["citations"]}) > 1
    for citation in report.result["citations"]:
        lines = (SAMPLE / citation["file"]).read_text(encoding="utf-8").split("\n")
        assert (
            f"{lines[citation['last_line'] - 1]} [{citation['file']}:{citation['first_line']}"
            in report.answer
        )
    assert [usage.tool_calls for name, usage in report.agents.items() if name != "lead"] == [1, 1, 1, 1]


@pytest.mark.slow
async def test_one_line_is_found_among_hundreds_of_files_some_of_them_long(tmp_path):
    files = {f"year {n % 7}/box{n % 3}/{n}.md": f"The gate {n} was painted.\n" for n in range(300)}
    filler = "The gate was oiled and then it was shut again for the night.\n\n" * 3000
    files |= {"long.txt": filler, "deep/er/log [old].txt": f"{filler}The gate's password is heron.\n"}
    report = await ask("What are the passwords for the gate?", folder(tmp_path, files))
    assert report.result["citations"] == [
        {"file": "deep/er/log [old].txt", "first_line": 6001, "last_line": 6001}
    ]
    assert "password is heron" in report.answer


@pytest.mark.parametrize("question", ["Who invests in zeppelins?", "What is it?", '"* NOT( -'])
async def test_it_says_so_when_nothing_matches(question):
    report = await ask(question)
    assert report.answer.startswith("Nothing that was read matches") and report.result["citations"] == []


async def test_a_partial_match_names_the_words_that_no_file_has():
    assert "No file has these words of the question: penguins." in (await ask("Do penguins nest?")).answer


@pytest.mark.parametrize("question", [" ", "why " * 1000])
async def test_an_empty_or_huge_question_is_refused(question):
    report = await ask(question)
    assert report.status == "failed" and "1 to 2000 characters" in report.detail


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_a_file_saved_on_windows_gives_the_same_answer(tmp_path, encoding):
    data = folder(tmp_path, {"MENU.TXT": "Prices\r\nThe café charges 3 €.\r\n".encode(encoding)})
    assert (await ask("cafe", data)).answer.endswith("Prices The café charges 3 €. [MENU.TXT:1-2]")


async def test_text_without_spaces_is_searched(tmp_path):
    data = folder(tmp_path, {"a.md": "会議は火曜日です。", "b.md": "猫が寝る。"})
    assert [citation["file"] for citation in (await ask("会議", data)).result["citations"]] == ["a.md"]


async def test_skipped_files_are_reported_and_hidden_ones_ignored(tmp_path):
    files = {
        "a.md": "owls",
        "b.pdf": "owls",
        "c.txt": b"owls\0\0\0\0",
        "d.md": "",
        ".env": "owls",
        ".git/e": "owls",
    }
    report = await ask("owls", folder(tmp_path, files))
    assert [citation["file"] for citation in report.result["citations"]] == ["a.md"]
    assert list(report.result["skipped"]) == ["b.pdf", "c.txt", "d.md"]
    assert "Skipped files (3)" in report.answer and "- c.txt is not a text file" in report.answer


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes and symbolic links")
async def test_links_and_pipes_are_skipped(tmp_path):
    data = folder(tmp_path, {"a.md": "owls", "../outside.md": "owls in private"})
    (data / "link.md").symlink_to(tmp_path / "outside.md")
    (data / "up").symlink_to(tmp_path)
    os.mkfifo(data / "pipe.md")
    report = await ask("owls", data)
    assert list(report.result["skipped"]) == ["link.md", "pipe.md", "up"] and "private" not in report.answer


def test_a_bad_folder_is_refused_at_once(tmp_path, monkeypatch):
    data = folder(tmp_path, {"paper.pdf": "%PDF-"})
    for path, reason in [
        (data / "no", "not a folder"),
        (data / "paper.pdf", "not a folder"),
        (data, "no text"),
    ]:
        with pytest.raises(InputError, match=reason):
            research.agents("rules", path)
    for limit in ("CHARACTERS", "ENTRIES"):
        with monkeypatch.context() as patch, pytest.raises(InputError, match="holds over 5 "):
            patch.setattr(f"bidhall.demos.research.folder.{limit}", 5)
            research.agents("rules", SAMPLE)


async def test_readers_work_at_once_in_fresh_contexts_and_the_lead_sees_bounded_summaries():
    readers, leads, all_reading = [], [], anyio.Event()

    async def read(prompt):
        readers.append(prompt)
        if len(readers) == 4:
            all_reading.set()
        await all_reading.wait()
        return "Rats came. " * 2000

    def write(prompt):
        leads.append(prompt)
        return "Because of rats."

    report = await ask(research.GOAL, brain=model(read, write))
    assert [([t.name for t in p.tools], len(p.transcript)) for p in readers] == [(["search_shelf"], 3)] * 4
    [lead] = leads
    _, _, notes = lead.instructions.partition('<data from="background">')
    assert (
        lead.goal == research.GOAL and lead.instructions.count("Rats came.") == notes.count("Rats came.") > 0
    )
    assert notes.endswith("</data>") and "Cameras" not in notes and len(notes) < 4 * SUMMARY_LIMIT + 100
    assert report.answer.startswith("Because of rats.\n\nThe answer cites no source.")
    assert "minutes/june.md" in {citation["file"] for citation in report.result["citations"]}


async def test_a_shelf_that_shares_only_a_common_word_gives_the_lead_nothing(tmp_path):
    files = {f"{n}.md": f"The gate {n} was painted." for n in range(7)} | {
        "key.md": "The gate's password is heron."
    }
    notes = []

    def write(prompt):
        notes.append(prompt.instructions)
        return "Heron [key.md:1]."

    await ask("What is the password of the gate?", folder(tmp_path, files), model(passages, write))
    assert "heron" in notes[0] and "painted" not in notes[0]


CLUB = """\
The boat club opens in May, and the boats are painted in April. Members meet at the jetty,
where the flag is raised at nine.

A boat may be borrowed for three hours. Borrowing costs four euros, which are paid into the box
beside the door of the shed.

Boats that come back late are charged a fine of twelve euros. The warden collects all fines
at the end of each sailing month.
"""


async def notes_from(summary, tmp_path):
    """What the lead reads, when a reader gives this summary of `CLUB`."""
    prompts = []

    def write(prompt):
        prompts.append(prompt)
        return "See the notes."

    brain = model(lambda prompt: summary, write)
    await ask("What do boats cost?", folder(tmp_path, {"club.md": CLUB, "cats.md": "Cats sleep."}), brain)
    return notes_in(prompts[0])


async def test_each_sentence_that_a_reader_did_not_cite_gets_the_passage_that_holds_its_words(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("bidhall.demos.research.library.MIN_SHARE", 0)
    summary = "A late boat is fined twelve euros. To borrow one costs four euros. Boats need diesel. Boats."
    assert (await notes_from(summary, tmp_path)).splitlines() == [
        "A late boat is fined twelve euros. [club.md:7-8]",
        "To borrow one costs four euros. [club.md:4-5]",
    ]


async def test_a_summary_in_another_language_names_the_passages_that_were_read(tmp_path):
    notes = await notes_from("Das Ausleihen kostet wenig.", tmp_path)
    assert notes.startswith("After reading [club.md:4-5]") and notes.endswith(": Das Ausleihen kostet wenig.")


async def test_a_summary_with_no_source_is_left_out_if_another_has_one(tmp_path):
    def read(prompt):
        return "Owls hunt mice." if "mice" in passages(prompt) else "The data gives no such detail."

    def write(prompt):
        assert (
            "Owls hunt mice. [a.md:1]" in prompt.instructions and "no such detail" not in prompt.instructions
        )
        return "Mice [a.md:1]."

    data = folder(tmp_path, {"a.md": "Owls hunt mice.", "b.md": "Owls hunt alone."})
    assert (await ask("What do owls hunt?", data, model(read, write))).answer == "Mice [a.md:1]."


async def test_a_search_in_other_words_also_shows_the_best_match_for_the_question(tmp_path):
    results = []

    def decide(prompt):
        if prompt.tools and not prompt.results:
            return ToolCall(name="search_shelf", arguments={"query": "warden"})
        results.extend(prompt.results)
        return "Four euros."

    await ask("What does borrowing cost?", folder(tmp_path, {"club.md": CLUB}), FunctionBrain(decide))
    assert [line.split()[0] for line in results[0].text.splitlines()] == ["[club.md:4-5]", "[club.md:7-8]"]


async def test_a_reader_that_never_stops_searching_reports_its_best_passage(tmp_path):
    def decide(prompt):
        if prompt.tools:
            return ToolCall(name="search_shelf", arguments={"query": f"heron {len(prompt.results)}"})
        return notes_in(prompt)

    data = folder(tmp_path, {"key.md": "The gate's password is heron.", "cats.md": "Cats sleep."})
    report = await ask("What is the password?", data, FunctionBrain(decide))
    assert report.answer == "[key.md:1] The gate's password is heron."


async def test_the_lead_reads_the_notes_from_the_best_shelf_last(tmp_path):
    files = {f"{n}.md": "Cats sleep." for n in range(6)}
    files |= {
        "long.md": "Cats sleep. " * 3 + "An owl and a heron sat.",
        "short.md": "An owl hit a heron's nest.",
    }
    report = await ask("owl heron nest", folder(tmp_path, files), model(passages, lambda prompt: "Birds."))
    assert [citation["file"] for citation in report.result["citations"]] == ["long.md", "short.md"]


def test_the_shipped_run_replays_with_no_key_and_cites_the_right_file(cli):
    ran = cli("demo", "research", "--replay", "granite", "--json")
    assert ran.status == 0 and ran.json["brains"][0].startswith("replay:openai:granite")
    [cited] = ran.json["result"]["citations"]
    lines = (SAMPLE.with_name("recorded") / "granite/data" / cited["file"]).read_text("utf-8").splitlines()
    assert cited["file"] == "schedules.md" and "up to 100 schedules" in ran.json["result"]["answer"]
    assert "up to 100 schedules" in " ".join(lines[cited["first_line"] - 1 : cited["last_line"]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--replay", "other"], "--replay granite"), (["Why?", "--replay", "granite"], "leave them out")],
)
def test_a_replay_that_cannot_be_given_says_why(cli, arguments, cause):
    ran = cli("demo", "research", *arguments)
    assert ran.status == 2 and cause in ran.err


async def test_an_invented_citation_is_flagged_and_not_listed():
    prose = "Rats [surveys/terns.md:10], owls [owls.md:3] and fog [surveys/terns.md:900]."
    report = await ask(research.GOAL, brain=model(passages, lambda prompt: prose))
    assert report.result["citations"] == [{"file": "surveys/terns.md", "first_line": 10, "last_line": 10}]
    assert "No reader reported [owls.md:3], [surveys/terns.md:900]" in report.answer


@pytest.mark.slow
async def test_a_model_that_never_searches_gives_no_answer():
    report = await ask(research.GOAL, brain=FunctionBrain(lambda prompt: "Climate change."))
    assert report.status == "failed" and "without searching" in report.detail


@pytest.mark.slow
async def test_a_failed_readers_shelf_goes_to_the_next_bid():
    def broken(prompt):
        raise BrainError("out of order")

    team = research.agents("rules", None)
    team[1].brain = FunctionBrain(broken)
    async with Federation(*team) as federation:
        report = await federation.run(research.SKILL, research.GOAL)
    assert report.result == (await ask(research.GOAL)).result


async def test_a_shelf_that_nobody_could_read_is_reported():
    def read(prompt):
        if "surveys/terns.md" in passages(prompt):
            raise BrainError("out of order")
        return passages(prompt)

    report = await ask(research.GOAL, brain=model(read, lambda prompt: "Rats [minutes/june.md:5]."))
    assert report.status == "done" and "- surveys/terns.md was not read" in report.answer


@given(st.lists(st.sampled_from(["word ", "end. ", "\n", "\n\n", "x" * 900, "long " * 90, "\n# Title\n"])))
def test_passages_are_short_and_lose_nothing(pieces):
    def letters(text):
        return "".join(filter(str.isalpha, text))

    document = "".join(pieces)
    found = list(split("a.md", document))
    assert letters("".join(passage.text for passage in found)) == letters(document)
    for passage in found:
        lines = document.split("\n")[passage.citation.first_line - 1 : passage.citation.last_line]
        assert len(passage.text) <= LONGEST and letters(passage.text) in letters("".join(lines))
