"""Shows notices and progress on standard error, as bars in a terminal and as plain lines in a pipe."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class Process:
    is_ours: bool = False
    """This is true under the command line, where nothing else in the process can be disturbed."""
    verbose: bool = False


process = Process()
_gathered: ContextVar[list[str] | None] = ContextVar("gathered", default=None)


class Display(Protocol):
    """A notebook shows notices and progress in its own way."""

    def add_notice(self, text: str) -> None: ...

    def set_status(self, text: str) -> None: ...

    def set_progress(self, label: str, share: float | None) -> None: ...


_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def showing_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def has_display() -> bool:
    return _display.get() is not None


def printable(text: str) -> str:
    """Replaces control characters, so that a name from a user's file cannot drive the terminal."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)


def notice(text: str) -> None:
    if (gathered := _gathered.get()) is not None:
        gathered.append(text)
    elif display := _display.get():
        display.add_notice(printable(text))
    else:
        print(printable(text), file=sys.stderr, flush=True)


def status(text: str) -> None:
    """In a notebook this line replaces the last one. Elsewhere it is a notice."""
    if (display := _display.get()) and _gathered.get() is None:
        display.set_status(printable(text))
    else:
        notice(text)


def _advancing(display: Display, label: str, total: int | None, done: int) -> Callable[[int], None]:
    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        display.set_progress(label, done / total if total else None)

    advance(0)
    return advance


@contextmanager
def gathering_notices() -> Iterator[list[str]]:
    """This thread's notices go into the list, and are not shown."""
    gathered: list[str] = []
    token = _gathered.set(gathered)
    try:
        yield gathered
    finally:
        _gathered.reset(token)


@contextmanager
def progress(label: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Notices appear above it."""
    if notebook := _display.get():
        yield _advancing(notebook, label, total, done)
        return
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        task = display.add_task(printable(label), total=total, completed=done)
        yield lambda amount: display.advance(task, amount)


def stopwatch() -> Callable[[], float]:
    started = time.perf_counter()
    return lambda: time.perf_counter() - started


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def byte_size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
