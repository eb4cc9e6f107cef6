"""Results go to standard output, as tables for people or as JSON for programs."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from nnlab.console import printable
from nnlab.errors import counted
from nnlab.report.wording import format_metrics, format_verdict, metric_rows

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

Cell = str | tuple[str, str]
"""A cell is text, or text and its style."""


def say(text: str = "", **style: Any) -> None:
    click.secho(printable(text), **style)


def print_json(records: Iterable[Mapping[str, Any]]) -> None:
    sys.stdout.writelines(json.dumps(record) + "\n" for record in records)
    sys.stdout.flush()


def console() -> "Console":
    """Returns a console that folds long lines only in a terminal, since a pipe has no width."""
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else 10_000, highlight=False, markup=False, emoji=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], align: str, totals: int = 0) -> "Table":
    """Returns a table. `align` has an l or an r for each column, and a rule sets off the last `totals` rows."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    rules = box.Box("    \n    \n ── \n    \n ── \n    \n    \n    \n")
    grid = Table(box=rules, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), border_style="dim")
    for header, side in zip(headers, align, strict=True):
        grid.add_column(Text(printable(header)), justify="right" if side == "r" else "left", overflow="fold")
    rows = list(rows)
    for index, row in enumerate(rows, 1):
        cells = [(cell, "") if isinstance(cell, str) else cell for cell in row]
        grid.add_row(*(Text(printable(text), style) for text, style in cells), end_section=index == len(rows) - totals)
    return grid


def mark(is_right: bool) -> Cell:
    return ("✓", "green") if is_right else ("✗", "bold red")


def say_result(title: str, metrics: Mapping[str, Any]) -> None:
    noun, title_of_baseline = ("forecast", "Naive forecast") if "naive" in metrics else ("example", "Trivial baseline")
    say(f"{title} ({counted(metrics['examples'], noun)}): {format_metrics(metrics)}", bold=True)
    for baseline in metrics.get("naive", [metrics["baseline"]]):
        say(f"{title_of_baseline} ({baseline['rule']}): {format_metrics(baseline, metrics)}")
    if linear := metrics.get("linear"):
        say(f"Linear model ({linear['rule']}): {format_metrics(linear, metrics)}. {format_verdict(linear)}".rstrip())
    if "coverage" in metrics:
        say(f"The 90% prediction intervals hold {metrics['coverage']:.0%} of the true values.")


def show_metric_rows(metrics: Mapping[str, Any]) -> None:
    if rows := metric_rows(metrics):
        say()
        console().print(table(rows[0], rows[1:], "l".ljust(len(rows[0]), "r")))
