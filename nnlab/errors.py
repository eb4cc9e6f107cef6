"""An error gives the user one message, and the process an exit status."""

import difflib
from collections.abc import Iterable, Sequence

KeyPath = tuple[str | int, ...]


class NnlabError(Exception):
    """The user sees this error as its message, never as a traceback."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of the traceback."""
        return [f"{type(self).__name__}: {self}"]


class Failure(NnlabError):
    """A check or a run failed."""


class InputError(NnlabError):
    """The command line, the config or the data is wrong."""

    exit_status = 2


class SettingError(InputError):
    """One key of a config is wrong. `ConfigFile.locating` adds the file and the line."""

    def __init__(self, path: KeyPath, problem: str) -> None:
        super().__init__(f"{dotted(path)}: {problem}" if path else problem)
        self.path = path
        self.problem = problem


class BadExamples(InputError):
    """Some rows or files cannot be used. The advice is for the command line."""

    def __init__(self, listed: str, advice: str) -> None:
        super().__init__(listed + advice)
        self.listed = listed


class MissingSet(InputError):
    """A built-in set cannot be had. `ConfigFile.locating` puts the user's own command into the advice."""

    COMMAND = "nnlab train CONFIG"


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
    plural = f"{noun}es" if noun.endswith(("s", "batch")) else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest valid name or, where none is near, all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word[:100].casefold(), by_folded, n=1)
    if near:
        return f'Did you mean "{by_folded[near[0]]}"?'
    return f"Choose from: {listing(list(by_folded.values()), most=40)}."


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]
