from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.commands.train import show_run
from nnlab.compute import BackendName, DeviceChoice


@click.command("refit", short_help="Train again with a run's settings, on all the rows.")
@options.run_argument
@click.option("--out", type=click.Path(path_type=Path), metavar="RUN", help="The new run. Default: runs/NAME-refit-N.")
@options.compute_options
@options.gpus_option
@options.output_options
def command(
    run: Path, out: Path | None, device: DeviceChoice, backend: BackendName | None, gpus: int, as_json: bool
) -> None:
    """Train with the settings of RUN on all its examples, the validation and test ones too, for the model
    that you will really use. The new run has no test set, and quotes RUN's scores as its estimate.

    \b
    Examples:
      nnlab refit runs/sales-1
    """
    from nnlab.workflows.refit import refit

    show_run(refit(run, out, device, backend, gpus), as_json)
