"""Each kind of column turns its parsed values into the numbers that a network takes."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from nnlab.config.sections import ColumnKind
from nnlab.errors import InputError, counted, listing, quoted
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.outliers import WILD_GAP, are_wild, is_constant
from nnlab.preprocessing.raw import MAX_CATEGORIES
from nnlab.settings import Settings

if TYPE_CHECKING:
    from polars import Series

_DAYS_IN_YEAR_WEEK_AND_DAY = (365.2425, 7, 1)
_LARGEST_FEATURE = 1e30
_WHOLE_CYCLE = 0.85
_MARGIN = 0.5
"""A number may lie this share of the training range outside it before it is held back."""

Range = tuple[float, float]


class ColumnEncoder(Settings):
    """The methods here suit a column of numbers. Other kinds override them."""

    name: str
    kind: ColumnKind
    categories: tuple[str, ...] = ()
    scaling: Scaling = Scaling.model_construct()
    keeps_case: bool = False
    """If so, categories such as Bb and bb are different ones."""
    flags_missing: bool = False
    """If so, a further feature is 1 where the cell is empty."""

    json_type: ClassVar[str] = "string"
    stand_in: ClassVar[str] = "its training mean"
    """A missing value is taken as this."""
    snippet: ClassVar[tuple[str, ...]] = ()
    """An export's function `feature(f)` reads a `cell` of this kind with these lines."""

    @property
    def width(self) -> int:
        return len(self.scaling.mean) + self.flags_missing

    def fit(self, values: "Series", standardize: bool = True, times: np.ndarray | None = None) -> Self:
        """`times` has each row's place in time, if the rows form a record."""
        fitted = self._fit_present(values.drop_nulls(), standardize)
        return self.model_validate(dict(self) | fitted | {"flags_missing": values.has_nulls()})

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        if not standardize:
            return {}
        features = self._unscaled(values.to_numpy() if len(values) else np.zeros(1))
        std = np.array([0 if is_constant(feature) else feature.std() for feature in features])
        return {"scaling": Scaling(mean=tuple(features.mean(axis=1)), std=tuple(self._divisors(std)))}

    def _unscaled(self, numbers: np.ndarray) -> np.ndarray:
        """Returns a row for each feature, with NaN where the cell is missing."""
        return numbers[None]

    def _divisors(self, std: np.ndarray) -> np.ndarray:
        return std

    def transform(self, values: "Series", out: np.ndarray) -> None:
        """Fills `out`, which holds zeros and has a row for each feature."""
        self._fill(values, out)
        if self.flags_missing:
            out[-1] = values.is_null().to_numpy()

    def _fill(self, values: "Series", out: np.ndarray) -> None:
        features = zip(self._unscaled(values.to_numpy()), self.scaling.mean, self.scaling.scale, strict=True)
        for index, (feature, mean, scale) in enumerate(features):
            out[index] = ((feature - mean) * scale).clip(-_LARGEST_FEATURE, _LARGEST_FEATURE)
        np.nan_to_num(out, copy=False)

    def surprises(self, values: "Series", origin: str) -> Iterator[str]:
        """Says what these values hold that training never saw."""
        if values.has_nulls() and not self.flags_missing:
            yield (
                f"{quoted(self.name)} is missing in {counted(values.null_count(), 'row')} of {origin}, and never was "
                f"in training; taking {self.stand_in} there."
            )

    def notes(self, values: "Series") -> Iterator[tuple[int, str]]:
        """Yields each row whose cell is unlike any in training, with a sentence about it."""
        if not self.flags_missing:
            for row in values.is_null().arg_true():
                yield row, f"{quoted(self.name)} is missing, and never was in training; taking {self.stand_in}."

    def wild_rows(self, values: "Series") -> np.ndarray:
        """Returns the rows whose values are so absurd that they are taken as missing."""
        return np.empty(0, int)

    def as_axis(self, feature: np.ndarray) -> np.ndarray | None:
        """Returns the feature in the column's own units, if it can be a chart's axis."""
        return None

    @abstractmethod
    def describe(self, values: "Series") -> str:
        """Tells the reader of a config what the column holds."""

    @abstractmethod
    def sample(self) -> object:
        """Returns a valid cell."""

    @abstractmethod
    def form_field(self) -> dict[str, Any]:
        """Tells the page of `serve` how to ask for a cell."""

    def _feature_details(self) -> list[dict[str, Any]]:
        pairs = zip(self.scaling.mean, self.scaling.scale, strict=True)
        return [{"mean": mean, "scale": scale} for mean, scale in pairs]

    def export_description(self) -> list[dict[str, Any]]:
        features = [{"column": self.name, "kind": self.kind} | details for details in self._feature_details()]
        if self.flags_missing:
            features.append({"column": self.name, "kind": "missing"})
        return features


def _follows_time(numbers: np.ndarray, times: np.ndarray) -> bool:
    """Returns whether the numbers only ever rise, or only ever fall, as time goes on."""
    step = 1 + len(numbers) // 5000
    numbers, times = numbers[::step], times[::step]
    in_order = numbers[np.argsort(times, kind="stable")]
    changes = np.diff(in_order[~np.isnan(in_order)])
    return not (changes > 0).any() or not (changes < 0).any()


class NumberEncoder(ColumnEncoder):
    kind: Literal["number"] = "number"
    trained_range: Range | None = None
    """The ordinary training values lay in this range. Without one, every value is taken as it is."""
    is_trend: bool = False
    """A trend, such as a year, leaves its range as a matter of course, and is held at the very edge."""

    json_type = "number"

    def fit(self, values: "Series", standardize: bool = True, times: np.ndarray | None = None) -> Self:
        fitted = super().fit(values, standardize)
        if fitted.trained_range is None or times is None:
            return fitted
        return fitted.model_copy(update={"is_trend": _follows_time(values.to_numpy(), times)})

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        if not standardize or not len(values):
            return super()._fit_present(values, standardize)
        ordinary = values.filter(~are_wild(values.to_numpy()))
        return super()._fit_present(ordinary, standardize) | {"trained_range": (ordinary.min(), ordinary.max())}

    def _widened(self, share: float) -> Range:
        assert self.trained_range
        low, high = self.trained_range
        return low - share * (high - low), high + share * (high - low)

    @property
    def _limits(self) -> dict[str, Range]:
        if self.trained_range is None or not self.scaling.std[0]:
            return {}
        if self.is_trend:
            return {"held_within": self.trained_range}
        return {"held_within": self._widened(_MARGIN), "ignored_outside": self._widened(WILD_GAP)}

    def _is_outside(self, numbers: np.ndarray, limit: str) -> np.ndarray:
        low, high = self._limits.get(limit, (-np.inf, np.inf))
        return np.asarray((numbers < low) | (numbers > high))

    def _unscaled(self, numbers: np.ndarray) -> np.ndarray:
        if not self._limits:
            return numbers[None]
        held = numbers.clip(*self._limits["held_within"])
        held[self._is_outside(numbers, "ignored_outside")] = np.nan
        return np.asarray(held[None])

    def wild_rows(self, values: "Series") -> np.ndarray:
        return np.flatnonzero(self._is_outside(values.to_numpy(), "ignored_outside"))

    def notes(self, values: "Series") -> Iterator[tuple[int, str]]:
        yield from super().notes(values)
        if self.is_trend or not self.trained_range:
            return
        numbers, (low, high) = values.to_numpy(), self.trained_range
        rows = np.flatnonzero(self._is_outside(numbers, "held_within"))
        for row, held in zip(rows.tolist(), self._unscaled(numbers[rows])[0], strict=True):
            taken = self.stand_in if np.isnan(held) else f"{held:g}"
            yield (
                row,
                (
                    f"{quoted(self.name)} is {numbers[row]:g}, far outside the {low:g} to {high:g} of training; "
                    f"taking {taken}."
                ),
            )

    def _feature_details(self) -> list[dict[str, Any]]:
        return [details | self._limits for details in super()._feature_details()]

    def as_axis(self, feature: np.ndarray) -> np.ndarray:
        return np.asarray(feature.astype(np.float64) * self.scaling.std[0] + self.scaling.mean[0])

    def describe(self, values: "Series") -> str:
        return f"{values.min():.4g} to {values.max():.4g}" if values.count() else "empty"  # type: ignore[str-bytes-safe]

    def sample(self) -> float:
        return float(f"{self.scaling.mean[0]:.3g}")

    def form_field(self) -> dict[str, Any]:
        return {"type": "number", "value": self.sample()}


class BooleanEncoder(ColumnEncoder):
    kind: Literal["boolean"] = "boolean"

    json_type = "boolean"
    snippet = ('if f["kind"] == "boolean":', '    cell = cell in ("true", "yes", "t", "y", "1", "1.0")')

    def _divisors(self, std: np.ndarray) -> np.ndarray:
        # Dividing by a rare flag's small std would only blow it up.
        return np.asarray(std > 1e-6, float)

    def describe(self, values: "Series") -> str:
        return "0 or 1"

    def sample(self) -> str:
        return "yes"

    def form_field(self) -> dict[str, Any]:
        return {"choices": ["no", "yes"]}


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

    def sample(self) -> str:
        return str(np.datetime64(round(self.scaling.mean[0]), "D"))

    def form_field(self) -> dict[str, Any]:
        return {"type": "date", "value": self.sample()}

    def _feature_details(self) -> list[dict[str, Any]]:
        trend, *scalings = super()._feature_details()
        waves = [{"wave": wave, "period": period} for period in _DAYS_IN_YEAR_WEEK_AND_DAY for wave in ("sin", "cos")]
        trend |= {"held_within": self.trained_range} if self.trained_range else {}
        return [trend, *(wave | scaling for wave, scaling in zip(waves, scalings, strict=True))]


class CategoryEncoder(ColumnEncoder):
    """Each category has a feature, which is 1 in its rows and 0 elsewhere."""

    kind: Literal["category"] = "category"

    stand_in = "no category"
    snippet = (
        'if f["kind"] == "category":',
        '    cell = text if f.get("keeps_case") else cell',
        '    return f["category"] in (" ".join(cell.split()), cell.removesuffix(".0"))',
    )

    @property
    def width(self) -> int:
        return len(self.categories) + self.flags_missing

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        categories = values.unique().sort()
        if len(categories) > MAX_CATEGORIES:
            raise InputError(
                f"Column {quoted(self.name)} has {len(categories):,} categories; the limit is {MAX_CATEGORIES:,}. "
                "Leave it out: --ignore, or data.ignore."
            )
        return {"categories": categories.to_list()}

    def _fill(self, values: "Series", out: np.ndarray) -> None:
        indices = range(len(self.categories))
        codes = values.replace_strict(self.categories, indices, default=-1).cast(int).to_numpy()
        known = np.flatnonzero(codes >= 0)
        out[codes[known], known] = 1

    def surprises(self, values: "Series", origin: str) -> Iterator[str]:
        yield from super().surprises(values, origin)
        unseen = values.filter(~values.is_in(self.categories))
        if len(unseen):
            names = listing(unseen.unique().sort().to_list(), 5)
            yield (
                f"{quoted(self.name)} has a category not seen in training ({names}) in "
                f"{counted(len(unseen), 'row')} of {origin}; taking it as none of the known ones."
            )

    def notes(self, values: "Series") -> Iterator[tuple[int, str]]:
        yield from super().notes(values)
        rows = (~values.is_in(self.categories)).arg_true()
        for row, name in zip(rows, values.gather(rows), strict=True):
            yield row, f"{quoted(self.name)} is {quoted(name)}, which training never saw; taking {self.stand_in}."

    def describe(self, values: "Series") -> str:
        return f"one-hot: {listing(values.drop_nulls().unique().sort().to_list(), 4)}"

    def sample(self) -> str | None:
        return next(iter(self.categories), None)

    def form_field(self) -> dict[str, Any]:
        return {"choices": self.categories}

    def _feature_details(self) -> list[dict[str, Any]]:
        return [
            {"category": category} | ({"keeps_case": True} if self.keeps_case else {}) for category in self.categories
        ]


AnyColumn = Annotated[NumberEncoder | BooleanEncoder | DateEncoder | CategoryEncoder, Field(discriminator="kind")]
