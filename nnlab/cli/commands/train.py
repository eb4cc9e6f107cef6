from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say, say_result, show_metric_rows
from nnlab.compute import BackendName, Compute, DeviceChoice
from nnlab.console import duration
from nnlab.errors import counted
from nnlab.report.wording import format_estimate, format_validation

if TYPE_CHECKING:
    from nnlab.runs.folder import Run


def show_run(run: "Run", as_json: bool) -> None:
    record = run.record
    if as_json:
        keys = {
            "params",
            "epochs",
            "best_epoch",
            "fine_tuned_after",
            "seconds",
            "device",
            "backend",
            "estimate",
            "decisive_column",
            "members",
            "temperature",
        }
        print_json([{"run": str(run.path)} | record.model_dump(include=keys) | {"test": None} | record.metrics])
        return
    trained = counted(len(record.members), "network") if record.members else counted(record.epochs, "epoch")
    say(f"\nTrained {trained} in {duration(record.seconds)}. Saved in {run.path}")
    if "validation" in record.metrics:
        say(format_validation(record.metrics["validation"]))
    if "test" in record.metrics:
        say_result("Test", record.metrics["test"])
        if "by_step" in record.metrics["test"]:
            show_metric_rows(record.metrics["test"])
    if record.estimate:
        say(format_estimate(record.estimate), bold=True)
    from nnlab.report.comparison import run_warnings
    from nnlab.runs.folder import REPORT
    from nnlab.starter.config_text import relative_path

    for warning in run_warnings(run):
        say(warning, fg="yellow")
    say(f"\nOpen {run.path / REPORT}, or try:" if (run.path / REPORT).exists() else "\nTry:")
    data = run.file.config.data
    if data and data.forecast:
        say(f"  {run.command('predict', relative_path(data.source, Path()))} --plot forecast.png")
        if "test" in record.metrics:
            say(f"  {run.command('refit')}  # also learns from the latest rows, before you use it")
    elif "test" in record.metrics:
        last = min(record.examples["test"], 12) - 1
        say(f"  {run.command('evaluate')}\n  {run.command('predict')} --test-index 0-{last} --plot predictions.png")
        has_targets = record.preprocessing.target.task != "reconstruction"
        if record.preprocessing.inputs.column_kinds and has_targets:
            say(f"  {run.command('explain')}  # what the answers depend on")
        if record.members and has_targets:
            say(f"  {run.command('audit')}  # the labels that are most likely wrong")
        if record.split and record.split.is_by_time:
            say(f"  {run.command('refit')}  # also learns from the latest rows, before you use it")
    else:
        say(f"  {run.command('evaluate')} DATA\n  {run.command('predict')} INPUT")


@click.command("train", short_help="Train a network, and write a run folder.")
@options.config_arguments
@click.option("--out", type=click.Path(path_type=Path), metavar="RUN", help="The run folder. Default: runs/NAME-N.")
@options.compute_options
@options.gpus_option
@options.output_options
def command(
    config: str,
    overrides: Sequence[str],
    out: Path | None,
    device: DeviceChoice,
    backend: BackendName | None,
    gpus: int,
    as_json: bool,
) -> None:
    """Train the network of CONFIG, a file or the name of a bundled config, and test it.

    \b
    Examples:
      nnlab train fashion_cnn
      nnlab train mine.yaml train.epochs=2 train.optimizer.learning_rate=3e-4
    """
    from nnlab.config.file import load_config

    file = load_config(config, overrides)  # This comes before the heavier imports, so that an error shows at once.
    from nnlab.backend.distributed.cluster import is_chief
    from nnlab.workflows.train import train, train_as_worker

    if is_chief():
        show_run(train(file, out, device, backend, gpus), as_json)
    else:
        train_as_worker(file, Compute(device, backend, gpus))
