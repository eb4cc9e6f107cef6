from collections.abc import Sequence
from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say
from nnlab.compute import BackendName, DeviceChoice
from nnlab.files import check_replaceable
from nnlab.shell import command_line


@click.command("lr-find", short_help="Sweep the learning rate, and suggest one.")
@options.config_arguments
@options.plot_option("Default: NAME-lr.png.")
@options.compute_options
@options.output_options
def command(
    config: str,
    overrides: Sequence[str],
    plot: Path | None,
    device: DeviceChoice,
    backend: BackendName | None,
    as_json: bool,
) -> None:
    """Train CONFIG for up to 180 steps while the learning rate climbs, plot the loss, and suggest
    a rate from the steep part of its fall.

    \b
    Examples:
      nnlab lr-find mnist_mlp
      nnlab lr-find mnist_mlp train.optimizer=adam
    """
    from nnlab.config.file import load_config

    file = load_config(config, overrides)
    from nnlab.report.searches import draw_sweep
    from nnlab.workflows.lr_find import lr_find

    plot = plot or Path(f"{file.name}-lr.png")
    check_replaceable(plot, "a picture")
    sweep = lr_find(file, device, backend)
    rate = sweep.suggestion
    draw_sweep(plot, file.name, sweep.rates, sweep.losses, rate)
    if as_json:
        curve = {"rates": sweep.rates.tolist(), "losses": sweep.losses.tolist()}
        print_json([{"learning_rate": rate, "plot": str(plot)} | curve])
        return
    say(f"Suggested learning rate: {rate:g} (the config has {file.config.train.optimizer.learning_rate:g})", bold=True)
    words = ["nnlab", "train", config, *overrides, f"train.optimizer.learning_rate={rate:g}"]
    say(f"Drew {plot}\n\nNext:\n  {command_line(*words)}")
