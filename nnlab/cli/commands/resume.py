from collections.abc import Sequence
from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.commands.train import show_run
from nnlab.compute import BackendName, Compute, DeviceChoice


@click.command("resume", short_help="Go on with an interrupted run, or extend a finished one.")
@options.run_argument
@options.overrides_argument
@options.device_option
@options.backend_option("the run's own")
@options.gpus_option
@options.output_options
def command(
    run: Path, overrides: Sequence[str], device: DeviceChoice, backend: BackendName | None, gpus: int, as_json: bool
) -> None:
    """Go on from RUN's last checkpoint, to the weights that it would have reached undisturbed.

    \b
    Examples:
      nnlab resume runs/fashion_cnn-1
      nnlab resume runs/fashion_cnn-1 train.epochs=20
      nnlab resume runs/churn-1 train.threshold.recall=0.95
      nnlab resume runs/flowers-1 data.source=moved/flowers.csv
    """
    from nnlab.backend.distributed.cluster import is_chief
    from nnlab.config.file import load_config
    from nnlab.workflows.resume import own_backend, resume
    from nnlab.workflows.train import train_as_worker

    backend = backend or own_backend(run)
    if is_chief():
        show_run(resume(run, overrides, device, backend, gpus), as_json)
    else:
        train_as_worker(load_config(run, overrides), Compute(device, backend, gpus))
