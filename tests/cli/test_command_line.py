"""What all commands share: repeated flags, a closed pipe, and commands that are printed for pasting."""

import errno
import io
import os
import shlex
import sys

import pytest

from bidhall.cli import history, terminal
from bidhall.cli.main import main
from bidhall.cli.parser import build_parser
from bidhall.cli.quoting import command_line


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("solo --brain rules goal --brain ollama:m", "--brain"),
        ("demo --brain=rules --brain=rules", "--brain"),
        ("demo --max-dollars 1 bakery --max-dollars 100", "--max-dollars"),
        ("hub --roster a.csv --roster b.csv", "--roster"),
        ("trace --otlp --otlp", "--otlp"),
        ("check --timeout 1 --timeout 2 -- program", "--timeout"),
        ("lab --set size=1 --set other=2 --set size=a=b", "--set size"),
        ("demo --price a:m=1,2 --price a:m=3,4", "--price a:m"),
    ],
)
def test_a_flag_given_two_values_is_refused(cli, words, flag):
    ran = cli(*words.split())
    assert ran.status == 2 and f"{flag} is given twice" in ran.err and ran.err.count("\n") == 1


def test_what_can_be_repeated_still_can_and_a_parser_can_be_used_again():
    parser = build_parser()
    words = ["lab", "--set", "a=1", "--json", "x", "--set", "b=1", "--json", "--brain", "rules"]
    for _ in range(2):
        parsed = parser.parse_args([*words, "--price", "m?n=1=1,2", "--price", "m?n=2=1,2"])
        assert (parsed.set, parsed.name, parsed.brain, len(parsed.price)) == (["a=1", "b=1"], "x", "rules", 2)
    assert parser.parse_args(["check", "--", "p", "--timeout", "--timeout"]).program[1:] == ["--timeout"] * 2


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL])
@pytest.mark.parametrize("length", [1, 100_000])
def test_a_closed_pipe_ends_a_command_quietly(cli, monkeypatch, tmp_path, code, length):
    class ClosedPipe(io.FileIO):
        def write(self, data):
            if os.path.sameopenfile(self.fileno(), original.fileno()):
                raise OSError(code, os.strerror(code))
            return super().write(data)

    monkeypatch.setattr(history, "runs", lambda arguments: terminal.say("x" * length))
    with (
        (tmp_path / "out").open("w") as original,
        io.TextIOWrapper(io.BufferedWriter(ClosedPipe(tmp_path / "out", "w")), encoding="utf-8") as output,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", output)
        assert main(["runs"]) == 0


def test_another_invalid_argument_is_not_taken_for_a_closed_pipe(cli, monkeypatch):
    def runs(arguments):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(history, "runs", runs)
    with pytest.raises(OSError, match="Invalid argument"):
        cli("runs")


@pytest.mark.parametrize(
    ("word", "for_cmd"),
    [
        (r"C:\class\team.toml", r"C:\class\team.toml"),
        ("What's 2 * 3?", '"What\'s 2 * 3?"'),
        ("a&b>c", '"a&b>c"'),
        ('say "hi"', '"say ""hi"""'),
        ("my data\\", '"my data\\\\"'),
        ("5%PATH%x", '"5"^%"PATH"^%"x"'),
        ("", '""'),
    ],
)
def test_a_command_is_quoted_for_the_systems_shell(word, for_cmd):
    assert command_line(["sim", word], "win32") == f"sim {for_cmd}"
    assert shlex.split(command_line(["sim", word], "linux")) == ["sim", word]
