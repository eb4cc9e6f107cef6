"""This module starts `nnlab`, finds the command asked for, and turns errors into exit statuses."""

import errno
import gc
import importlib
import keyword
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from nnlab import __version__
from nnlab.cache import remove_temporary_entries
from nnlab.cli.options import verbose_option
from nnlab.console import notice, process
from nnlab.errors import Interrupted, NnlabError, quoted, suggest

COMMANDS = (
    "init", "summary", "train", "resume", "refit", "evaluate", "predict", "explain", "audit", "report", "trace",
    "tune", "lr-find", "export", "import", "script", "serve", "devices", "schema",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = cmd_name.replace("-", "_") + "_" * keyword.iskeyword(cmd_name)
        command: click.Command = importlib.import_module(f"nnlab.cli.commands.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"There is no command {quoted(args[0])}. {suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="nnlab")
@verbose_option
def nnlab() -> None:
    """Describe a neural network in YAML; check its arithmetic, train it and use it.

    \b
    Start here:
      nnlab summary fashion_cnn
      nnlab train fashion_cnn data.source=fashion_mnist_sample
    """


def _advice_on(error: click.ClickException) -> str:
    command = error.ctx.command if isinstance(error, click.UsageError) and error.ctx else None
    if command and isinstance(error, click.NoSuchOption) and any(one.name == "overrides" for one in command.params):
        return "To change a setting of the config, write it as in train.epochs=3."
    if command and command.name == "init" and "extra argument" in error.message:
        return "To name the column that is to be predicted, write --target NAME."
    return ""


def main(arguments: list[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    try:
        return int(nnlab.main(arguments, "nnlab", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        if advice := _advice_on(error):
            notice(advice)
        return error.exit_code
    except NnlabError as error:
        notice(str(error))
        return error.exit_status
    except (click.Abort, KeyboardInterrupt):
        notice("Interrupted.")
        return Interrupted.exit_status
    except MemoryError:
        notice("Out of memory. Use a smaller model, a smaller train.batch_size or less data (data.limit).")
        return 1
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename:
            return 1  # This is how Windows reports that the reader of a pipe has gone.
        notice(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        return 2 if error.filename else 1


def run() -> NoReturn:
    """Runs nnlab as a process of its own, which allows a quiet start and a quick end."""
    process.is_ours = True
    # Start-up makes many objects and no garbage; nor need pydantic search every package for plug-ins.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # A notebook hands down its own backend, which matplotlib cannot load outside it.
    os.environ["MPLBACKEND"] = "agg"
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    # It gets a descriptor of its own, since number 2 is silenced while TensorFlow loads.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="replace")
    status = main()
    with suppress(OSError):
        sys.stdout.flush()
    remove_temporary_entries()
    # Unloading TensorFlow takes most of a second, and every file is already on the disk.
    os._exit(status)
