"""What a user is told when something is wrong: one message, and an exit status."""

import difflib
from collections.abc import Iterable, Sequence

KeyPath = tuple[str | int, ...]


class NnlabError(Exception):
    """Shown as its message, never as a traceback."""

    exit_status = 1


class Failure(NnlabError):
    """A check or a run failed."""


class InputError(NnlabError):
    """Bad usage, config or data."""

    exit_status = 2


class SettingError(InputError):
    """A fault at one key of a config. `ConfigFile.locating` adds the file and the line."""

    def __init__(self, path: KeyPath, problem: str) -> None:
        super().__init__(f"{dotted(path)}: {problem}" if path else problem)
        self.path = path


class BadExamples(InputError):
    """Rows or files that cannot be used. The advice is for the command line."""

    def __init__(self, listed: str, advice: str) -> None:
        super().__init__(listed + advice)
        self.listed = listed


class MissingSet(InputError):
    """A built-in set cannot be had. `ConfigFile.locating` puts the user's own command into the advice."""

    COMMAND = "nnlab train CONFIG"

    def with_command(self, command: str) -> str:
        return str(self).replace(self.COMMAND, command)


class TooLarge(InputError):
    """A request is past a limit."""


class Interrupted(NnlabError):
    """The user stopped a run."""

    exit_status = 130


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def listing(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith(("s", "batch")) else "s"
    return f"{number:,} {noun}{ending}"


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest valid name or, where none is near, the names to choose from."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word[:100].casefold(), by_folded, n=1)
    if near:
        return f'Did you mean "{by_folded[near[0]]}"?'
    return f"Choose from: {listing(list(by_folded.values()), most=40)}."


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]
