"""Several commands share these options and arguments."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from nnlab.compute import BackendName
from nnlab.console import process
from nnlab.errors import InputError, listing
from nnlab.files import check_replaceable
from nnlab.machine import is_installed
from nnlab.shell import command_line

Decorator = Callable[..., Any]
_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
_PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if not is_installed(name)]:
        command = command_line(sys.executable, "-m", "pip", "install", f"nnlab[{extra}]")
        raise InputError(f"This needs {listing(missing)}. Install the {extra} extra: {command}")


def complete_config(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[Any]:
    """Returns the bundled configs whose names start with `typed`. If none does, the shell completes a file."""
    from click.shell_completion import CompletionItem

    from nnlab.config.file import BUNDLED, configs_in

    names = [path.stem for path in configs_in(BUNDLED) if typed and path.stem.startswith(typed)]
    local = [path.name for path in Path().iterdir() if names and path.name.startswith(typed)]
    return list(map(CompletionItem, names + local)) or [CompletionItem(typed, type="file")]


def _set_verbose(_context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    process.verbose |= verbose


def _check_backend(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name:
        require_extra("jax" if name == "jax" else "all", name)
    return name


def _check_picture(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot {path}: the name must end in one of {', '.join(_PICTURES)}.")
    if path:
        check_replaceable(path, "a picture")
    return path


def backend_option(default: str = "tensorflow") -> Decorator:
    text = f"Keras's backend. Default: {default}."
    return click.option("--backend", type=choice(*get_args(BackendName)), callback=_check_backend, help=text)


def plot_option(help: str) -> Decorator:
    return click.option("--plot", type=_OUTPUT_FILE, metavar="FILE.png", callback=_check_picture, help=help)


def output_file_option(metavar: str, help: str) -> Decorator:
    return click.option("-o", "--output", type=_OUTPUT_FILE, metavar=metavar, help=help)


def _group(*options: Decorator) -> Decorator:
    """Returns one decorator that adds all of the options. The help lists them in this order."""

    def add_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


run_argument = click.argument("run", type=click.Path(path_type=Path))
overrides_argument = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE ...]")
config_arguments = _group(
    click.argument("config", type=click.Path(), shell_complete=complete_config), overrides_argument
)
gpus_option = click.option(
    "--gpus", type=click.IntRange(1), default=1, metavar="N", help="Share each batch among N GPUs."
)
verbose_option = click.option(
    "--verbose", is_flag=True, expose_value=False, callback=_set_verbose, help="Show TensorFlow's own messages."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON, one object a line.")
output_options = _group(_json_option, verbose_option)
_DEVICE_HELP = "Where to compute. auto takes a GPU if there is one."
device_option = click.option("--device", type=choice("auto", "cpu", "gpu"), default="auto", help=_DEVICE_HELP)
compute_options = _group(device_option, backend_option())
# Each of these is named after the `data` setting that it gives.
reading_options = _group(
    click.option("--images", type=click.Path(exists=True, file_okay=False), help="The images that a table names."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
    click.option("--encoding", metavar="NAME", help="Of a text file that is not in UTF-8, such as cp1252."),
    click.option("--decimal", type=choice(".", ","), help="The decimal mark, where 1,234 leaves it open."),
    click.option("--date-order", type=choice("day_first", "month_first"), help="How to read 01/02/2024."),
    click.option("--skip-bad", is_flag=True, help="Leave out, and count, what cannot be read."),
)
row_options = _group(
    click.option("--test-index", multiple=True, metavar="N", help="Examples of the run's test set: 7, 0,5 or 0-11."),
    click.option(
        "--input", "typed", multiple=True, metavar="0,1", help="One example's values; for a table, also NAME=VALUE,..."
    ),
)
