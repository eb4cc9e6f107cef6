from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import Cell, console, print_json, say, table
from nnlab.errors import counted
from nnlab.formatting import format_answer

_MOST_ROWS = 20


@click.command("audit", short_help="List the labels that are most likely wrong.")
@options.run_argument
@options.output_file_option("FILE.html", "Default: RUN/audit.html.")
@options.output_options
def command(run: Path, output: Path | None, as_json: bool) -> None:
    """List the examples whose labels RUN disagrees with, the likeliest error first, and write a page
    that shows them. A run with train.folds checks all its training examples; any other, its
    validation set.

    \b
    Examples:
      nnlab audit runs/photos-1
    """
    from nnlab.workflows.audit import audit
    from nnlab.workflows.trained import open_trained

    found = audit(open_trained(run, "cpu"), output)
    if as_json:
        print_json(found.suspects)
        return
    say(f"Of {counted(found.checked, 'label')}, the model disagrees with {len(found.suspects):,}.", bold=True)
    rows: list[list[Cell]] = []
    for one in found.suspects[:_MOST_ROWS]:
        confidence = "" if one["confidence"] is None else f"{one['confidence']:.1%}"
        rows.append([one["id"], format_answer(one["label"]), format_answer(one["prediction"]), confidence])
    if rows:
        say("The likeliest errors come first. Some are only hard examples, so look before you change a label.\n")
        console().print(table(["Example", "Label", "Prediction", "Confidence" if rows[0][-1] else ""], rows, "lllr"))
    say(f"\nOpen {found.page}")
