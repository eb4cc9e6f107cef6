from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nnlab.cli import options
from nnlab.cli.output import Cell, console, mark, print_json, say, table
from nnlab.compute import BackendName, DeviceChoice
from nnlab.console import notice
from nnlab.errors import InputError, counted

if TYPE_CHECKING:
    from nnlab.inference.predictions import Predictions

_LONGEST_TABLE = 200
_HEADERS = {"forecast": ("Time", "Forecast"), "reconstruction": ("Input", "Reconstruction error")}


def _show(predictions: "Predictions") -> None:
    from nnlab.formatting import format_answer
    from nnlab.inference.predictions import is_wrong

    has_classes = bool(predictions.head.class_names)
    headers = [*_HEADERS.get(predictions.head.target.task, ("Input", "Prediction"))]
    headers += ["Confidence"] if has_classes else []
    headers += [] if predictions.bounds is None else ["90% interval"]
    if any(examples.y.size for examples in predictions.batches):
        headers += ["Actual", ""]
    has_notes = any(predictions.notes)
    headers += ["Notes"] if has_notes else []
    rows: list[list[Cell]] = []
    for record in predictions.records():
        rows.append([record["id"], format_answer(record["prediction"])])
        if has_classes:
            rows[-1].append(f"{record['confidence']:.1%}")
        if "low" in record:
            rows[-1].append(f"{format_answer(record['low'])} to {format_answer(record['high'])}")
        if "actual" in record:
            rows[-1] += [format_answer(record["actual"]), mark(not is_wrong(record)) if has_classes else ""]
        if has_notes:
            rows[-1] += [""] * (len(headers) - len(rows[-1]) - 1) + [(" ".join(record["notes"]), "yellow")]
    if len(rows) > _LONGEST_TABLE:  # Laying out a long table takes far longer than predicting it.
        lines = ("\t".join(cell if isinstance(cell, str) else cell[0] for cell in row) for row in rows)
        say("\n".join(["\t".join(headers), *lines]))
    else:
        console().print(table(headers, rows, "".join("r" if header == "Confidence" else "l" for header in headers)))


def _check_outputs(inputs: Sequence[str], output: Path | None, plot: Path | None) -> None:
    from nnlab.inference.predictions import check_holds_only_predictions

    if output and output.suffix.lower() != ".csv":
        raise InputError(f"-o {output}: predictions are written as CSV, so the name must end in .csv.")
    for path in (output, plot):
        if path and path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
            raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
    if output:
        check_holds_only_predictions(output)


@click.command("predict", short_help="Use a run on new examples.")
@options.run_argument
@click.argument("inputs", nargs=-1, metavar="[INPUT ...]", type=click.Path())
@options.row_options
@options.output_file_option("FILE.csv", "Write the predictions as CSV.")
@options.plot_option("Draw each example with its prediction.")
@click.option("--grad-cam", is_flag=True, help="In the plot, colour the areas that influenced each answer most.")
@options.reading_options
@options.compute_options
@options.output_options
def command(
    run: Path,
    inputs: Sequence[str],
    test_index: Sequence[str],
    typed: Sequence[str],
    output: Path | None,
    plot: Path | None,
    grad_cam: bool,
    device: DeviceChoice,
    backend: BackendName | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Predict with RUN for each INPUT: an image, a folder of images, a table, text or an array.
    For a forecast, INPUT is a table with the latest history.
    RUN may also be a config that sets all of its weights.

    \b
    Examples:
      nnlab predict runs/mnist_mlp-1 seven.png scans/
      nnlab predict runs/fashion_cnn-1 --test-index 0-11 --plot predictions.png
      nnlab predict runs/photos-1 new/ --plot why.png --grad-cam
      nnlab predict runs/softmax_toy-1 --input 0,2
      nnlab predict xnor_gates --input 0,1
      nnlab predict runs/flowers-1 new.csv -o predictions.csv
    """
    from nnlab.inference.grad_cam import explained, last_feature_map
    from nnlab.workflows.predict import Wanted, predict
    from nnlab.workflows.trained import open_trained

    predictor = open_trained(run, device, backend)
    _check_outputs([*inputs, *predictor.data_files], output, plot)
    if grad_cam and not plot:
        raise InputError("--grad-cam draws on the plot. Add --plot FILE.png.")
    if grad_cam and not last_feature_map(predictor):
        raise InputError(f"--grad-cam is for a network of 2D convolutions that classifies images, which {run} is not.")
    predictions = predict(predictor, Wanted(inputs, typed, test_index, reading))
    if output:
        predictions.write_csv(output)
        notice(f"Wrote {counted(len(predictions), 'prediction')} to {output}")
        if noted := sum(map(bool, predictions.notes)):
            notice(f"See the notes column for {counted(noted, 'row')} unlike the training data.")
    if plot:
        from nnlab.report.predictions import draw_predictions

        draw_predictions(plot, predictions, partial(explained, predictor) if grad_cam else None)
        notice(f"Drew {plot}")
    if as_json:
        print_json(predictions.records())
    elif not output:
        _show(predictions)
