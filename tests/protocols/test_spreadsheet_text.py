import pytest

from bidhall.protocols.text import spreadsheet_text


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-1+2", "'-1+2"),
        ("x;=1+1", "x;'=1+1"),
        ('x;"+1', "x;'\"+1"),
        ("x\t=1\n-2", "x\t'=1\n'-2"),
        ("\tx", "'\tx"),
    ],
)
def test_what_could_start_a_formula_is_marked_as_text(text, written):
    assert spreadsheet_text(text) == written


@pytest.mark.parametrize("text", ["", "-4.5", "a=b; c", "ada@example.edu", "Jean-Luc"])
def test_other_text_is_unchanged(text):
    assert spreadsheet_text(text) == text
