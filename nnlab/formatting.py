"""Answers and users' text are written out for people and for spreadsheets."""

import re
from typing import Any

_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def as_text_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    is_risky = text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in ("\t", "\r")
    return f"'{text}" if is_risky and not _PLAIN_NUMBER.fullmatch(text) else text


def format_answer(answer: Any, nothing: str = "(none)") -> str:
    if isinstance(answer, str):
        return answer
    if isinstance(answer, list):
        return "; ".join(answer) or nothing
    if isinstance(answer, dict):
        return ", ".join(f"{name} {format_answer(value)}" for name, value in answer.items())
    return f"{answer:,.0f}" if 1e5 <= abs(answer) < 1e15 else f"{answer:.5g}"
