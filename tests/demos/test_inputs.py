import pytest
from openpyxl import Workbook
from pydantic import create_model

from bidhall import InputError
from bidhall.demos.inputs import read_keyed


def test_a_workbook_may_replace_a_csv_file_but_not_stand_beside_it(tmp_path):
    book, model = Workbook(), create_model("Lot", lot=(str, ...))
    book.active.append(["Lot"])
    book.active.append(["vase"])
    book.save(tmp_path / "lots.xlsx")
    assert list(read_keyed(tmp_path / "lots.csv", model, "lot", tmp_path)) == ["vase"]
    (tmp_path / "lots.csv").write_text("lot\nlamp\n")
    with pytest.raises(InputError, match=r"both lots\.csv and lots\.xlsx"):
        read_keyed(tmp_path / "lots.csv", model, "lot", tmp_path)
