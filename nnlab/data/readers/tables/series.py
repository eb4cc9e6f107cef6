"""This reader takes a table of values in time. Each step with a whole window behind it is an example."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from nnlab.config.sections import Data, Forecast
from nnlab.console import notice
from nnlab.data.inspection.sample import Column
from nnlab.data.inspection.seasons import settle_forecast
from nnlab.data.inspection.series import find_clock, find_series_time, reason_to_leave_out_of_window
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables import columns
from nnlab.data.readers.tables.cells import Cells
from nnlab.data.readers.tables.structure import ParsedTable, as_column
from nnlab.data.readers.tables.timeline import Timeline
from nnlab.errors import InputError, counted, listing, quoted
from nnlab.files import check_unpacked_size
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.encoders.series.frequency import find_frequency, usual_gap
from nnlab.preprocessing.encoders.series.history import History
from nnlab.preprocessing.encoders.series.times import Clock
from nnlab.preprocessing.examples import content_hash, row_hashes
from nnlab.preprocessing.raw import Labels, Raw, SplitRule, name_key

_FEWEST_WINDOWS = 10


def _time_columns(cells: Cells, data: Data, others: Sequence[str]) -> list[Column]:
    table = ParsedTable(cells, data, {})
    if data.time:
        return list(map(table.column, cells.grid.find(data.time_columns, "data.time")))
    if found := find_series_time([table.column(name) for name in others if cells.kind(name) != "text"]):
        return found
    raise InputError(
        f"Which column of {cells.grid.origin} has the time? Name it with --time (in a config, data.time), with dates "
        "such as 2024-03-31. If the rows simply follow one another, give --time none."
    )


class SeriesReader:
    def __init__(self, cells: Cells, problems: Problems, request: ReadRequest) -> None:
        self.cells, self.problems, self.request = cells, problems, request
        self.grid, self.data = cells.grid, request.data
        self.left_out: dict[str, str] = {}

    def _timeline(self, parsed: dict[str, pl.Series], rule: SplitRule, clock: Clock) -> Timeline:
        """The `rule` has this file's own spelling of each column."""
        self.cells.add_bad_cells(parsed, self.problems)
        for name in filter(None, (*rule.time, rule.group)):
            empty = columns.is_missing(self.grid.columns[name], self.cells.kind(name))
            self.problems.add(empty.arg_true().to_numpy(), f"{quoted(name)} is missing")
        parts = [as_column(parsed[name], self.cells.kind(name)).values for name in rule.time]
        times = clock.times(parts) if parts else np.arange(1.0, len(self.grid) + 1)
        skipped = self.problems.settle(len(self.grid), self.data.skip_bad)
        return Timeline.of(self.grid, np.delete(np.arange(len(self.grid)), skipped), times, rule.group)

    def _without_useless(self, parsed: dict[str, pl.Series], others: Sequence[str]) -> dict[str, pl.Series]:
        for name in (name for name in others if name not in self.cells.stated or self.cells.kind(name) == "text"):
            reason = columns.reason_to_leave_out(parsed[name])
            reason = reason or reason_to_leave_out_of_window(as_column(parsed[name], self.cells.kind(name)))
            if reason := "a forecast takes no text" if self.cells.kind(name) == "text" else reason:
                notice(f"Leaving out the column {quoted(name)}: {reason}.")
                self.left_out[name] = reason
        return {name: values for name, values in parsed.items() if name not in self.left_out}

    def _first_reading(self, target: str, forecast: Forecast) -> tuple[History, WindowEncoder]:
        if self.cells.kind(target) != "number":
            raise InputError(f"A forecast is of numbers, but {quoted(target)} holds other values. Check --target.")
        group = next(
            iter(self.grid.find([self.data.group_column] if self.data.group_column else [], "data.group")), None
        )
        unused = {target, group, *self.grid.find(self.data.ignore, "in data.ignore")}
        time = _time_columns(self.cells, self.data, [name for name in self.grid.columns if name not in unused])
        rule, clock = SplitRule(time=[one.name for one in time], group=group), find_clock(time)
        if target in (*rule.time, group):
            raise InputError(f"{quoted(target)} is the target, so it cannot also be the time or name the series.")
        others = [name for name in self.grid.columns if name not in {*unused, *rule.time}]
        self.cells.kinds |= {group: "category"} if group else {}
        parsed = self.cells.new_inputs([*rule.time, *filter(None, [group]), target, *others], None)
        parsed = self._without_useless(parsed, others)
        timeline = self._timeline(parsed, rule, clock)
        if len(timeline.gaps) < 2:
            raise InputError(
                f"{self.grid.origin} has too few different times to forecast from. Check --time and --group."
            )
        frequency = find_frequency(timeline.times, timeline.gaps, clock.first != "number")
        history = timeline.history(pl.DataFrame(parsed), parsed[target].to_numpy(), frequency)
        rule = rule.model_copy(update={"forecast": settle_forecast(forecast, history)})
        table = {key: value for key, value in self.cells.new_encoder(parsed) if key != "kind"}
        return history, WindowEncoder(**table, rule=rule, target=target, clock=clock, frequency=frequency)

    def _later_reading(self, encoder: WindowEncoder) -> History:
        parsed = self.cells.known_inputs(encoder)
        own = dict(zip(encoder.column_names, parsed, strict=True))
        rule = SplitRule(time=[own[name] for name in encoder.rule.time], group=own.get(encoder.rule.group or ""))
        timeline, frequency = self._timeline(parsed, rule, encoder.clock), encoder.frequency
        if len(timeline.gaps) > 2 and not 0.65 < usual_gap(timeline.gaps) / frequency.length < 1.5:
            found = find_frequency(timeline.times, timeline.gaps, encoder.clock.first != "number")
            raise InputError(f"{self.grid.origin} has steps of {found.name}, but the model's are {frequency.name}.")
        return timeline.history(pl.DataFrame(parsed), parsed[own[encoder.target]].to_numpy(), frequency)

    def _latest_windows(self, history: History, encoder: WindowEncoder) -> np.ndarray:
        lasts = history.starts[1:] - 1
        is_usable = history.has_window(encoder.window)[lasts]
        need = f"the last {counted(encoder.window, 'step')} of {quoted(encoder.target)}"
        if not is_usable.any():
            known = np.bincount(history.series, ~np.isnan(history.values)).max()
            raise InputError(f"A forecast needs {need}, but {self.grid.origin} has too few values ({known:,.0f}).")
        if short := [name for name, has_window in zip(history.names, is_usable, strict=True) if not has_window]:
            notice(f"No forecast for {listing(short)}: it needs {need}.")
        return np.asarray(lasts[is_usable])

    def _all_windows(self, history: History, encoder: WindowEncoder) -> np.ndarray:
        steps = encoder.forecast.steps
        origins = np.flatnonzero(history.has_window(encoder.window) & history.has_future(steps))
        # Between the training, validation and test windows, as many as there are steps are of no use.
        fewest = 1 if self.request.encoder else 3 * steps + _FEWEST_WINDOWS
        if len(np.unique(history.times()[origins])) < fewest:
            raise InputError(
                f"{self.grid.origin} is too short to forecast {counted(steps, 'step')} from a window of "
                f"{encoder.window:,}: that takes about {encoder.window + steps + fewest:,} steps with values. Add "
                "data, or forecast fewer steps."
            )
        check_unpacked_size(Path(self.grid.origin), 32 * len(origins) * steps)
        return origins

    def read(self, targets: Sequence[str]) -> Raw:
        if isinstance(encoder := self.request.encoder, WindowEncoder):
            history = self._later_reading(encoder)
        elif encoder or not self.data.forecast:
            raise InputError(f"{self.grid.origin}: the run in model.transfer was not trained to forecast.")
        else:
            history, encoder = self._first_reading(targets[0], self.data.forecast)
        steps, labelled = encoder.forecast.steps, self.request.labelled
        origins = (self._all_windows if labelled else self._latest_windows)(history, encoder)
        names = tuple(f"step {step + 1}" for step in range(steps))
        series = np.array([content_hash(name_key(name).encode()) for name in history.names], np.uint64)
        times = history.times(1)
        # Rounding lets another file, which ends at another time, give the same step the same hash.
        facts = np.column_stack([np.round(times * 86_400), np.nan_to_num(history.filled)])
        return Raw(
            self.grid.origin,
            encoder,
            history,
            Labels(history.future(steps), columns=names) if labelled else None,
            history.name_of,
            skipped=np.delete(np.arange(len(history)), origins),
            hashes=row_hashes(facts) ^ series[history.series],
            times=np.round(times, 6),
            ends=np.round(history.times(steps), 6),
            rule=encoder.rule,
            target_columns=(encoder.target,),
            left_out=self.left_out,
        )
