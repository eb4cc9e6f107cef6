"""Each kind of column turns its parsed values into the numbers that a network takes."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from nnlab.config.sections import ColumnKind
from nnlab.errors import InputError, counted, listing, quoted
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.raw import MAX_CATEGORIES
from nnlab.settings import Settings

if TYPE_CHECKING:
    from polars import Series

_DAYS_IN_YEAR_WEEK_AND_DAY = (365.2425, 7, 1)
_LARGEST_FEATURE = 1e30


class ColumnEncoder(Settings):
    """The methods here suit a column of numbers. Other kinds override them."""

    name: str
    kind: ColumnKind
    categories: tuple[str, ...] = ()
    scaling: Scaling = Scaling.model_construct()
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

    def fit(self, values: "Series", standardize: bool = True) -> Self:
        fitted = self._fit_present(values.drop_nulls(), standardize)
        return self.model_validate(dict(self) | fitted | {"flags_missing": values.has_nulls()})

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        if not standardize:
            return {}
        features = self._unscaled(values.to_numpy() if len(values) else np.zeros(1))
        std = np.where(np.ptp(features, axis=1) > 0, features.std(axis=1), 0)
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


class NumberEncoder(ColumnEncoder):
    kind: Literal["number"] = "number"

    json_type = "number"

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

    snippet = (
        'if f["kind"] == "date":',
        '    cell = (np.datetime64(cell.upper()) - np.datetime64("1970")) / np.timedelta64(1, "D")',
        '    cell = getattr(np, f["wave"])(2 * np.pi * cell / f["period"]) if "wave" in f else cell',
    )

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        return super()._fit_present(values, standardize=True)

    def _unscaled(self, numbers: np.ndarray) -> np.ndarray:
        angles = [2 * np.pi * (numbers % period) / period for period in _DAYS_IN_YEAR_WEEK_AND_DAY]
        return np.stack([numbers, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])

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
        return [trend, *(wave | scaling for wave, scaling in zip(waves, scalings, strict=True))]


class CategoryEncoder(ColumnEncoder):
    """Each category has a feature, which is 1 in its rows and 0 elsewhere."""

    kind: Literal["category"] = "category"

    stand_in = "no category"
    snippet = (
        'if f["kind"] == "category":',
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

    def describe(self, values: "Series") -> str:
        return f"one-hot: {listing(values.drop_nulls().unique().sort().to_list(), 4)}"

    def sample(self) -> str | None:
        return next(iter(self.categories), None)

    def form_field(self) -> dict[str, Any]:
        return {"choices": self.categories}

    def _feature_details(self) -> list[dict[str, Any]]:
        return [{"category": category} for category in self.categories]


AnyColumn = Annotated[NumberEncoder | BooleanEncoder | DateEncoder | CategoryEncoder, Field(discriminator="kind")]
