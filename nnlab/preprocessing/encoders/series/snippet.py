"""These lines of Python make a forecast's input from a CSV file of its history, without nnlab."""

from typing import TYPE_CHECKING

from nnlab.preprocessing.encoders.base import source_lines
from nnlab.preprocessing.encoders.series.times import days_of_parts
from nnlab.preprocessing.encoders.table import MISSING, MISSING_AMONG_VALUES, TableEncoder

if TYPE_CHECKING:
    from nnlab.preprocessing.encoders.series.encoder import WindowEncoder


def _time_lines(encoder: "WindowEncoder") -> list[str]:
    parts: list[str] = []
    for name, factor in zip(encoder.rule.time, encoder.clock.factors, strict=True):
        cells = f"[row[{name!r}] for row in history]"
        if encoder.column_kinds[name] == "date":
            cells = f'["1970-01-01 " * (cell[2:3] == ":") + cell for cell in {cells}]' if parts else cells
            parts.append(f'np.array({cells}, "M8[s]").astype(float) / 86400 * {factor!r}')
        else:
            parts.append(f"np.array({cells}, float) * {factor!r}")
    if len(parts) < 2:
        return [f"times = {parts[0] if parts else 'np.arange(1.0, len(history) + 1)'}"]
    return [*source_lines(days_of_parts), f"times = days_of_parts([{', '.join(parts)}], {encoder.clock.first!r})"]


def window_snippet(encoder: "WindowEncoder", others: TableEncoder, lags: int) -> list[str]:
    window, steps, frequency = encoder.window, encoder.forecast.steps, encoder.frequency
    once, group = 1 if encoder.is_flat else window, encoder.rule.group
    missing = (*MISSING, *MISSING_AMONG_VALUES, *encoder.markers.get(encoder.target, ()))
    one_series = [
        f"name = history[-1][{group!r}]  # the series to forecast",
        f"history = [row for row in history if row[{group!r}] == name]",
    ]
    channels = ["((past - level) / scale)[:, None]", f"[where] * {once}"]
    channels += [f"np.isnan(values[-{lags}:, None])"] * encoder.flags_missing
    channels += [f'[[feature(f, row) for f in about["input"]["features"]] for row in rows[-{lags}:]]'] * bool(
        others.columns
    )
    channels += [f"np.hstack([np.sin(angles), np.cos(angles)])[-{once}:]"]
    return [
        f"# The file has the columns of training, with dates such as 2024-03-31, for at least {window} steps.",
        'history = list(csv.DictReader(open("history.csv", encoding="utf-8-sig")))  # Name your own file here.',
        *(one_series if group else ['name = ""']),
        *_time_lines(encoder),
        *source_lines(frequency.steps_from, frequency.times_at),
        *(others.feature_function() if others.columns else []),
        f"by_step = dict(zip(steps_from(times.max(), times, {frequency.size!r}), history))",
        "rows, values, filled = [], [], []",
        "for step in range(min(by_step), 1):  # A gap repeats what came before it.",
        "    rows.append(by_step.get(step) or rows[-1])",
        f'    cell = by_step[step][{encoder.target!r}].strip().casefold() if step in by_step else ""',
        f"    values.append(np.nan if cell.removesuffix('.0') in {missing!r} else float(cell))",
        "    filled.append(filled[-1] if filled and np.isnan(values[-1]) else values[-1])",
        f"past, values = np.array(filled[-{window}:]), np.array(values)",
        'seen = about["input"]["series"].get(" ".join(name.casefold().split()), about["input"]["new_series"])',
        f"level = {'past[-1]' if encoder.starts_from_last else 'past.mean()'}",
        'scale = np.hypot(past.std(), seen["smallest_scale"])',
        "where = [",
        "    (2 * np.clip(value, low, high) - low - high) / (high - low or 1)",
        '    for value, (low, high) in [(level, seen["level"]), (scale, seen["scale"])]',
        "]",
        f"later = times_at(times.max(), np.arange({1 - window}, {steps + 1}), {frequency.size!r})",
        f"ahead = [{frequency.time_code} for time in later[-{steps}:]]",
        'angles = 2 * np.pi * (later[:, None] / about["input"]["periods"] % 1)',
        "channels = [",
        *(f"    {channel}," for channel in channels),
        "]",
        "x = np.hstack([np.transpose(channel).ravel() for channel in channels])"
        if encoder.is_flat
        else "x = np.hstack(channels)",
    ]
