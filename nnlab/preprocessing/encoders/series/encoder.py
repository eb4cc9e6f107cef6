"""A forecast's input is a window of the target's past, with the past of the other columns and the calendar."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from nnlab.config.sections import Forecast, Model
from nnlab.config.yaml_text import inline
from nnlab.errors import InputError, SettingError, quoted
from nnlab.model.layers.base import Shape, every_layer
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.base import Encoder, Span
from nnlab.preprocessing.encoders.columns.base import Range
from nnlab.preprocessing.encoders.series.frequency import AnyFrequency
from nnlab.preprocessing.encoders.series.history import History
from nnlab.preprocessing.encoders.series.snippet import window_snippet
from nnlab.preprocessing.encoders.series.times import Clock
from nnlab.preprocessing.encoders.series.windows import Channels, Windows, means_and_stds
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.examples import ColumnValues, Store
from nnlab.preprocessing.raw import Raw, SplitRule, name_key
from nnlab.settings import Positive, Settings

_SMALLEST_SCALE = 0.25
"""A flat window's scale is this share of its series' usual one."""
_FEATURES_OF_OTHERS = 128
_FEWEST_CYCLES = 1.9
_HARMONICS = 3
CALENDAR = "the calendar"


class SeriesStats(Settings):
    """Training saw a series' levels and scales within these ranges."""

    level: Range = (0, 0)
    scale: Range = (0, 0)
    smallest_scale: Positive


def _place_within(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Returns −1 at the low end of each range and 1 at the high end, and goes no further."""
    low, high = ranges.T
    return np.asarray((2 * values.clip(low, high) - low - high) / np.where(high > low, high - low, 1))


class WindowEncoder(TableEncoder):
    """Its columns are all that it reads: the time, any series' name, the target and the others."""

    kind: Literal["window"] = "window"  # type: ignore[assignment]
    rule: SplitRule
    target: str
    clock: Clock
    frequency: AnyFrequency
    is_flat: bool = True
    """A network of Dense layers gets a vector, and any other gets steps × channels."""
    starts_from_last: bool = False
    """A window's level is its last value if that is the better forecast, and otherwise its mean."""
    flags_missing: bool = False
    periods: tuple[float, ...] = ()
    """The calendar's channels are the sine and the cosine of the time, for each of these periods."""
    series_stats: dict[str, SeriesStats] = Field(default_factory=dict)

    takes = "the history of a series"

    @property
    def forecast(self) -> Forecast:
        assert self.rule.forecast
        return self.rule.forecast

    @property
    def window(self) -> int:
        assert self.forecast.window
        return self.forecast.window

    @property
    def _others(self) -> TableEncoder:
        roles = {*self.rule.time, self.rule.group, self.target}
        return TableEncoder.model_construct(
            columns=tuple(column for column in self.columns if column.name not in roles), markers=self.markers
        )

    @property
    def _lags(self) -> int:
        """In a vector, the other columns go back only this far, so that many of them do not drown the target."""
        affordable = max(_FEATURES_OF_OTHERS // (self._others.shape[0] + 1), 2)
        return min(affordable, self.window) if self.is_flat else self.window

    def _layout(self) -> list[tuple[str, int, int]]:
        """Lists each column's channels in order: whose they are, how many, and for how many steps."""
        once = 1 if self.is_flat else self.window
        return [
            (self.target, 1, self.window),
            (self.target, 2, once),
            (self.target, int(self.flags_missing), self._lags),
            *((column.name, column.width, self._lags) for column in self._others.columns),
            (CALENDAR, 2 * len(self.periods), once),
        ]

    @property
    def shape(self) -> Shape:
        if self.is_flat:
            return (sum(count * steps for _, count, steps in self._layout()),)
        return (self.window, sum(count for _, count, _ in self._layout()))

    def feature_spans(self) -> Mapping[str, Span]:
        owners = [name for name, count, steps in self._layout() for _ in range(count * (steps if self.is_flat else 1))]
        everywhere = np.array(owners * (1 if self.is_flat else self.window))
        return {name: np.flatnonzero(everywhere == name) for name in dict.fromkeys(owners)}

    def for_model(self, model: Model) -> Encoder:
        if model.layers[0].looks_up:
            raise SettingError(
                ("model", "layers", 0), "a forecast takes numbers, not tokens. Start with Dense or LSTM."
            )
        layouts = [layer.input_layout for layer in every_layer(model.layers) if layer.input_layout]
        wants_steps = len(model.input) > 1 if model.input else "sequence" in layouts or "any" in layouts[:1]
        return self.model_copy(update={"is_flat": not wants_steps})

    def with_embeddings(self, raw: Raw) -> Encoder:
        return self

    def _of_others(self, raw: Raw) -> Raw:
        table = raw.inputs.table
        columns = [table.to_series(self.column_names.index(name)) for name in self._others.column_names]
        return Raw(raw.origin, self._others, type(table)(columns), None, lambda row: f"row {row + 1}")

    def _periods(self, span: float) -> tuple[float, ...]:
        """Part of a cycle says nothing about the rest of it, and a step cannot show a wave shorter than two."""
        cycles = [period for period in self.frequency.periods if span >= _FEWEST_CYCLES * period]
        waves = (period / harmonic for period in cycles for harmonic in range(1, _HARMONICS + 1))
        return tuple(wave for wave in waves if wave > 1.5 * self.frequency.length)

    def fit(self, raw: Raw, rows: np.ndarray, standardize: bool = True) -> Encoder:
        history: History = raw.inputs
        means, stds = means_and_stds(history, rows, self.window)
        future, last = history.future(self.forecast.steps)[rows], history.filled[rows]
        starts_from_last = bool(np.nansum(abs(future - last[:, None])) < np.nansum(abs(future - means[:, None])))
        levels, series, stats = last if starts_from_last else means, history.series[rows], {}
        for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(series)) + 1):
            smallest = _SMALLEST_SCALE * (stds[own].mean() or stds.mean() or 1)
            scales = np.hypot(stds[own], smallest)
            stats[history.names[series[own[0]]]] = SeriesStats(
                level=(levels[own].min(), levels[own].max()),
                scale=(scales.min(), scales.max()),
                smallest_scale=smallest,
            )
        times = history.times()
        is_trained = times <= times[rows].max()
        table_rows = np.unique(history.rows[is_trained])
        others = self._others.fit(self._of_others(raw), table_rows) if self._others.columns else self._others
        assert isinstance(others, TableEncoder)
        fitted = {column.name: column for column in others.columns}
        changes = {
            "columns": tuple(fitted.get(column.name, column) for column in self.columns),
            "starts_from_last": starts_from_last,
            "flags_missing": bool(np.isnan(history.values[is_trained]).mean() > 0.002),
            "periods": self._periods(np.ptp(times[is_trained])),
            "series_stats": stats,
        }
        return self.model_copy(update=changes)

    @property
    def _stats_of_new_series(self) -> SeriesStats:
        return SeriesStats(smallest_scale=min(own.smallest_scale for own in self.series_stats.values()))

    def _stats(self, names: Sequence[str]) -> list[SeriesStats]:
        known, new = {name_key(name): own for name, own in self.series_stats.items()}, self._stats_of_new_series
        return [known.get(name_key(name), new) for name in names]

    def transform(self, raw: Raw) -> Windows:
        if not isinstance(history := raw.inputs, History):
            raise InputError(f"{raw.origin} is not a table, but this model takes {self.takes}.")
        stats = self._stats(history.names)
        means, stds = np.zeros((2, len(history)))
        means[raw.rows], stds[raw.rows] = means_and_stds(history, raw.rows, self.window)
        levels = history.filled if self.starts_from_last else means
        scales = np.hypot(stds, np.array([own.smallest_scale for own in stats])[history.series])
        heights = _place_within(levels, np.array([own.level for own in stats])[history.series])
        widths = _place_within(scales, np.array([own.scale for own in stats])[history.series])
        others = np.empty((len(history.table), 0), np.float32)
        if self._others.columns:
            others = np.asarray(self._others.transform(self._of_others(raw)))
        # The calendar is known ahead, so its last steps are those of the forecast.
        angles = 2 * np.pi * (history.times(self.forecast.steps)[:, None] / self.periods % 1)
        once = 1 if self.is_flat else self.window
        channels = [
            Channels(np.column_stack([heights, widths]), once, is_constant=True),
            Channels(np.isnan(history.values)[:, None][:, : self.flags_missing], self._lags),
            Channels(others[history.rows], self._lags),
            Channels(np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32), once),
        ]
        return Windows(history, self.forecast, levels, scales, channels, self.is_flat)

    def relative_targets(self, store: Store, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        assert isinstance(store, Windows)
        return store.relative(rows, y) if y.size else y

    def notes(self, raw: Raw) -> dict[int, list[str]]:
        history: History = raw.inputs
        notes: dict[int, list[str]] = defaultdict(list)
        known = set(map(name_key, self.series_stats))
        missing = np.append(0, np.cumsum(np.isnan(history.values)))
        of_rows = self._others.notes(self._of_others(raw)) if self._others.columns else {}
        for place in raw.rows.tolist():
            notes[place] += of_rows.get(history.rows[place], [])
            if name_key(name := history.names[history.series[place]]) not in known:
                notes[place].append(f"Training never saw the series {quoted(name)}.")
            count = missing[place + 1] - missing[place + 1 - self.window]
            if np.isnan(history.values[place]) or (count > self.window / 5 and not self.flags_missing):
                notes[place].append(f"{quoted(self.target)} is missing at {count} of the last {self.window} steps.")
        return notes

    def column_values(self, raw: Raw, rows: np.ndarray) -> dict[str, ColumnValues]:
        return {}

    def linear_features(self, x: np.ndarray, scaling: Scaling) -> np.ndarray:
        return x

    def as_axes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def describe(self, raw: Raw) -> str:
        history: History = raw.inputs
        times = history.times()
        first, last = map(self.frequency.show, (times.min(), times.max()))
        series = f" in {len(history.names):,} series" if self.rule.group else ""
        season = (
            f"a season of {self.forecast.season:,} steps" if self.forecast.season != 1 else "no short repeating pattern"
        )
        return (
            f"{len(history):,} values of {quoted(self.target)}{series}, from {first} to {last} in steps of "
            f"{self.frequency.name}, with {season}"
        )

    def data_lines(self, raw: Raw) -> list[str]:
        lines = [
            "forecast:",
            f"  steps: {self.forecast.steps}  # how far ahead",
            f"  window: {self.window}  # how many past steps the network sees",
            f"  season: {self.forecast.season}  # the series repeats after this many steps; 1 if it does not",
            *self._marker_lines(),
            "columns:  # only their past is used",
        ]
        return lines + [f"  {inline(column.name)}: {column.kind}" for column in self.columns]

    def form(self) -> dict[str, Any]:
        return {"type": "forecast", "columns": self.column_names, "window": self.window, "step": self.frequency.name}

    def export_description(self) -> dict[str, Any]:
        stats = {name_key(name): own.model_dump() for name, own in self.series_stats.items()}
        described = {"series": stats, "new_series": self._stats_of_new_series.model_dump(), "periods": self.periods}
        return self._others.export_description() | described | self.forecast.model_dump()

    def snippet_imports(self) -> list[str]:
        return ["import csv"]

    def snippet(self) -> list[str]:
        return window_snippet(self, self._others, self._lags)
