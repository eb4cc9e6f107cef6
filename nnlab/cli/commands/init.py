from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from nnlab.cli import options
from nnlab.cli.output import print_json, say
from nnlab.shell import quote


@click.command("init", short_help="Write a config for your own data.")
@click.argument("source", metavar="DATA", type=click.Path())
@click.option("--target", multiple=True, metavar="COLUMN", help="The column to predict; repeat it for several.")
@options.output_file_option("CONFIG", "Default: DATA's name, with .yaml.")
@click.option(
    "--task", type=options.choice("classification", "multilabel", "regression"), help="If the targets leave it open."
)
@click.option("--forecast", type=click.IntRange(1), metavar="STEPS", help="Forecast the target this many steps ahead.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column to leave out.")
@click.option("--column", "kinds", multiple=True, metavar="NAME=KIND", help="number, category, boolean, date or text.")
@click.option("--group", metavar="COLUMN", help="The subjects, whose rows stay together, or the series; or none.")
@click.option(
    "--time", multiple=True, metavar="COLUMN", help="Test on the latest rows by this; or none. Default: found."
)
@click.option("--size", type=click.IntRange(8, 4096), metavar="PIXELS", help="The side to which images are resized.")
@click.option("--resize", type=options.choice("crop", "pad", "stretch"), default="crop", help="How. Default: crop.")
@click.option("--backbone", metavar="NAME", help="For images: a pretrained network on the hub, its folder, or none.")
@click.option("--fine-tune", is_flag=True, help="Add a slower second stage, which adapts the backbone.")
@options.reading_options
@options.output_options
def command(
    output: Path | None,
    size: int | None,
    backbone: str | None,
    fine_tune: bool,
    kinds: Sequence[str],
    as_json: bool,
    **settings: Any,
) -> None:
    """Look at DATA (a table, a folder of images or texts, or arrays) and write a commented config with a
    network and training settings that fit it.

    \b
    Examples:
      nnlab init flowers.csv --target species
      nnlab init sales.csv --target sales --forecast 14
      nnlab init reviews/
      nnlab init photos/
      nnlab init photos/ --backbone timm/resnet18.a1_in1k --fine-tune
      nnlab init labels.xlsx --images photos/
      nnlab init signals.npz -o signals.yaml
    """
    from nnlab.config.file import data_from_options
    from nnlab.preprocessing.raw import SplitRule
    from nnlab.workflows.init import init

    columns = {name: kind for name, _, kind in (text.rpartition("=") for text in kinds)}
    draft = init(data_from_options(settings | {"columns": columns}), output, size, backbone, fine_tune)
    if as_json:
        facts = {"task": draft.task, "examples": draft.examples, "names": draft.names, "left_out": draft.left_out}
        facts["split"] = (draft.rule or SplitRule()).as_json()
        print_json([{"config": str(draft.path), "download": draft.download} | facts])
        return
    say(draft.description)
    if draft.rule:
        say(draft.rule.explain())
    if draft.download:
        say(f"Training will download {draft.download} from the Hugging Face hub, once; --backbone none avoids that.")
    say(f"Wrote {draft.path}\n\nNext:\n  nnlab train {quote(draft.path)}")
