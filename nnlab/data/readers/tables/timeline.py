"""A table's rows are put in order of time here, series by series, with a place for every step."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from nnlab.console import notice
from nnlab.data.readers.tables.columns import as_text
from nnlab.data.readers.tables.grid import Grid
from nnlab.errors import InputError, counted, quoted
from nnlab.preprocessing.encoders.series.frequency import Frequency
from nnlab.preprocessing.encoders.series.history import History
from nnlab.shell import quote

_MOST_PLACES_A_ROW = 20


@dataclass(frozen=True)
class Timeline:
    grid: Grid
    rows: np.ndarray
    """These are the usable rows, by series and then by time."""
    times: np.ndarray
    series: np.ndarray
    """This and `times` have an entry for each of `rows`."""
    names: tuple[str, ...]

    @classmethod
    def of(cls, grid: Grid, usable: np.ndarray, times: np.ndarray, group: str | None) -> Self:
        series, names = np.zeros(len(usable), int), [""]
        if group:
            cells = grid.columns[group].gather(usable)
            _, firsts, series = np.unique(as_text(cells, True).rank("dense"), return_index=True, return_inverse=True)
            names = as_text(cells).gather(firsts).to_list()
        order = np.lexsort((times[usable], series))
        by_series = np.argsort(series, kind="stable")
        if not np.array_equal(order, by_series):
            notice(f"The rows of {grid.origin} are not in order of time, so they are sorted.")
        return cls(grid, usable[order], times[usable][order], series[order], tuple(names))

    @property
    def gaps(self) -> np.ndarray:
        gaps = np.diff(self.times)[np.diff(self.series) == 0]
        return np.asarray(gaps[gaps > 0])

    def _column_of_series(self) -> str | None:
        """Returns the column with the fewest values that tells all the rows of one time apart."""
        times = pl.DataFrame({"time": self.times})
        others = sorted((cells.gather(self.rows) for cells in self.grid.columns.values()), key=pl.Series.n_unique)
        few = (cells for cells in others if 3 * cells.n_unique() <= len(cells))
        return next((cells.name for cells in few if times.with_columns(key=cells).n_unique() == len(times)), None)

    def _refuse_repeats(self, repeats: np.ndarray, frequency: Frequency) -> None:
        first, second = (self.grid.place_of(row) for row in self.rows[repeats[0] : repeats[0] + 2])
        time, later = map(frequency.show, self.times[repeats[0] : repeats[0] + 2])
        if time != later:
            raise InputError(
                f"{first} ({time}) and {second} ({later}) fall on one step of {frequency.name}. A forecast needs "
                "evenly spaced times: add the rows up or average them, by hour or by day."
            )
        column = None if self.names[0] else self._column_of_series()
        advice = "Keep one row for each time, or name the column of the series with --group or data.group."
        if column:
            advice = f"If each {quoted(column)} is a series of its own, add --group {quote(column)}."
        raise InputError(
            f"{first} and {second} are both at {time}; {counted(len(repeats), 'row')} in all repeat a time. {advice}"
        )

    def history(self, table: pl.DataFrame, values: np.ndarray, frequency: Frequency) -> History:
        edges = np.searchsorted(self.series, np.arange(len(self.names) + 1))
        last_times = self.times[edges[1:] - 1]
        steps = np.concatenate([
            frequency.steps_from(last, self.times[start:stop], frequency.size)
            for last, (start, stop) in zip(last_times, pairwise(edges), strict=True)
        ])  # fmt: skip
        jumps = np.where(np.diff(self.series) == 0, np.diff(steps), 1)
        if not jumps.all():
            self._refuse_repeats(np.flatnonzero(jumps == 0), frequency)
        places = np.append(0, np.cumsum(jumps))
        if places[-1] > _MOST_PLACES_A_ROW * len(places):
            before, after = (self.grid.place_of(row) for row in self.rows[jumps.argmax() :][:2])
            raise InputError(
                f"In steps of {frequency.name}, nearly all of {self.grid.origin} is gaps. The longest, of "
                f"{jumps.max():,} steps, lies between {before} and {after}. Check those times."
            )
        placed = np.full(places[-1] + 1, np.nan)
        placed[places] = values[self.rows]
        gaps, missing = len(placed) - len(places), int(np.isnan(values[self.rows]).sum())
        if gaps or missing:
            found = [f"{counted(gaps, 'step')} with no row"] * bool(gaps) + [counted(missing, "missing value")] * bool(
                missing
            )
            notice(
                f"{self.grid.origin} has {' and '.join(found)}. The last known value stands in for each in the "
                "network's input. They are left out of the targets and the scores."
            )
        rows, starts = np.repeat(self.rows, np.append(jumps, 1)), np.append(places[edges[:-1]], len(placed))
        return History(table, frequency, self.names, starts, last_times, rows, placed)
