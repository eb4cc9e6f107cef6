from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnlab.cli.commands.train import show_run
from nnlab.cli.options import (
    device_option,
    gpus_option,
    json_option,
    overrides_argument,
    resumed_backend_option,
    run_argument,
    verbose_option,
)

if TYPE_CHECKING:
    from nnlab.backend.runtime import DeviceChoice


@click.command("resume", short_help="Go on with an interrupted run, or extend a finished one.")
@run_argument
@overrides_argument
@device_option
@resumed_backend_option
@gpus_option
@json_option
@verbose_option
def command(run: Path, overrides: Sequence[str], device: "DeviceChoice", backend: str | None, as_json: bool) -> None:
    """Go on from RUN's last checkpoint, to the weights that it would have reached undisturbed.

    \b
    Examples:
      nnlab resume runs/fashion_cnn-1
      nnlab resume runs/fashion_cnn-1 train.epochs=20
      nnlab resume runs/churn-1 train.threshold.recall=0.95
      nnlab resume runs/flowers-1 data.source=moved/flowers.csv
    """
    from nnlab.backend.runtime import is_installed, platform
    from nnlab.config.file import load_config
    from nnlab.runs.folder import open_run
    from nnlab.training.fitting import assist, is_assistant
    from nnlab.workflows.resume import resume

    if not backend and is_installed(own := open_run(run).record.backend):
        platform.backend = own
    if is_assistant():
        assist(load_config(run, overrides), device)
    else:
        show_run(resume(run, overrides, device), as_json)
