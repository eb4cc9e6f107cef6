from pathlib import Path
from typing import Any

import click

from nnlab.cli import options
from nnlab.cli.output import Cell, console, print_json, say, say_result, show_metric_rows, table
from nnlab.compute import BackendName, DeviceChoice

_LARGEST_MATRIX = 20


def _show_commonest_confusions(names: list[str], matrix: list[list[int]]) -> None:
    cells = [(count, row, column) for row, counts in enumerate(matrix) for column, count in enumerate(counts) if count]
    mistakes = sorted(((count, row, column) for count, row, column in cells if row != column), reverse=True)
    rows = [[names[row], names[column], f"{count:,}"] for count, row, column in mistakes[:_LARGEST_MATRIX]]
    say("\nThe commonest confusions (--json has the whole matrix)", bold=True)
    console().print(table(["Actual", "Predicted", "Examples"], rows, "llr"))


def _show_matrix(names: list[str], matrix: list[list[int]]) -> None:
    are_short = sum(max(len(name), 4) + 2 for name in names) < 62
    rows = []
    for row, (name, counts) in enumerate(zip(names, matrix, strict=True)):
        cells: list[Cell] = [str(count) if count else ("·", "dim") for count in counts]
        if counts[row]:
            cells[row] = (str(counts[row]), "bold")
        rows.append([name if are_short else f"{row} {name}", *cells])
    say("\nConfusion matrix: a row for each actual class, a column for each prediction", bold=True)
    console().print(table(["", *(names if are_short else map(str, range(len(names))))], rows, "l" + "r" * len(names)))


@click.command("evaluate", short_help="Measure a run on its test set or on other data.")
@options.run_argument
@click.argument("data", required=False, type=click.Path())
@click.option("--include-training", is_flag=True, help="Also score the examples that RUN was trained on.")
@options.reading_options
@options.compute_options
@options.output_options
def command(
    run: Path,
    data: str | None,
    include_training: bool,
    device: DeviceChoice,
    backend: BackendName | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Measure RUN on labelled DATA, or on its own test set: loss, accuracy, each class's
    precision, recall and F1, and the confusion matrix; for regression, RMSE, MAE and R².

    \b
    Examples:
      nnlab evaluate runs/fashion_cnn-1
      nnlab evaluate runs/flowers-1 more_flowers.csv
    """
    from nnlab.workflows.evaluate import evaluate
    from nnlab.workflows.trained import open_trained

    metrics = evaluate(open_trained(run, device, backend), data, reading, include_training)
    if as_json:
        print_json([metrics])
        return
    say_result(data or "Test", metrics)
    show_metric_rows(metrics)
    if "confusion_matrix" in metrics:
        show = _show_commonest_confusions if len(metrics["per_class"]) > _LARGEST_MATRIX else _show_matrix
        show(list(metrics["per_class"]), metrics["confusion_matrix"])
