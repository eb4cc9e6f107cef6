"""A season is the number of steps after which a series repeats itself. The window is chosen to hold some."""

from collections.abc import Sequence

import numpy as np

from nnlab.config.sections import Forecast
from nnlab.preprocessing.encoders.series.history import History

_SHARE_LOOKED_AT = 0.65
"""The later values may be held out, so they have no say."""
_MOST_SERIES = 30
_LONGEST_SEASON = 200
"""A longer cycle, such as a year of days, is left to the calendar, unless it is a single day."""
_SHORTEST_WINDOW = 28


def _early_values(history: History) -> list[np.ndarray]:
    series = np.split(history.values, history.starts[1:-1])[:: 1 + len(history.names) // _MOST_SERIES]
    return [values[: round(_SHARE_LOOKED_AT * len(values))][-20_000:] for values in series]


def _change(series: Sequence[np.ndarray], lag: int) -> float:
    """Returns how much values typically differ from those so many steps before, beyond any steady trend."""
    sizes = []
    for values in series:
        changes = values[lag:] - values[: max(len(values) - lag, 0)]
        if len(known := changes[~np.isnan(changes)]) >= max(lag // 2, 4):
            sizes.append(abs(known - np.median(known)).mean() / (np.nanstd(values) or 1))
    return float(np.mean(sizes)) if sizes else np.nan


def _is_season(series: Sequence[np.ndarray], lag: int) -> bool:
    """A whole season back, the values are clearly nearer than they are a little more or less far back."""
    away = max(1, round(lag / 4))
    around = np.mean([_change(series, lag - away), _change(series, lag + away)])
    count = sum(map(len, series))
    return bool(_change(series, lag) < around * (1 - max(0.03, 2.5 / np.sqrt(count))))


def find_season(history: History) -> int:
    """Returns the season whose last round best foretells the next, or 1 if there is none."""
    frequency, series = history.frequency, _early_values(history)
    lags = [
        lag for lag in frequency.seasons if lag <= _LONGEST_SEASON or (lag * frequency.length < 1.01 and lag <= 1440)
    ]
    lags = lags if frequency.periods else list(range(2, _LONGEST_SEASON))
    seasons = {lag: _change(series, lag) for lag in lags if _is_season(series, lag)}
    # Every multiple of a season is one too, so the shortest of the good ones is taken.
    allowed = 1.05 if frequency.periods else 1.2
    return next((lag for lag, change in seasons.items() if change <= allowed * min(seasons.values()) + 1e-9), 1)


def settle_forecast(forecast: Forecast, history: History) -> Forecast:
    """Fills in what the config leaves open. A short series gets a short window, which leaves more to learn from."""
    season = forecast.season or find_season(history)
    wanted = max(2 * forecast.steps, _SHORTEST_WINDOW, season * (2 if season < 100 else 1))
    if history.frequency.periods and (week := round(7 / history.frequency.length)) <= _LONGEST_SEASON:
        wanted = max(wanted, week)
    affordable = int(np.median(np.diff(history.starts)) // 5)
    window = forecast.window or max(min(wanted, affordable, 10_000), season, 2)
    return Forecast(steps=forecast.steps, window=window, season=season if season <= window else 1)
