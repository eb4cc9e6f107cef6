"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nnlab.console import process
from nnlab.errors import InputError


def choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


def _set_verbose(_context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    process.verbose |= verbose


def _set_platform(_context: click.Context, option: click.Parameter, value: object) -> object:
    if value is not None:
        from nnlab.engine.runtime import is_installed, platform

        if option.name == "backend" and not is_installed(str(value)):
            raise InputError(f"--backend {value} needs an extra. In nnlab's folder, run: pip install '.[{value}]'")
        setattr(platform, str(option.name), value)
    return value


def _backend_option(help: str, expose_value: bool) -> Callable[..., Any]:
    names = choice("tensorflow", "jax")
    return click.option("--backend", type=names, callback=_set_platform, expose_value=expose_value, help=help)


backend_option = _backend_option("Keras's backend. Default: tensorflow.", expose_value=False)
resumed_backend_option = _backend_option("Keras's backend. Default: the run's own.", expose_value=True)
gpus_option = click.option(
    "--gpus",
    type=click.IntRange(1),
    callback=_set_platform,
    expose_value=False,
    metavar="N",
    help="Share each batch among N GPUs.",
)
verbose_option = click.option(
    "--verbose", is_flag=True, expose_value=False, callback=_set_verbose, help="Show TensorFlow's own messages."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON, one object a line.")
device_option = click.option(
    "--device",
    type=choice("auto", "cpu", "gpu"),
    default="auto",
    help="Where to compute. auto takes a GPU if there is one.",
)
run_argument = click.argument("run", type=click.Path(path_type=Path))
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Each is named after the `data` setting that it gives."""
    for option in (
        click.option("--skip-bad", is_flag=True, help="Leave out, and count, what cannot be read."),
        click.option("--date-order", type=choice("day_first", "month_first"), help="How to read 01/02/2024."),
        click.option("--decimal", type=choice(".", ","), help="The decimal mark, where 1,234 leaves it open."),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
        click.option("--images", type=click.Path(exists=True, file_okay=False), help="The images that a table names."),
    ):
        command = option(command)
    return command
