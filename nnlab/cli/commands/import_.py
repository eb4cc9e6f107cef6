from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say
from nnlab.console import notice
from nnlab.errors import counted
from nnlab.shell import quote


@click.command("import", short_help="Write the config of a Keras script or model file.")
@click.argument("file", type=click.Path(path_type=Path))
@options.output_file_option("CONFIG", "Default: FILE's name, with .yaml.")
@click.option("--model", metavar="NAME", help="Of several models in a script: its variable's name, or its number.")
@options.output_options
def command(file: Path, output: Path | None, model: str | None, as_json: bool) -> None:
    """Write the config of the Keras model in FILE, with the settings of compile and fit. FILE is a script, a
    notebook, a .keras file or the output of to_json(). It is read, and never run.

    \b
    Examples:
      nnlab import model.py
      nnlab import homework.ipynb --model autoencoder
      nnlab import model.keras -o net.yaml
    """
    from nnlab.workflows.keras_import import import_model

    path, found = import_model(file, output, model)
    params = found.plan.params if found.plan else None
    if as_json:
        print_json([{"config": str(path), "params": params, "notes": found.notes}])
        return
    for note in found.notes:
        notice(note)
    size = "" if params is None else f", a network of {counted(params, 'parameter')}"
    say(f"Wrote {path}{size}.\n\nNext:\n  nnlab summary {quote(path)}")
    if found.file.config.data:
        say(f"  nnlab train {quote(path)}")
