from collections.abc import Sequence

import click

from nnlab.cli import options
from nnlab.cli.output import print_json

_MOST_WRITTEN_OUT = 120


@click.command("trace", short_help="Follow one example through backpropagation, by hand.")
@click.argument("name", metavar="CONFIG|RUN", type=click.Path(), shell_complete=options.complete_config)
@options.overrides_argument
@click.option("--input", "typed", metavar="0,1", help="The example. Default: the first training example.")
@click.option("--target", metavar="1", help="Its class, or a number for each output.")
@options.output_options
def command(name: str, overrides: Sequence[str], typed: str | None, target: str | None, as_json: bool) -> int:
    """Take one example through a small dense network and print the working as a textbook would,
    then check the gradients against TensorFlow's. For a large network, give each layer's norms.

    A CONFIG is traced with the weights that its training would start from.

    \b
    Examples:
      nnlab trace xor_mlp --input 0,1 --target 1
      nnlab trace xor_mlp train.loss=cross_entropy
      nnlab trace runs/fashion_cnn-1
    """
    from nnlab.cli.views.trace import show_trace
    from nnlab.config.file import load_config
    from nnlab.teaching.trace import TOLERANCE
    from nnlab.workflows.trace import trace
    from nnlab.workflows.trained import from_config, names_config, open_trained

    if overrides and not names_config(name):
        raise click.UsageError("KEY=VALUE changes a config; a run is traced as it was trained.")
    predictor = from_config(load_config(name, overrides), "cpu") if names_config(name) else open_trained(name, "cpu")
    result = trace(predictor, typed, target)
    most_params = 100 * _MOST_WRITTEN_OUT if as_json else _MOST_WRITTEN_OUT
    in_full = bool(result.layers) and predictor.plan.params <= most_params
    if as_json:
        print_json([result.as_json(in_full)])
    else:
        show_trace(predictor.name, result, in_full)
    return int((result.difference or 0) > TOLERANCE)
