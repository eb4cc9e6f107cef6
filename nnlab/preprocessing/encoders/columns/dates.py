"""A date is a trend, and a place in several cycles."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.columns.base import ColumnEncoder, Range
from nnlab.preprocessing.outliers import are_wild

if TYPE_CHECKING:
    from polars import Series

_DAYS_IN_YEAR_WEEK_AND_DAY = (365.2425, 7, 1)
_WHOLE_CYCLE = 0.85


class DateEncoder(ColumnEncoder):
    """A date becomes its days since 1970, and the sine and cosine of its place in the year, the week and the day."""

    kind: Literal["date"] = "date"
    trained_range: Range | None = None
    """The trend is held within these days, since nothing says that it goes on."""

    snippet = (
        'if f["kind"] == "date":',
        '    cell = (np.datetime64(cell.upper()) - np.datetime64("1970")) / np.timedelta64(1, "D")',
        '    cell = getattr(np, f["wave"])(2 * np.pi * cell / f["period"]) if "wave" in f else cell',
    )

    def fit(self, values: "Series", standardize: bool = True, times: np.ndarray | None = None) -> Self:
        fitted = super().fit(values)
        first, last = fitted.trained_range or (0, np.inf)
        if times is None or last - first >= _WHOLE_CYCLE * _DAYS_IN_YEAR_WEEK_AND_DAY[0]:
            return fitted
        # In under a year the trend is partly the season. The last fifth's level carries further than the last day's.
        return fitted.model_copy(update={"trained_range": (first, last - (last - first) / 5)})

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        if not len(values):
            return super()._fit_present(values, standardize=True)
        days = values.filter(~are_wild(values.to_numpy()))
        scaling = super()._fit_present(days, standardize=True)["scaling"]
        first, last = days.to_numpy().min(), days.to_numpy().max()
        # Part of a cycle says nothing about the rest of it. Times of day with no date are all there is.
        is_whole = [
            last - first >= _WHOLE_CYCLE * period or last - first < period <= 1 for period in _DAYS_IN_YEAR_WEEK_AND_DAY
        ]
        std = scaling.std * np.append(True, np.repeat(is_whole, 2))
        return {"scaling": Scaling(mean=scaling.mean, std=tuple(std)), "trained_range": (first, last)}

    def _unscaled(self, numbers: np.ndarray) -> np.ndarray:
        trend = numbers.clip(*self.trained_range) if self.trained_range else numbers
        angles = [2 * np.pi * (numbers % period) / period for period in _DAYS_IN_YEAR_WEEK_AND_DAY]
        return np.stack([trend, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])

    def _divisors(self, std: np.ndarray) -> np.ndarray:
        # The waves lie within ±1 already.
        return np.append(std[0], std[1:] > 1e-6)

    def describe(self, values: "Series") -> str:
        days = values.drop_nulls().to_numpy()
        if not len(days):
            return "empty"
        first, last = (np.datetime64(int(day), "D") for day in (days.min(), days.max()))
        return f"{first} to {last}; as a trend, and as the time of year, week and day"

    def show(self, value: Any) -> str:
        return str(np.datetime64(round(value * 1440), "m")).replace("T", " ").removesuffix(" 00:00")

    def sample(self) -> str:
        day = self.scaling.mean[0] if self.typical is None else float(self.typical)
        return str(np.datetime64(round(day * 1440), "m") if self._has_time else np.datetime64(round(day), "D"))

    @property
    def _has_time(self) -> bool:
        return any(self.scaling.std[-2:])

    def form_field(self) -> dict[str, Any]:
        if self._has_time and self.trained_range and 0 <= self.trained_range[0] <= self.trained_range[1] < 1:
            return {"type": "time", "value": self.sample().partition("T")[2]}
        return {"type": "datetime-local" if self._has_time else "date", "value": self.sample()}

    def _feature_details(self) -> list[dict[str, Any]]:
        trend, *scalings = super()._feature_details()
        waves = [{"wave": wave, "period": period} for period in _DAYS_IN_YEAR_WEEK_AND_DAY for wave in ("sin", "cos")]
        trend |= {"held_within": self.trained_range} if self.trained_range else {}
        return [trend, *(wave | scaling for wave, scaling in zip(waves, scalings, strict=True))]
