"""Numbers and booleans each have one feature. With bins, a number also has a ramp for each."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from nnlab.errors import quoted
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.columns.base import ColumnEncoder, Range, held_within
from nnlab.preprocessing.outliers import WILD_GAP, are_wild

if TYPE_CHECKING:
    from polars import Series

_MARGIN = 0.5
"""A number may lie this share of the training range outside it before it is held back."""
_CORE = 3
"""Beside ramps, the number itself is held within this many interquartile ranges of its median."""
_RAMP_HEIGHT = 0.6
"""Ramps are many, so each starts with less say than the number itself."""


def _follows_time(numbers: np.ndarray, times: np.ndarray) -> bool:
    """Returns whether the numbers only ever rise, or only ever fall, as time goes on."""
    step = 1 + len(numbers) // 5000
    numbers, times = numbers[::step], times[::step]
    in_order = numbers[np.argsort(times, kind="stable")]
    changes = np.diff(in_order[~np.isnan(in_order)])
    return not (changes > 0).any() or not (changes < 0).any()


def _is_outside(numbers: np.ndarray, limits: Range | None) -> np.ndarray:
    low, high = limits or (-np.inf, np.inf)
    return np.asarray((numbers < low) | (numbers > high))


class NumberEncoder(ColumnEncoder):
    kind: Literal["number"] = "number"
    trained_range: Range | None = None
    """The ordinary training values lay in this range. Without one, every value is taken as it is."""
    is_trend: bool = False
    """A trend, such as a year, leaves its range as a matter of course, and is held at the very edge."""
    bins: int = 0
    edges: tuple[float, ...] = ()
    """A ramp rises from each of these quantiles to the next, so that a network can bend wherever the data needs it."""

    json_type = "number"

    def fit(self, values: "Series", standardize: bool = True, times: np.ndarray | None = None) -> Self:
        fitted = super().fit(values, standardize)
        if fitted.trained_range is None or times is None:
            return fitted
        return fitted.model_copy(update={"is_trend": _follows_time(values.to_numpy(), times)})

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        if not standardize or not len(values):
            return super()._fit_present(values, standardize)
        numbers = values.to_numpy()
        ordinary = numbers[~are_wild(numbers)]
        fitted = self._fit_scaling(ordinary)
        fitted["trained_range"] = (float(ordinary.min()), float(ordinary.max()))
        return fitted | self._fit_ramps(ordinary) if self.bins and fitted["scaling"].std[0] else fitted

    def _fit_ramps(self, numbers: np.ndarray) -> dict[str, Any]:
        ordered = np.sort(numbers)
        edges = np.unique(ordered)
        if len(edges) <= 2:
            return {}
        if len(edges) > self.bins + 1:
            edges = np.unique(ordered[np.linspace(0, len(ordered) - 1, self.bins + 1).round().astype(int)])
        sample = ordered[:: 1 + len(ordered) // 20_000]
        first, median, third = np.quantile(sample, [0.25, 0.5, 0.75])
        means = [sample.clip(low, high).mean() for low, high in pairwise(edges)]
        heights = np.diff(edges) / _RAMP_HEIGHT
        return {
            "edges": edges.tolist(),
            "scaling": Scaling(mean=(median, *means), std=(third - first or numbers.std(), *heights)),
        }

    @property
    def _ranges(self) -> list[Range]:
        """Each feature follows the number only within its own range."""
        low, high = self._limits["held_within"]
        if not self.edges:
            return [(low, high)]
        centre, reach = self.scaling.mean[0], _CORE * self.scaling.std[0]
        return [(max(low, centre - reach), min(high, centre + reach)), *pairwise(self.edges)]

    def _held(self, numbers: np.ndarray, limits: dict[str, Range]) -> np.ndarray:
        held = held_within(numbers, *limits["held_within"])
        held[_is_outside(numbers, limits.get("ignored_outside"))] = np.nan
        return held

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

    def _unscaled(self, numbers: np.ndarray) -> np.ndarray:
        if not (limits := self._limits):
            return numbers[None]
        if not self.edges:
            return self._held(numbers, limits)[None]
        lows, highs = np.array(self._ranges).T[:, :, None]
        return held_within(self._held(numbers, limits), lows, highs)

    def _are_as_trained(self, values: "Series") -> bool:
        """Nearly always they are, and this takes far less time than the search for those that are not."""
        if not self.trained_range or values.null_count() == len(values):
            return True
        return bool(self.trained_range[0] <= values.min() and values.max() <= self.trained_range[1])  # type: ignore[operator]

    def wild_rows(self, values: "Series") -> np.ndarray:
        if self._are_as_trained(values):
            return super().wild_rows(values)
        return np.flatnonzero(_is_outside(values.to_numpy(), self._limits.get("ignored_outside")))

    def notes(self, values: "Series") -> Iterator[tuple[int, str]]:
        yield from super().notes(values)
        if self.is_trend or not self.trained_range or self._are_as_trained(values) or not self._limits:
            return
        numbers, (low, high) = values.to_numpy(), self.trained_range
        rows = np.flatnonzero(_is_outside(numbers, self._limits["held_within"]))
        for row, held in zip(rows.tolist(), self._held(numbers[rows], self._limits), strict=True):
            taken = self.stand_in if np.isnan(held) else f"{held:g}"
            yield (
                row,
                (
                    f"{quoted(self.name)} is {numbers[row]:g}, far outside the {low:g} to {high:g} of training, "
                    f"so it is treated as {taken}."
                ),
            )

    def _feature_details(self) -> list[dict[str, Any]]:
        features = super()._feature_details()
        if not self._limits:
            return features
        return [own | self._limits | {"held_within": ends} for own, ends in zip(features, self._ranges, strict=True)]

    def as_axis(self, feature: np.ndarray) -> np.ndarray:
        return np.asarray(feature.astype(np.float64) * self.scaling.std[0] + self.scaling.mean[0])

    def describe(self, values: "Series") -> str:
        return f"{values.min():.4g} to {values.max():.4g}" if values.count() else "empty"  # type: ignore[str-bytes-safe]

    def sample(self) -> float:
        return float(f"{self.scaling.mean[0]:.3g}" if self.typical is None else self.typical)

    def form_field(self) -> dict[str, Any]:
        return {"type": "number", "value": np.format_float_positional(self.sample(), trim="-")}


class BooleanEncoder(ColumnEncoder):
    kind: Literal["boolean"] = "boolean"

    json_type = "boolean"
    is_ordered = False
    snippet = ('if f["kind"] == "boolean":', '    cell = cell in ("true", "yes", "t", "y", "1", "1.0")')

    def _divisors(self, std: np.ndarray) -> np.ndarray:
        # Dividing by a rare flag's small std would only blow it up.
        return np.asarray(std > 1e-6, float)

    def describe(self, values: "Series") -> str:
        return "0 or 1"

    def show(self, value: Any) -> str:
        return "yes" if value else "no"

    def sample(self) -> str:
        return self.show(self.scaling.mean[0] > 0.5 if self.typical is None else self.typical)

    def form_field(self) -> dict[str, Any]:
        return {"choices": ["no", "yes"], "value": self.sample()}
