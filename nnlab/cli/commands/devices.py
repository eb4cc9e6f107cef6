import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say
from nnlab.compute import BackendName
from nnlab.console import byte_size
from nnlab.errors import counted


@click.command("devices", short_help="Say what nnlab can compute on.")
@options.backend_option()
@options.output_options
def command(backend: BackendName | None, as_json: bool) -> None:
    """Say which processor and GPUs were found and, where no GPU can be used, why.

    \b
    Examples:
      nnlab devices
      nnlab devices --backend jax
    """
    from nnlab.workflows.devices import find_devices

    found = find_devices(backend)
    if as_json:
        print_json([vars(found)])
        return
    say(f"Backend  {found.backend} {found.version}")
    bfloat16 = "with" if found.cpu_has_bfloat16 else "no"
    say(f"CPU      {counted(found.cores, 'core')}, {byte_size(found.memory)} of memory, {bfloat16} fast bfloat16")
    for name in found.gpus or [f"none can be used, because {found.why_no_gpu}"]:
        say(f"GPU      {name}")
