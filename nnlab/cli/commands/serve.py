from pathlib import Path

import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say
from nnlab.compute import BackendName


@click.command("serve", short_help="Answer predictions over HTTP, with a page to try them.")
@options.run_argument
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1. Any other needs a token.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="Default: 8000; 0 takes a free one."
)
@click.option("--token", envvar="NNLAB_TOKEN", help="What clients must send. NNLAB_TOKEN keeps it out of ps.")
@options.backend_option()
@options.output_options
def command(run: Path, host: str, port: int, token: str | None, backend: BackendName | None, as_json: bool) -> None:
    """Serve RUN until Ctrl-C: POST /predict takes JSON rows or uploaded images, and answers as
    `nnlab predict` does. / is a page to try it on, and /openapi.json describes it.

    \b
    Examples:
      nnlab serve runs/mnist_mlp-1
      curl -F file=@seven.png http://127.0.0.1:8000/predict
    """
    options.require_extra("serve", "fastapi", "uvicorn", "python_multipart")
    from nnlab.server.listening import serve
    from nnlab.workflows.trained import open_trained

    def announce(address: str) -> None:
        if as_json:
            print_json([{"url": address}])
        else:
            say(f"Serving {run}. Open {address} to try it, or POST to {address}/predict. Ctrl-C stops.")

    serve(open_trained(run, "cpu", backend), host, port, token, announce)
