from collections.abc import Sequence
from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import print_json
from nnlab.console import notice
from nnlab.errors import InputError

_ARGUMENTS = "[CONFIG|RUN ...] [KEY=VALUE ...]"


@click.command("summary", short_help="Check a network's shapes and parameter counts.")
@click.argument("arguments", nargs=-1, metavar=_ARGUMENTS, type=click.Path(), shell_complete=options.complete_config)
@click.option("--sizes", is_flag=True, help="Also work out each output's size, and give the receptive field.")
@click.option("--blank", is_flag=True, help="Write CONFIG with its hand calculations left to fill in.")
@click.option("--against", type=click.Path(), metavar="KEY", help="Mark each filled-in CONFIG against this one.")
@options.output_file_option("FILE", "Where --blank writes the exercise, or --against the marks as CSV.")
@options.output_options
def command(
    arguments: Sequence[str], sizes: bool, blank: bool, output: Path | None, against: str | None, as_json: bool
) -> int:
    """Work out each layer's shape and parameters, and check them against the config's hand
    calculations and against Keras. Exits 1 if any disagree.

    With no CONFIG, checks each one in ./configs, or else the bundled ones. For an exercise,
    says which answers are right, wrong or missing, and shows no answer.

    \b
    Examples:
      nnlab summary
      nnlab summary fashion_cnn --sizes
      nnlab summary model.py
      nnlab summary fashion_cnn model.layers.0.filters=16
      nnlab summary fashion_cnn --blank -o exercise.yaml
      nnlab summary answers/*.yaml --against fashion_cnn -o marks.csv
    """
    from nnlab.config.overrides import split_arguments
    from nnlab.files import check_is_new

    names, overrides = split_arguments(arguments)
    if not (blank or against or output):
        return _summarize(names, overrides, sizes, as_json)
    if sizes or not (names and not blank if against else blank and len(names) == 1):
        raise click.UsageError(
            "Use either `summary KEY --blank [-o FILE]` or `summary ANSWER... --against KEY [-o FILE.csv]`."
        )
    if output:
        check_is_new(output)
    if against:
        return _mark(names, against, overrides, output, as_json)
    return _write_blank(names[0], overrides, output, as_json)


def _summarize(names: list[str], overrides: list[str], sizes: bool, as_json: bool) -> int:
    from nnlab.cli.views.marks import show_check
    from nnlab.cli.views.summary import show_many, show_one
    from nnlab.teaching.exercise import is_exercise
    from nnlab.workflows.summary import check_exercise, default_configs, load_network, main_configs_first, work_out

    names = main_configs_first(names or default_configs())
    exercises = list(filter(is_exercise, names))
    if exercises and (overrides or sizes):
        raise InputError(
            f"{exercises[0]} is an exercise, which is checked as it is. Leave out --sizes and any override."
        )
    if len(names) == 1 and not exercises:
        return show_one(work_out(load_network(names[0], overrides)), as_json, sizes)
    if sizes and not as_json:
        raise click.UsageError("--sizes shows the working of one network. Name one CONFIG.")
    configs = [name for name in names if name not in exercises]
    statuses = [show_many(configs, overrides, as_json)] if configs else []
    for name in exercises:
        try:
            statuses.append(show_check(check_exercise(name), as_json))
        except InputError as error:
            if as_json and len(names) > 1:
                print_json([{"name": Path(name).stem, "params": None, "ok": False, "layers": [], "error": str(error)}])
            notice(str(error))
            statuses.append(error.exit_status)
    return max(statuses, default=0)


def _mark(names: list[str], key: str, overrides: list[str], output: Path | None, as_json: bool) -> int:
    from nnlab.cli.views.marks import show_marks
    from nnlab.config.file import configs_in
    from nnlab.teaching.exercise import questions
    from nnlab.teaching.gradebook import write_gradebook
    from nnlab.teaching.marking import mark
    from nnlab.workflows.summary import load_network, work_out

    if output and output.suffix.lower() != ".csv":
        raise InputError(f"-o {output}: the marks are written as CSV, so the name must end in .csv.")
    summary = work_out(load_network(key, overrides))
    papers = [paper for name in names for paper in list(map(str, configs_in(Path(name)))) or [name]]
    results = [mark(paper, summary) for paper in papers]
    status = show_marks(results, as_json)
    if output:
        write_gradebook(output, questions(summary), results)
        notice(f"Wrote {output}")
    return status


def _write_blank(key: str, overrides: list[str], output: Path | None, as_json: bool) -> int:
    from nnlab.files import write_text
    from nnlab.teaching.exercise import blank
    from nnlab.workflows.summary import load_network, work_out

    text = blank(work_out(load_network(key, overrides)))
    if output:
        write_text(output, text)
        notice(f"Wrote {output}")
    if as_json:
        print_json([{"config": text}])
    elif not output:
        click.echo(text, nl=False)
    return 0
