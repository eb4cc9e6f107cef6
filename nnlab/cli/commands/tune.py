from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nnlab.cli import options
from nnlab.cli.output import Cell, console, print_json, say, table
from nnlab.compute import BackendName, DeviceChoice
from nnlab.errors import counted
from nnlab.report.wording import format_metric
from nnlab.shell import quote

if TYPE_CHECKING:
    from nnlab.workflows.tune import Search

_USUAL_TRIALS = 20
_MOST_ROWS = 25


def _show(search: "Search") -> None:
    results = search.results[:_MOST_ROWS]
    names = list(dict.fromkeys(name for result in results for name in result.settings))
    keys = [key for key in ("loss", "accuracy") if f"val_{key}" in results[0].metrics]
    rows: list[list[Cell]] = []
    for result in results:
        ending = {"finished": "", "pruned": "pruned"}.get(result.state, "failed")
        settings = [str(result.settings.get(name, "as written")) for name in names]
        metrics = [format_metric(key, result.metrics[f"val_{key}"]) if result.metrics else "" for key in keys]
        style = "bold" if result is results[0] else ""
        rows.append([(cell, "dim" if ending else style) for cell in (str(result.number), *settings, *metrics, ending)])
    say(f"\n{counted(len(search.results), 'trial')}, from the best by validation {search.monitor}", bold=True)
    headers = ["Trial", *names, *map(str.capitalize, keys), ""]
    console().print(table(headers, rows, "r" * (len(headers) - 1) + "l"))
    say(f"\nTrial 1 is the config as written. Drew {search.plot}")
    say(f"\nNext:\n  nnlab train {quote(search.best)}")


@click.command("tune", short_help="Search for better settings.")
@options.config_arguments
@click.option(
    "--trials", type=click.IntRange(1), metavar="N", help="How many in all. Default: 20, or no limit with --minutes."
)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), metavar="M", help="Stop after this long.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Default: runs/NAME-tune-N.")
@options.compute_options
@options.output_options
def command(
    config: str,
    overrides: Sequence[str],
    trials: int | None,
    minutes: float | None,
    out: Path | None,
    device: DeviceChoice,
    backend: BackendName | None,
    as_json: bool,
) -> None:
    """Train variants of CONFIG, cut the weak ones short, and write the best on validation as a
    config. It varies the learning rate, batch size, width and dropout, or the keys of the config's
    tune section. Run the same command again to go on after an interruption, or with more trials.

    \b
    Examples:
      nnlab tune mnist_mlp
      nnlab tune flowers.yaml --minutes 5
    """
    from nnlab.config.file import load_config

    options.require_extra("tune", "optuna")
    file = load_config(config, overrides)
    from nnlab.workflows.tune import tune

    if not trials and not minutes:
        trials = _USUAL_TRIALS
    search = tune(file, trials, 60 * minutes if minutes else None, out, device, backend)
    if not as_json:
        _show(search)
        return
    results = [
        {"trial": result.number, "settings": result.settings, "state": result.state, "seconds": result.seconds}
        | {key: value for key, value in result.metrics.items() if key.startswith("val_")}
        for result in search.results
    ]
    print_json([{"best": str(search.best), "trials": len(results), "plot": str(search.plot), "results": results}])
