import json
from pathlib import Path

import click

from nnlab.cli import options
from nnlab.files import check_is_new, write_text


@click.command("schema", short_help="Print the JSON Schema of a config, for editors.")
@options.output_file_option("FILE.json", "Default: standard output.")
def command(output: Path | None) -> None:
    """Print the JSON Schema with which an editor completes and checks a config.

    \b
    Example:
      nnlab schema -o schema.json
    Then start a config with the line
      # yaml-language-server: $schema=schema.json
    """
    from nnlab.config.schema import config_schema

    text = json.dumps(config_schema(), indent=1, ensure_ascii=False)
    if output:
        check_is_new(output)
        write_text(output, text + "\n")
    else:
        click.echo(text)
