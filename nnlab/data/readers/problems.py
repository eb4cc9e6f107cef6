"""Errors in the data are gathered, so that the user sees them all at once."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from nnlab.console import notice
from nnlab.errors import BadExamples, counted

Rows = Sequence[int] | np.ndarray
_MOST_LISTED = 100
_MOST_ALIKE = 5


class Problems:
    def __init__(self, origin: str, noun: str, place_of: Callable[[int], str]) -> None:
        self._origin, self._noun, self._place_of = origin, noun, place_of
        self._rows: list[np.ndarray] = []
        self._are_minor, self._unlisted = True, 0
        self._set_aside: list[int] = []
        self._reasons: Counter[str] = Counter()
        self._lines: list[tuple[int, str]] = []

    def add(self, rows: Rows, reason: str, detail: Callable[[int], str] | None = None, is_minor: bool = False) -> None:
        """Minor problems alone are listed and skipped without asking."""
        rows = np.asarray(rows, int)[~np.isin(rows, self._set_aside)]
        if len(rows):
            self._are_minor &= is_minor
            self._rows.append(rows)
            self._reasons[reason] += len(rows)
            listed = rows[: _MOST_LISTED if detail else _MOST_ALIKE if len(rows) <= _MOST_ALIKE else 1].tolist()
            others = f", and so in {len(rows) - 1:,} more rows" if len(listed) == 1 < len(rows) else ""
            self._lines += [(row, detail(row) if detail else reason + others) for row in listed]
            self._unlisted += 0 if others else len(rows) - len(listed)

    def set_aside(self, rows: list[int], reason: str) -> None:
        """These rows are no examples at all, so whatever else is wrong with them does not matter."""
        self.add(rows, reason, is_minor=True)
        self._set_aside += rows

    @property
    def rows(self) -> np.ndarray:
        return np.unique(np.concatenate(self._rows)) if self._rows else np.empty(0, int)

    def settle(self, total: int, skip: bool) -> np.ndarray:
        """Returns the rows to leave out, or raises an error that lists them if they may not be skipped."""
        if not self._rows:
            return np.empty(0, int)
        rows = self.rows
        share = f"{len(rows):,} of {counted(total, self._noun)}"
        lines = [f"  {self._place_of(row)}: {text}" for row, text in sorted(self._lines)[:_MOST_LISTED]]
        if unlisted := self._unlisted + len(self._lines) - len(lines):
            lines.append(f"  and {unlisted:,} more")
        if (skip or self._are_minor) and len(rows) < total:
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in self._reasons.items())
            notice("\n".join([f"Skipping {share} of {self._origin}: {reasons}.", *lines[:10]]))
            return rows
        way_out = "\nMend them, or leave them out: --skip-bad, or data.skip_bad=true for train."
        if any("is not a number" in reason for reason in self._reasons):
            way_out += "\nIf a column holds categories, say so: --column NAME=category, or data.columns."
        message = "\n".join([f"{self._origin}: {share} cannot be used:", *lines])
        raise BadExamples(message, way_out if len(rows) < total else "")
