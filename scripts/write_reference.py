"""Writes the reference pages for settings and for commands from the code, so that they cannot drift from it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click

from nnlab.cli.main import COMMANDS, nnlab
from nnlab.config.recipe import AnySchedule, Optimizer
from nnlab.config.schema import config_schema

DEFINITIONS = config_schema()["$defs"]
WRITTEN_FROM_CODE = "<!-- `make reference` writes this page from the code. -->"
SECTIONS = {
    "data": "Data",
    "data.forecast": "Forecast",
    "model": "Model",
    "model.transfer": "Transfer",
    "train": "Recipe",
    "train.early_stopping": "EarlyStopping",
    "train.augment": "Augment",
    "train.fine_tune": "FineTune",
    "train.threshold": "ThresholdGoal",
}


def _choices(setting: dict) -> list[str]:
    options = [setting, *setting.get("anyOf", ())]
    return [name for option in options for name in option.get("enum", [option["const"]] if "const" in option else ())]


def _default(setting: dict) -> str:
    value = setting.get("default")
    value = value.get("type") if isinstance(value, dict) else value
    return "" if value in (None, []) else f"`{json.dumps(value).replace(chr(34), '')}`"


def _table(definition: dict, left_out: tuple[str, ...] = ()) -> Iterator[str]:
    yield "| Setting | Default | Meaning |\n| --- | --- | --- |"
    for key, setting in definition["properties"].items():
        if key not in left_out:
            meaning, _, described = setting.get("description", "").partition(" Default: ")
            if len(choices := _choices(setting)) > 1:
                meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
            default = "required" if key in definition.get("required", ()) else described[:-1] or _default(setting)
            yield f"| `{key}` | {default} | {meaning.strip()} |"
    yield ""


def _kinds(names: list[str], shared: tuple[str, ...] = ()) -> Iterator[str]:
    """Lists the arguments of each kind, and explains those that have a description."""
    explained = set()
    for definition in map(DEFINITIONS.get, names):
        own = {key: setting for key, setting in definition["properties"].items() if key not in shared}
        kind = own.pop("type")
        yield f"### {', '.join(_choices(kind))}\n"
        plain = [f"`{key}`" + f" ({_default(one)})" * bool(_default(one)) for key, one in own.items()]
        sentences = [definition.get("description"), kind.get("description"), plain and f"It takes {', '.join(plain)}."]
        yield " ".join(filter(None, sentences)) + "\n"
        notes = [f"- `{key}`: {one['description']}" for key, one in own.items() if "description" in one]
        if new := [note for note in notes if note not in explained]:
            explained.update(new)
            yield "\n".join(new) + "\n"


def settings_page() -> Iterator[str]:
    yield f"{WRITTEN_FROM_CODE}\n\n# Settings\n"
    yield "This page lists every setting of a config. [The config](config.md) explains how to write one.\n"
    for title, name in SECTIONS.items():
        yield f"## {title}\n\n{DEFINITIONS[name]['description']}\n"
        yield from _table(DEFINITIONS[name])
    yield "## Optimizers\n\nA default stands in brackets. Arguments mean what they do in Keras. Some are explained"
    yield "where they first occur.\n"
    yield from _kinds([kind.__name__ for kind in get_args(Optimizer)])
    yield "## Schedules\n"
    yield from _kinds([kind.__name__ for kind in get_args(AnySchedule)])
    yield "## Layers\n\nEach also takes a `name` and an `expect`. [The config](config.md#layers) has the formulas.\n"
    layers = [name for name, one in DEFINITIONS.items() if {"type", "expect"} <= set(one.get("properties", ()))]
    yield from _kinds(layers, shared=("name", "expect"))


def commands_page() -> Iterator[str]:
    yield f"{WRITTEN_FROM_CODE}\n\n# Commands\n"
    yield "This is what `nnlab COMMAND --help` prints. [Results and files](output.md) describes their output.\n"
    root = click.Context(nnlab, info_name="nnlab", terminal_width=100, help_option_names=[])
    commands = {name: nnlab.get_command(root, name) for name in COMMANDS}
    yield "| Command | What it is for |\n| --- | --- |"
    yield from (f"| [`{name}`](#{name}) | {command.get_short_help_str(200)} |" for name, command in commands.items())
    for name, command in commands.items():
        yield f"\n## {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```"


if __name__ == "__main__":
    for name, lines in (("settings", settings_page()), ("commands", commands_page())):
        Path(sys.argv[1], f"{name}.md").write_text("\n".join(lines).rstrip() + "\n", encoding="utf-8")
