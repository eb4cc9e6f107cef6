from collections.abc import Sequence

import click

from nnlab.cli.options import json_option, verbose_option


@click.command("summary", short_help="Check a network's shapes and parameter counts.")
@click.argument("arguments", nargs=-1, metavar="[CONFIG|RUN ...] [KEY=VALUE ...]", type=click.Path())
@json_option
@verbose_option
def command(arguments: Sequence[str], as_json: bool) -> int:
    """Work out each layer's shape and parameters, and check them against the config's hand
    calculations and against Keras. Exits 1 if any disagree.

    With no CONFIG, checks each one in ./configs, or else the bundled ones.

    \b
    Examples:
      nnlab summary
      nnlab summary fashion_cnn
      nnlab summary fashion_cnn model.layers.0.filters=16
    """
    from nnlab.cli.summary_view import show_many, show_one
    from nnlab.config.file import load_config
    from nnlab.config.overrides import split_arguments
    from nnlab.workflows.summary import default_configs, mission_first, work_out

    names, overrides = split_arguments(arguments)
    names = mission_first(names or default_configs())
    if len(names) == 1:
        return show_one(work_out(load_config(names[0], overrides)), as_json)
    return show_many(names, overrides, as_json)
