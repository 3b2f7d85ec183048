"""Scoring the cells in a folder, and writing its table and its report."""

from dataclasses import dataclass

from bidhall.labs.comparison import Comparison, compare, verdict
from bidhall.labs.design import Row
from bidhall.labs.experiment import Experiment
from bidhall.labs.folder import Folder, Manifest
from bidhall.labs.report.blocks import Plot
from bidhall.labs.report.contents import contents
from bidhall.labs.report.pages import as_html, as_markdown
from bidhall.labs.results import as_csv, row_of


@dataclass(frozen=True)
class Findings:
    rows: list[Row]
    comparisons: list[Comparison]
    planned: int
    verdict: str


def findings(experiment: Experiment, folder: Folder) -> Findings:
    lab, cells = experiment.lab, list(experiment.cells())
    rows = [row_of(lab, cell, saved, folder.events(cell)) for cell in cells if (saved := folder.saved(cell))]
    if lab.conclusion:
        return Findings(rows, [], len(cells), lab.conclusion(rows) if rows else "")
    comparisons = compare(rows, [each.name for each in lab.conditions])
    return Findings(rows, comparisons, len(cells), verdict(comparisons))


def write_report(experiment: Experiment, folder: Folder, manifest: Manifest) -> Findings:
    found = findings(experiment, folder)
    if found.rows:
        folder.write("results.csv", as_csv(found.rows, experiment.columns))
        title = f"Lab: {experiment.lab.name}"
        blocks = contents(experiment, manifest, found.rows, found.comparisons, found.planned, found.verdict)
        for plot in (block for block in blocks if isinstance(block, Plot)):
            folder.write(f"plots/{plot.name}.svg", plot.svg)
        folder.write("report.html", as_html(title, blocks))
        folder.write("report.md", as_markdown(title, blocks))
    return found
