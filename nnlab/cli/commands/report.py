from collections.abc import Sequence
from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import console, print_json, say, table


@click.command("report", short_help="Show a run's report, or compare runs.")
@click.argument("paths", nargs=-1, required=True, metavar="RUN ...", type=click.Path(path_type=Path))
@options.output_file_option("FILE.html", "Default: RUN/report.html, or comparison.html.")
@click.option("--no-examples", is_flag=True, help="Write a page that shows nothing of the data, to pass on.")
@options.output_options
def command(paths: Sequence[Path], output: Path | None, no_examples: bool, as_json: bool) -> None:
    """For one RUN, give its result and its page, which is written again if it is missing. For
    several, compare them: the metrics, the settings that differ, and their curves on one page.

    \b
    Examples:
      nnlab report runs/fashion_cnn-1
      nnlab report runs/mnist_mlp-* -o rates.html
    """
    from nnlab.report.comparison import against_first, differing_settings
    from nnlab.workflows.report import report

    done = report(paths, output, not no_examples)
    runs, comparison = done.runs, done.comparison
    if as_json:
        settings, verdicts = differing_settings(runs), against_first(runs)
        for index, run in enumerate(runs):
            own = {key: row[index] for key, row in settings.items()}
            facts = run.record.model_dump(include={"status", "params", "epochs", "seconds"}) | {
                "against_first": verdicts[index]
            }
            print_json([{"run": str(run.path), "page": str(done.page), "settings": own} | facts | run.record.metrics])
        return
    rows = [*comparison.settings, *comparison.results]
    console().print(table(["", *comparison.headers], rows, "l" * (1 + len(runs)), totals=len(comparison.results)))
    for note in comparison.notes:
        say(note, fg="yellow")
    say(f"\nOpen {done.page}")
