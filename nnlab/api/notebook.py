"""In a notebook, progress is one bar, and summaries and runs show themselves as tables and pictures."""

import base64
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from nnlab.cli.views.marks import check_json, check_text
from nnlab.cli.views.summary import summary_rows, summary_text, summary_totals
from nnlab.console import showing_on
from nnlab.errors import counted
from nnlab.report.comparison import run_warnings
from nnlab.report.pages import render
from nnlab.report.wording import format_estimate, format_metrics, format_verdict
from nnlab.runs.folder import CURVES, REPORT, Run
from nnlab.teaching.exercise import is_exercise
from nnlab.teaching.marking import Marks
from nnlab.teaching.summary import Summary
from nnlab.workflows.summary import check_exercise

_SECONDS_BETWEEN_UPDATES = 0.2


class _Output:
    """One output of the cell holds the notices and the bar. It appears only once there is something to show."""

    def __init__(self) -> None:
        self._notices: list[str] = []
        self._label, self._status = "", ""
        self._share: float | None = None
        self._handle: Any = None
        self._drawn_at = 0.0

    def add_notice(self, text: str) -> None:
        self._notices.append(text)
        self._draw()

    def set_status(self, text: str) -> None:
        self._status = text

    def set_progress(self, label: str, share: float | None) -> None:
        self._label, self._share = label, share
        if time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_UPDATES:
            self._draw()

    def close(self) -> None:
        self._label = ""
        if self._handle:
            self._draw()

    def _draw(self) -> None:
        from IPython.display import display

        html = render(
            "notebook/progress.html", notices=self._notices, label=self._label, share=self._share, status=self._status
        )
        bundle = {"text/html": html, "text/plain": "\n".join(self._notices)}
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = display(bundle, raw=True, display_id=True)
        self._drawn_at = time.monotonic()


@contextmanager
def showing_progress() -> Iterator[None]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        yield
        return
    with closing(_Output()) as output, showing_on(output):
        yield


@dataclass(frozen=True, repr=False)
class SummaryView:
    _summary: Summary

    @cached_property
    def _marks(self) -> Marks | None:
        """An exercise shows its marks in place of its answers."""
        path = self._summary.file.origin.path
        return check_exercise(path) if is_exercise(path) else None

    @property
    def params(self) -> int:
        return self._summary.plan.params

    @property
    def ok(self) -> bool:
        """The config's expectations, the formulas and Keras all agree."""
        return self._marks.ok if self._marks else not self._summary.mismatches

    def to_dict(self) -> dict[str, Any]:
        """Returns what `nnlab summary --json` prints."""
        return check_json(self._marks) if self._marks else self._summary.as_json()

    def __repr__(self) -> str:
        return check_text(self._marks) if self._marks else summary_text(self._summary)

    def _repr_html_(self) -> str:
        if self._marks:
            return f"<pre>{escape(repr(self))}</pre>"
        rows = [[cell if isinstance(cell, str) else cell[0] for cell in row] for row in summary_rows(self._summary)]
        return render("notebook/summary.html", summary=self._summary, rows=rows, totals=summary_totals(self._summary))


def _result_rows(run: Run) -> Iterator[tuple[str, str]]:
    metrics = run.record.metrics
    for split in ("validation", "test"):
        if split in metrics:
            yield (
                f"{split.capitalize()} ({counted(metrics[split]['examples'], 'example')})",
                format_metrics(metrics[split]),
            )
    if test := metrics.get("test"):
        if linear := test.get("linear"):
            yield (
                f"Linear model ({linear['rule']})",
                f"{format_metrics(linear, test)}. {format_verdict(linear)}".strip(),
            )
        yield f"Trivial baseline ({test['baseline']['rule']})", format_metrics(test["baseline"], test)


def _remarks(run: Run) -> list[str]:
    if not run.is_finished:
        return ["This run is unfinished. Its resume() method goes on with it."]
    return [format_estimate(run.record.estimate)] if run.record.estimate else run_warnings(run)


def _title(run: Run, path: Path) -> str:
    record = run.record
    members = f"{len(record.members)} networks, each with " if record.members else ""
    return f"{path}: {members}{counted(record.params, 'parameter')}, {counted(record.epochs, 'epoch')}"


def run_text(run: Run, path: Path) -> str:
    return "\n".join([_title(run, path), *(f"{label}: {text}" for label, text in _result_rows(run)), *_remarks(run)])


def run_html(run: Run, path: Path) -> str:
    curves, report = (
        (run.path / name).read_bytes() if (run.path / name).is_file() else b"" for name in (CURVES, REPORT)
    )
    return render(
        "notebook/run.html",
        title=_title(run, path),
        rows=list(_result_rows(run)),
        remarks=_remarks(run),
        curves=base64.b64encode(curves).decode(),
        report=report.decode(errors="replace"),
    )
