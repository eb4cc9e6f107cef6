from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say
from nnlab.console import notice
from nnlab.export.formats import FORMATS


@click.command("export", short_help="Write a run as ONNX, LiteRT or SavedModel.")
@options.run_argument
@click.option("--format", "format_name", type=options.choice(*FORMATS), default="onnx", help="Default: onnx.")
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="PATH", help="Default: the run's name, here.")
@options.output_options
def command(run: Path, format_name: str, output: Path | None, as_json: bool) -> None:
    """Write RUN's model for use without nnlab, with a description of its input and its classes
    beside it. The file is run in its own runtime and compared with Keras first. The lines
    of Python that use it are printed, and saved beside it too.

    \b
    Examples:
      nnlab export runs/photos-1 --format onnx
      nnlab export runs/flowers-1 --format litert -o flowers.tflite
    """
    options.require_extra("export", *FORMATS[format_name].needs)
    from nnlab.workflows.export import export
    from nnlab.workflows.trained import open_trained

    done = export(open_trained(run, "cpu"), format_name, output)
    invitation = "" if as_json else f" These lines, also in {done.script}, use it:\n"
    notice(
        f"Wrote {done.path} and {done.description}. Run as {FORMATS[format_name].title}, it gives the same answers as "
        f"Keras (they differ by {done.difference:.0e} of the largest output).{invitation}"
    )
    if as_json:
        paths = {"path": str(done.path), "description": str(done.description), "script": str(done.script)}
        print_json([paths | {"format": format_name, "difference": done.difference, "usage": done.usage}])
    else:
        say(done.usage)
