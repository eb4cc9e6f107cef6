"""A teacher sees a row for each paper. A student sees a row for each answer, and never the true value."""

import io
from collections.abc import Sequence
from typing import Any

from rich.console import Console, Group
from rich.text import Text

from nnlab.cli.output import Cell, console, mark, print_json, say, table
from nnlab.console import printable
from nnlab.errors import counted, listing
from nnlab.teaching.marking import Marks, Verdict

_VERDICTS: dict[Verdict, Cell] = {
    "right": ("✓ right", "green"),
    "carried": ("✓ follows from your earlier error", "yellow"),
    "wrong": ("✗ wrong", "bold red"),
    "unreadable": ("✗ cannot be read", "bold red"),
    "missing": ("missing", "dim"),
}


def show_marks(results: Sequence[Marks], as_json: bool) -> int:
    if as_json:
        print_json(marks.as_json() for marks in results)
    else:
        rows: list[list[Cell]] = []
        for marks in results:
            counts = ["" if marks.fault else str(len(some)) for some in (marks.carried, marks.wrong, marks.missing)]
            rows.append([marks.name, f"{marks.right}/{marks.questions}", *counts, mark(marks.ok)])
        console().print(table(["Answer", "Right", "Carried", "Wrong", "Missing", ""], rows, "lrrrrl"))
        for marks in [marks for marks in results if not marks.ok]:
            say(f"\n{marks.name}", bold=True)
            for note in [marks.fault] if marks.fault else [*marks.wrong, *marks.carried]:
                say(f"  {note}")
            if marks.missing:
                say(f"  no answer for {listing(marks.missing)}")
    return int(not all(marks.ok for marks in results))


def check_json(marks: Marks) -> dict[str, Any]:
    """Returns the marks with the keys of any other summary, which hold no answer here."""
    return marks.as_json() | {"exercise": True, "params": None, "layers": [], "mismatches": marks.wrong}


def _check_view(marks: Marks) -> Group:
    rows = ([one.title, str(one.path[-1]), one.written, _VERDICTS[one.verdict]] for one in marks.answers)
    carried = f" ({len(marks.carried)} carried forward)" if marks.carried else ""
    result = (
        f"Of {counted(marks.questions, 'answer')}: {marks.right} right{carried}, {len(marks.wrong)} wrong, "
        f"{len(marks.missing)} missing."
    )
    grid = table(["Layer", "Question", "You wrote", ""], rows, "llll")
    return Group(Text(printable(marks.name), "bold"), grid, Text(), Text(result))


def check_text(marks: Marks) -> str:
    text = io.StringIO()
    Console(file=text, width=10_000, force_jupyter=False).print(_check_view(marks))
    return text.getvalue().rstrip()


def show_check(marks: Marks, as_json: bool) -> int:
    if as_json:
        print_json([check_json(marks)])
    else:
        console().print(_check_view(marks))
    return int(not marks.ok)
