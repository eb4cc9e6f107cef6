"""How `summary --against` looks."""

from collections.abc import Sequence
from dataclasses import asdict

from nnlab.cli.output import Cell, console, mark, print_json, say, table
from nnlab.errors import listing
from nnlab.teaching.marking import Marks


def show_marks(results: Sequence[Marks], as_json: bool) -> int:
    if as_json:
        print_json(asdict(marks) | {"right": marks.right, "ok": marks.ok} for marks in results)
    else:
        rows: list[list[Cell]] = []
        for marks in results:
            counts = ["", ""] if marks.fault else [str(len(marks.wrong)), str(len(marks.missing))]
            rows.append([marks.name, f"{marks.right}/{marks.questions}", *counts, mark(marks.ok)])
        console().print(table(["Answer", "Right", "Wrong", "Missing", ""], rows, "lrrrl"))
        for marks in [marks for marks in results if not marks.ok]:
            missing = [f"no answer for {listing(marks.missing)}"] if marks.missing else []
            say(f"\n{marks.name}", bold=True)
            say("\n".join(f"  {note}" for note in ([marks.fault] if marks.fault else [*marks.wrong, *missing])))
    return int(not all(marks.ok for marks in results))
