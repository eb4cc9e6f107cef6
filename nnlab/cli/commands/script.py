import sys
from collections.abc import Sequence

import click

from nnlab.cli import options
from nnlab.cli.output import print_json
from nnlab.errors import InputError


@click.command("script", short_help="Print a config as a plain Keras script.")
@options.config_arguments
@options.output_options
def command(config: str, overrides: Sequence[str], as_json: bool) -> None:
    """Print the Keras program for CONFIG, or for a run folder: data, model, compile, fit and evaluate. It does
    not need nnlab, and its comments say where nnlab would do otherwise.

    \b
    Examples:
      nnlab script mnist_mlp
      nnlab script fashion_cnn train.epochs=2 > fashion.py
    """
    from nnlab.config.file import load_config
    from nnlab.teaching.exercise import is_exercise
    from nnlab.workflows.script import script

    if is_exercise(config):
        raise InputError(f"{config} is an exercise, and its script would show the answers.")
    text = script(load_config(config, overrides))
    if as_json:
        print_json([{"script": text}])
    else:
        sys.stdout.write(text)
