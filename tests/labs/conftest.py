import csv
import itertools

import anyio
import pytest

from bidhall.labs.experiment import Recipe, prepare
from bidhall.labs.folder import Folder
from bidhall.labs.isolation import own_home
from bidhall.labs.metering import Pace
from bidhall.labs.report import plots
from bidhall.labs.report.writing import findings
from bidhall.labs.runner import run_cells
from tests.model_servers import OpenAIServer


@pytest.fixture
def run_lab(tmp_path):
    """Run a lab's cells and score them, with no estimate and no report."""
    numbers = itertools.count()

    def run(name, *, conditions=None, options=None, **settings):
        recipe = Recipe(
            lab=name, settings=settings, conditions=conditions and conditions.split(), **options or {}
        )
        experiment, folder = prepare(recipe), Folder(tmp_path / f"lab-{next(numbers)}")

        async def cells():
            ready = experiment.lab.cells()
            return await run_cells(
                experiment, ready, folder, jobs=1, pace=Pace(None), on_saved=lambda *_: None
            )

        with own_home(), folder.held(experiment):
            assert anyio.run(cells) is None
        return findings(experiment, folder)

    return run


@pytest.fixture
def lab(cli, tmp_path, monkeypatch):
    """`bidhall lab ... --out out --yes`, with blank plots, which are slow to draw. It gains `rows` and `report`."""
    monkeypatch.setattr(plots, "_drawn", lambda *_: "<svg/>")

    def run(*arguments, out="out"):
        ran = cli("lab", *arguments, "--out", out, "--yes")
        if (table := tmp_path / out / "results.csv").exists():
            ran.rows = list(csv.DictReader(table.read_text(encoding="utf-8").splitlines()))
            ran.report = (tmp_path / out / "report.md").read_text(encoding="utf-8")
        return ran

    return run


@pytest.fixture
def model(monkeypatch):
    with OpenAIServer() as server:
        yield server.install(monkeypatch)
        assert not server.rejections
