from pathlib import Path
from typing import Any

import click

from nnlab.cli.options import backend_option, device_option, json_option, reading_options, run_argument, verbose_option
from nnlab.cli.output import Cell, console, print_json, say, say_result, table
from nnlab.compute import BackendName, DeviceChoice
from nnlab.report.wording import metric_rows

_LARGEST_MATRIX = 20


def _show_confusion(names: list[str], matrix: list[list[int]]) -> None:
    if len(names) > _LARGEST_MATRIX:
        cells = [
            (count, row, column) for row, counts in enumerate(matrix) for column, count in enumerate(counts) if count
        ]
        worst = sorted((cell for cell in cells if cell[1] != cell[2]), reverse=True)[:_LARGEST_MATRIX]
        say("\nThe commonest confusions (--json has the whole matrix)", bold=True)
        console().print(
            table(["Actual", "Predicted", "Examples"], ([names[a], names[p], f"{n:,}"] for n, a, p in worst), "llr")
        )
        return
    are_short = sum(max(len(name), 4) + 2 for name in names) < 62
    rows: list[list[Cell]] = [
        [
            name if are_short else f"{row} {name}",
            *(
                (str(count), "bold" if row == column else "") if count else ("·", "dim")
                for column, count in enumerate(counts)
            ),
        ]
        for row, (name, counts) in enumerate(zip(names, matrix, strict=True))
    ]
    say("\nConfusion matrix: a row for each actual class, a column for each prediction", bold=True)
    console().print(table(["", *(names if are_short else map(str, range(len(names))))], rows, "l" + "r" * len(names)))


def _show(title: str, metrics: dict[str, Any]) -> None:
    say_result(title, metrics)
    if rows := metric_rows(metrics):
        say()
        console().print(table(rows[0], rows[1:], "l".ljust(len(rows[0]), "r")))
    if "confusion_matrix" in metrics:
        _show_confusion(list(metrics["per_class"]), metrics["confusion_matrix"])


@click.command("evaluate", short_help="Measure a run on its test set or on other data.")
@run_argument
@click.argument("data", required=False, type=click.Path())
@reading_options
@device_option
@backend_option
@json_option
@verbose_option
def command(
    run: Path, data: str | None, device: DeviceChoice, backend: BackendName | None, as_json: bool, **reading: Any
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

    metrics = evaluate(open_trained(run, device, backend), data, reading)
    if as_json:
        print_json([metrics])
    else:
        _show(data or "Test", metrics)
