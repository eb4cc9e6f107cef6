import json

import click


@click.command("schema", short_help="Print the JSON Schema of a config, for editors.")
def command() -> None:
    """Print the JSON Schema with which an editor completes and checks a config.

    \b
    Example:
      nnlab schema > schema.json
    Then start a config with the line
      # yaml-language-server: $schema=schema.json
    """
    from nnlab.config.schema import config_schema

    click.echo(json.dumps(config_schema(), indent=1, ensure_ascii=False))
