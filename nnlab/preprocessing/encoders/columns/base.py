"""Each kind of column turns its parsed values into the numbers that a network takes."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from nnlab.config.sections import ColumnKind
from nnlab.errors import counted, quoted
from nnlab.formatting import format_answer
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.outliers import is_constant
from nnlab.settings import Settings

if TYPE_CHECKING:
    from polars import Series
    from scipy.sparse import csr_array

_LARGEST_FEATURE = 1e30

Range = tuple[float, float]


def held_within(numbers: np.ndarray, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
    """This is `np.clip` without its checks, which take most of the time for one row of thousands of columns."""
    return np.asarray(np.minimum(np.maximum(numbers, low), high))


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

    is_embedded: bool = False
    """If so, a column of categories has one feature, which is the category's number from 1, or else 0."""

    typical: float | str | None = None
    """This is the median in training, or the commonest category. Runs of format versions 1 and 2 have none."""

    is_ordered: ClassVar[bool] = True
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
        has_nulls = values.has_nulls()
        fitted = self._fit_present(values.drop_nulls() if has_nulls else values, standardize)
        if not fitted and not has_nulls:
            return self
        return self.model_validate(vars(self) | fitted | {"flags_missing": has_nulls, "typical": self._typical(values)})

    def _typical(self, values: "Series") -> Any:
        return values.quantile(0.5, "nearest")

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        return self._fit_scaling(values.to_numpy()) if standardize else {}

    def _fit_scaling(self, numbers: np.ndarray) -> dict[str, Any]:
        features = self._unscaled(numbers if len(numbers) else np.zeros(1))
        std = np.array([0 if is_constant(feature) else feature.std() for feature in features])
        return {"scaling": Scaling(mean=features.mean(axis=1).tolist(), std=self._divisors(std).tolist())}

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

    @property
    def sparse_width(self) -> int:
        return self.width

    @property
    def most_nonzero(self) -> int:
        """At most this many of a cell's features are not 0."""
        return self.width

    def as_sparse(self, values: "Series") -> "csr_array":
        """Returns the features as they stand beside a text's n-grams, with a row for each cell."""
        from scipy.sparse import csr_array

        by_feature = np.zeros((self.width, len(values)), np.float32)
        self.transform(values, by_feature)
        return csr_array(by_feature.T)

    def _fill(self, values: "Series", out: np.ndarray) -> None:
        features = zip(self._unscaled(values.to_numpy()), self.scaling.mean, self.scaling.scale, strict=True)
        for index, (feature, mean, scale) in enumerate(features):
            out[index] = held_within((feature - mean) * scale, -_LARGEST_FEATURE, _LARGEST_FEATURE)
        out[np.isnan(out)] = 0

    def surprises(self, values: "Series", origin: str) -> Iterator[str]:
        """Says what these values hold that training never saw."""
        if values.has_nulls() and not self.flags_missing:
            yield (
                f"{quoted(self.name)} is missing in {counted(values.null_count(), 'row')} of {origin}, and never was "
                f"in training. It is treated as {self.stand_in} there."
            )

    def notes(self, values: "Series") -> Iterator[tuple[int, str]]:
        """Yields each row whose cell is unlike any in training, with a sentence about it."""
        if not self.flags_missing and values.has_nulls():
            for row in values.is_null().arg_true():
                yield (
                    row,
                    f"{quoted(self.name)} is missing, and never was in training, so it is treated as {self.stand_in}.",
                )

    def wild_rows(self, values: "Series") -> np.ndarray:
        """Returns the rows whose values are so absurd that they are taken as missing."""
        return np.empty(0, int)

    def as_axis(self, feature: np.ndarray) -> np.ndarray | None:
        """Returns the feature in the column's own units, if it can be a chart's axis."""
        return None

    def show(self, value: Any) -> str:
        """Returns a parsed cell as people read it."""
        return format_answer(value)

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
