import os
import sys

import anyio
import pytest

from bidhall import Loop, ToolError
from bidhall.agents.brains.goal import parse_goal, with_context
from bidhall.agents.tools.builtin import builtin_tools

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs links and modes")


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "a.txt").write_text("one two two aaa")
    return root


@pytest.fixture
def edit(root):
    [tool] = builtin_tools(["edit_file"], root)
    return lambda path, old, new: tool.run({"path": path, "old_text": old, "new_text": new})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("utf-8", ""), ("cp1252", ""), ("utf-16-le", "")]
    + [(name, "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")],
)
async def test_the_encoding_its_mark_and_the_line_ends_are_kept(root, edit, encoding, mark, end):
    (file := root / "menu.txt").write_bytes(f"{mark}café{end}tea{end}milk{end}jam".encode(encoding))
    assert await edit("menu.txt", "tea\nmilk\n", "thé\ncream\n") == "Edited menu.txt."
    assert file.read_bytes() == f"{mark}café{end}thé{end}cream{end}jam".encode(encoding)


async def test_mixed_line_ends_are_left_as_they_are(root, edit):
    (file := root / "a.txt").write_bytes(b"a\r\nb\nc\r\nd\n")
    await edit("a.txt", "b", "x\ny")
    assert file.read_bytes() == b"a\r\nx\ny\nc\r\nd\n"


async def test_a_file_is_created_with_its_folders_and_an_empty_one_is_filled(root, edit):
    assert await edit("new\\deep/b.txt", "", "") == "Created new/deep/b.txt."
    await edit("new/deep/b.txt", "", "é\n")
    assert [file.read_bytes() for file in (root / "new/deep").iterdir()] == ["é\n".encode()]


async def test_edits_made_side_by_side_all_count(root, edit):
    (root / "a.txt").write_text("abcdefgh")
    async with anyio.create_task_group() as group:
        for letter in "abcdefgh":
            group.start_soon(edit, "a.txt", letter, letter.upper())
    assert (root / "a.txt").read_text() == "ABCDEFGH"


@pytest.mark.parametrize(
    ("path", "old", "cause"),
    [
        ("a.txt", "three", "is not in a.txt"),
        ("a.txt", "two", "more than once"),
        ("a.txt", "aa", "more than once"),
        ("a.txt", "", "already exists"),
        ("b.txt", "one", "does not exist"),
        (".", "", "is a folder"),
        ("../b.txt", "", "outside"),
        ("new/../../b.txt", "", "cannot be created|outside"),
        (".env", "", "cannot be created"),
        (".git/config", "", "cannot be created"),
        ("a\0b", "", "cannot be created"),
        ("a.txt/b.txt", "", "cannot be written"),
    ],
)
async def test_a_bad_edit_changes_nothing(root, edit, path, old, cause):
    with pytest.raises(ToolError, match=cause):
        await edit(path, old, "new")
    assert list(root.parent.rglob("*")) == [root, root / "a.txt"]
    assert (root / "a.txt").read_text() == "one two two aaa"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"one caf\xe9", "cp1252, which cannot hold"), ("one éé".encode() + b"\xe2\x82", "damaged")],
)
async def test_an_edit_that_would_lose_characters_is_refused(root, edit, data, cause):
    (root / "a.txt").write_bytes(data)
    with pytest.raises(ToolError, match=cause):
        await edit("a.txt", "one", "一")
    assert (root / "a.txt").read_bytes() == data


@posix_only
async def test_links_do_not_lead_out_and_the_mode_is_kept(root, edit):
    (root / "out").symlink_to(root.parent)
    (root / "dangling.txt").symlink_to(root.parent / "b.txt")
    for path in ("out/b.txt", "dangling.txt"):
        with pytest.raises(ToolError, match="outside"):
            await edit(path, "", "new")
    (root / "a.txt").chmod(0o750)
    await edit("a.txt", "one", "1")
    assert (root / "a.txt").stat().st_mode & 0o777 == 0o750


async def test_a_write_that_fails_leaves_the_old_file_and_no_draft(root, edit, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space left"):
        await edit("a.txt", "one", "1")
    assert [file.read_text() for file in root.iterdir()] == ["one two two aaa"]


@pytest.mark.parametrize(
    ("old", "cause"), [("one", "no operator could be asked"), ("six", "is not in a.txt")]
)
async def test_an_edit_needs_approval_and_one_that_cannot_be_made_is_not_put_to_anyone(root, old, cause):
    outcome = await Loop("rules", builtin_tools(["edit_file"], root)).run(
        f'Replace "{old}" with "1" in a.txt'
    )
    assert cause in outcome.results[0].text
    assert (root / "a.txt").read_text() == "one two two aaa"


@pytest.mark.parametrize(
    ("goal", "arguments"),
    [
        ('Replace "a in b" with "" in src/x.py.', ["src/x.py", "a in b", ""]),
        ("""In "my notes.txt", change `it's` to “it is”""", ["my notes.txt", "it's", "it is"]),
        ("Please create the file LICENSE containing 'a\nb'", ["LICENSE", "", "a\nb"]),
        ('Do not replace "a" with "b" in x.txt', []),
        ("Replace the typos in x.txt", []),
    ],
)
def test_the_rules_make_only_an_edit_that_is_spelt_out(goal, arguments):
    assert list((parse_goal(goal).edit or {}).values()) == arguments


async def test_the_rules_read_the_request_and_not_its_context(root):
    goal = with_context("What is 2 + 2?", [("earlier turns", "What is 3 * 3? Read a.txt. " * 100)])
    assert (await Loop("rules", builtin_tools(None, root)).run(goal)).summary == "2 + 2 = 4"
