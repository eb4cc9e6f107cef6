from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnlab.cli.options import device_option, json_option, run_argument, verbose_option
from nnlab.cli.train import show_run

if TYPE_CHECKING:
    from nnlab.engine.runtime import DeviceChoice


@click.command("resume", short_help="Go on with an interrupted run, or extend a finished one.")
@run_argument
@click.argument("overrides", nargs=-1, metavar="[train.epochs=N]")
@device_option
@json_option
@verbose_option
def command(run: Path, overrides: Sequence[str], device: "DeviceChoice", as_json: bool) -> None:
    """Go on from RUN's last checkpoint, to the weights that it would have reached undisturbed.

    \b
    Examples:
      nnlab resume runs/fashion_cnn-1
      nnlab resume runs/fashion_cnn-1 train.epochs=20
      nnlab resume runs/flowers-1 data.source=moved/flowers.csv
    """
    from nnlab.workflows.resume import resume

    show_run(resume(run, overrides, device), as_json)
