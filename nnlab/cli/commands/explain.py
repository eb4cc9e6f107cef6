from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nnlab.cli import options
from nnlab.cli.output import Cell, console, print_json, say, table
from nnlab.errors import quoted
from nnlab.formatting import format_answer

if TYPE_CHECKING:
    from nnlab.inference.reasons import Reasons
    from nnlab.preprocessing.heads.base import Head
    from nnlab.workflows.explain import Explanation

_MOST_COLUMNS, _MOST_ROWS, _MOST_REASONS = 20, 20, 5
_MOST_WORDS = 8
_BAR_LENGTH = 24


def _show_columns(explanation: "Explanation", head: "Head") -> None:
    from nnlab.report.explanations import describe_effect, overview

    importance = explanation.importance
    say(overview(importance) + "\n", bold=True)
    rows: list[list[Cell]] = []
    for one in importance[:_MOST_COLUMNS]:
        bar = "█" * round(_BAR_LENGTH * one.value / importance[0].value) if one.is_clear else ""
        cells = (one.column, f"{round(one.value, 3) + 0:.3f}", f"± {one.margin:.3f}", bar)
        rows.append([(cell, "" if one.is_clear else "dim") for cell in cells])
    console().print(table(["Column", "Importance", "", ""], rows, "lrll"))
    if len(importance) > _MOST_COLUMNS:
        say(f"and {len(importance) - _MOST_COLUMNS:,} more; --json has them all")
    say(
        f"\nImportance says how much worse the model does on the {explanation.split} set when the column is shuffled.\n"
        "At 0 it does no worse. At 1, the extra error is as large as that of a model that ignores its input.\n"
    )
    for effect in explanation.effects:
        say(describe_effect(effect, head))


def _show(explanation: "Explanation", head: "Head") -> None:
    if len(explanation.importance) > 1 or not explanation.words:
        _show_columns(explanation, head)
    if explanation.words:
        say("\n" * (len(explanation.importance) > 1) + "Of the common words, these move the answer most:", bold=True)
    for one in explanation.words:
        say(f"  {one.heading}: {', '.join(map(quoted, one.words))}")


def _show_words(column: str, effects: dict[str, float]) -> None:
    from nnlab.inference.words import leading_words

    for verb, sign in (("raise", 1), ("lower", -1)):
        if words := leading_words(effects, sign)[:_MOST_WORDS]:
            say(f"Words of {quoted(column)} that {verb} it, from the strongest: {', '.join(map(quoted, words))}")


def _show_row(record: dict[str, Any], reasons: "Reasons", head: "Head") -> None:
    say(f"\nThe answer for {quoted(record['id'])} is {format_answer(record['prediction'])}.", bold=True)
    value, typical = map(head.format_output, (reasons.value, reasons.typical))
    say(f"Here {head.name_output(reasons.output)} is {value}. The average over the training rows is {typical}.")
    ranked = [(name, reasons.cells[name], effect) for name, effect in reasons.ranked()]
    if len(others := ranked[_MOST_REASONS:]) > 1:
        ranked[_MOST_REASONS:] = [("all the others", "", sum(effect for _, _, effect in others))]
    rows: list[list[Cell]] = [
        [name, cell, "raises it by" if effect > 0 else "lowers it by", head.format_change(abs(effect))]
        for name, cell, effect in ranked
    ]
    if len(rows) > 1 or not reasons.words:
        console().print(table(["Column", "Value", "", ""], rows, "lllr"))
    for column, effects in reasons.words.items():
        _show_words(column, effects)


@click.command("explain", short_help="Say which columns matter, or why a row got its answer.")
@options.run_argument
@click.argument("inputs", nargs=-1, metavar="[DATA]", type=click.Path())
@options.row_options
@options.reading_options
@options.output_options
def command(
    run: Path, inputs: Sequence[str], test_index: Sequence[str], typed: Sequence[str], as_json: bool, **reading: Any
) -> None:
    """Rank the columns that RUN depends on, and say how its answer moves with the leading ones.
    Given rows, say which of their values or words pushed each answer up or down.

    \b
    Examples:
      nnlab explain runs/homes-1
      nnlab explain runs/homes-1 new.csv
      nnlab explain runs/homes-1 --test-index 0
    """
    from nnlab.workflows.explain import explain, explain_rows
    from nnlab.workflows.predict import Wanted
    from nnlab.workflows.trained import open_trained

    predictor = open_trained(run, "cpu")
    head = predictor.head
    if not (inputs or typed or test_index):
        explanation = explain(predictor)
        if as_json:
            print_json([explanation.as_json(head)])
        else:
            _show(explanation, head)
        return
    rows = explain_rows(predictor, Wanted(inputs, typed, test_index, reading))
    if as_json:
        print_json(record | reasons.as_json(head.target.names) for record, reasons in rows)
        return
    for record, reasons in islice(rows, _MOST_ROWS):
        _show_row(record, reasons, head)
    if next(rows, None):
        say(f"\nThese are the first {_MOST_ROWS} rows; --json has them all.")
