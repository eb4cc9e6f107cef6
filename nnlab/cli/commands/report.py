from collections.abc import Sequence
from pathlib import Path

import click

from nnlab.cli.options import OUTPUT_FILE, json_option, verbose_option
from nnlab.cli.output import console, print_json, say, table


@click.command("report", short_help="Show a run's report, or compare runs.")
@click.argument("paths", nargs=-1, required=True, metavar="RUN ...", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=OUTPUT_FILE, metavar="FILE.html", help="Default: RUN/report.html, or comparison.html."
)
@json_option
@verbose_option
def command(paths: Sequence[Path], output: Path | None, as_json: bool) -> None:
    """For one RUN, give its result and its page, which is written again if it is missing. For
    several, compare them: the metrics, the settings that differ, and their curves on one page.

    \b
    Examples:
      nnlab report runs/fashion_cnn-1
      nnlab report runs/mnist_mlp-* -o rates.html
    """
    from nnlab.report.comparison import differing_settings
    from nnlab.workflows.report import report

    done = report(paths, output)
    runs, comparison, page = done.runs, done.comparison, done.page
    if as_json:
        settings = differing_settings(runs)
        print_json(
            {"run": str(run.path), "page": str(page), "settings": {key: row[index] for key, row in settings.items()}}
            | run.record.model_dump(include={"status", "params", "epochs", "seconds"})
            | run.record.metrics
            for index, run in enumerate(runs)
        )
        return
    rows = [*comparison.settings, *comparison.results]
    console().print(table(["", *comparison.names], rows, "l" + "r" * len(runs), totals=len(comparison.results)))
    for note in comparison.notes:
        say(note, fg="yellow")
    say(f"\nOpen {page}")
