"""`nnlab report` gives one run's page, or compares several runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nnlab.files import check_replaceable
from nnlab.report.comparison import Comparison, compare, write_comparison
from nnlab.report.pages import check_page_name
from nnlab.report.run_page import write_report
from nnlab.runs.folder import REPORT, Run, open_run
from nnlab.workflows.trained import open_trained


@dataclass(frozen=True)
class Report:
    runs: list[Run]
    comparison: Comparison
    page: Path


def report(paths: Sequence[Path], output: Path | None = None, with_examples: bool = True) -> Report:
    """A comparison never holds examples."""
    if output:
        check_page_name(output)
    runs = [open_run(path) for path in dict.fromkeys(paths)]
    comparison = compare(runs)
    if len(runs) == 1 and not with_examples:
        output = output or runs[0].path / "report-without-examples.html"
    page = output or (runs[0].path / REPORT if len(runs) == 1 else Path("comparison.html"))
    if output or len(runs) > 1:
        check_replaceable(page, "a page")
    if len(runs) > 1:
        write_comparison(runs, comparison, page)
    elif output or not page.exists() or not runs[0].is_finished:
        write_report(open_trained(runs[0].path), page, with_examples=with_examples)
    return Report(runs, comparison, page)
