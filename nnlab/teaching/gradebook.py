"""Writes a class's marks as a table for a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from nnlab.errors import KeyPath, dotted, listing
from nnlab.files import write_text
from nnlab.formatting import as_text_cell
from nnlab.teaching.marking import Marks


def _row(marks: Marks) -> list[str | int]:
    counts = [marks.right, marks.questions, len(marks.carried), len(marks.wrong), len(marks.missing)]
    each = [int(answer.earns_mark) for answer in marks.answers] or [0] * marks.questions
    unanswered = [f"No answer for {listing(marks.missing)}."] if marks.missing else []
    notes = marks.fault or " ".join([*marks.wrong, *marks.carried, *unanswered])
    return [as_text_cell(marks.name), *counts, *each, as_text_cell(notes)]


def write_gradebook(path: Path, asked: Sequence[KeyPath], results: Sequence[Marks]) -> None:
    """Writes a row for each paper, with a 1 or a 0 for each question."""
    columns = [
        dotted((*question[1:-2], question[-1]) if question[1:-2] else ("total", question[-1])) for question in asked
    ]
    text = io.StringIO()
    header = ["file", "right", "questions", "carried", "wrong", "missing", *columns, "notes"]
    csv.writer(text).writerows([header, *map(_row, results)])
    content = text.getvalue().encode(errors="replace").decode()  # A file's name need not be valid Unicode.
    # Excel takes other letters than English ones for UTF-8 only after a byte-order mark.
    write_text(path, content if content.isascii() else f"\ufeff{content}")
