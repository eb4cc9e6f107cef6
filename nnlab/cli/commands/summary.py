from collections.abc import Sequence
from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import print_json
from nnlab.console import notice

_ARGUMENTS = "[CONFIG|RUN ...] [KEY=VALUE ...]"


@click.command("summary", short_help="Check a network's shapes and parameter counts.")
@click.argument("arguments", nargs=-1, metavar=_ARGUMENTS, type=click.Path(), shell_complete=options.complete_config)
@click.option("--blank", is_flag=True, help="Write CONFIG with its hand calculations left to fill in.")
@options.output_file_option("FILE", "Where --blank writes. Default: standard output.")
@click.option("--against", type=click.Path(), metavar="KEY", help="Mark each filled-in CONFIG against this one.")
@options.output_options
def command(arguments: Sequence[str], blank: bool, output: Path | None, against: str | None, as_json: bool) -> int:
    """Work out each layer's shape and parameters, and check them against the config's hand
    calculations and against Keras. Exits 1 if any disagree.

    With no CONFIG, checks each one in ./configs, or else the bundled ones.

    \b
    Examples:
      nnlab summary
      nnlab summary fashion_cnn
      nnlab summary fashion_cnn model.layers.0.filters=16
      nnlab summary fashion_cnn --blank -o exercise.yaml
      nnlab summary answers/*.yaml --against fashion_cnn
    """
    from nnlab.cli.views.summary import show_many, show_one
    from nnlab.config.file import load_config
    from nnlab.config.overrides import split_arguments
    from nnlab.workflows.summary import default_configs, main_configs_first, work_out

    names, overrides = split_arguments(arguments)
    if blank or against or output:
        return _blank_or_mark(names, overrides, blank, against, output, as_json)
    names = main_configs_first(names or default_configs())
    if len(names) == 1:
        return show_one(work_out(load_config(names[0], overrides)), as_json)
    return show_many(names, overrides, as_json)


def _blank_or_mark(
    names: list[str], overrides: list[str], blank: bool, key: str | None, output: Path | None, as_json: bool
) -> int:
    from nnlab.cli.views.summary import show_marks
    from nnlab.config.file import load_config
    from nnlab.files import check_is_new, write_text
    from nnlab.teaching import marking
    from nnlab.workflows.summary import work_out

    if key and names and not blank and not output:
        summary = work_out(load_config(key, overrides))
        return show_marks([marking.mark(name, summary) for name in names], as_json)
    if key or not blank or len(names) != 1:
        raise click.UsageError("Use either `summary KEY --blank [-o FILE]` or `summary ANSWER... --against KEY`.")
    if output:
        check_is_new(output)
    text = marking.blank(work_out(load_config(names[0], overrides)))
    if output:
        write_text(output, text)
        notice(f"Wrote {output}")
    if as_json:
        print_json([{"config": text}])
    elif not output:
        click.echo(text, nl=False)
    return 0
