"""Categories are one-hot, or are numbered for an Embedding."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from nnlab.errors import InputError, counted, listing, quoted
from nnlab.preprocessing.encoders.columns.base import ColumnEncoder
from nnlab.preprocessing.raw import MAX_CATEGORIES

if TYPE_CHECKING:
    from polars import Series
    from scipy.sparse import csr_array

MOST_EMBEDDED = 1_000_000


class CategoryEncoder(ColumnEncoder):
    """Each category has a feature, which is 1 in its rows and 0 elsewhere."""

    kind: Literal["category"] = "category"

    spellings: dict[str, str] = Field(default_factory=dict)
    """Categories are kept in lower case, and are shown as the data most often spelt them."""

    is_ordered = False
    stand_in = "none of the known categories"
    snippet = (
        'if f["kind"] == "category":',
        '    cell = text if f.get("keeps_case") else cell',
        '    if "categories" in f:',
        '        numbers = {name: number for number, name in enumerate(f["categories"], 1)}',
        '        return numbers.get(" ".join(cell.split()), numbers.get(cell.removesuffix(".0"), 0))',
        '    return f["category"] in (" ".join(cell.split()), cell.removesuffix(".0"))',
    )

    @property
    def width(self) -> int:
        return 1 if self.is_embedded else len(self.categories) + self.flags_missing

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        categories, limit = values.unique().sort(), MOST_EMBEDDED if self.is_embedded else MAX_CATEGORIES
        if len(categories) > limit:
            raise InputError(
                f"Column {quoted(self.name)} has {len(categories):,} categories; the limit is {limit:,}. Leave it out "
                f"with data.ignore, or let nnlab init give it an Embedding, which takes up to {MOST_EMBEDDED:,}."
            )
        return {"categories": categories.to_list()}

    def _typical(self, values: "Series") -> Any:
        return values.drop_nulls().mode().min()

    def show(self, value: Any) -> str:
        return self.spellings.get(value, str(value))

    def _codes(self, values: "Series") -> np.ndarray:
        return values.replace_strict(self.categories, range(len(self.categories)), default=-1).cast(int).to_numpy()

    def transform(self, values: "Series", out: np.ndarray) -> None:
        if self.is_embedded:
            out[0] = self._codes(values) + 1
        else:
            super().transform(values, out)

    @property
    def sparse_width(self) -> int:
        return len(self.categories) + 1 if self.is_embedded else self.width

    @property
    def most_nonzero(self) -> int:
        return 1

    def as_sparse(self, values: "Series") -> "csr_array":
        from scipy.sparse import csr_array

        if not self.is_embedded:
            return super().as_sparse(values)
        places = np.arange(len(values)), self._codes(values) + 1
        return csr_array((np.ones(len(values), np.float32), places), (len(values), self.sparse_width))

    def _fill(self, values: "Series", out: np.ndarray) -> None:
        codes = self._codes(values)
        known = np.flatnonzero(codes >= 0)
        out[codes[known], known] = 1

    def surprises(self, values: "Series", origin: str) -> Iterator[str]:
        yield from super().surprises(values, origin)
        unseen = values.filter(~values.is_in(self.categories))
        if len(unseen):
            names = listing(unseen.unique().sort().to_list(), 5)
            yield (
                f"{quoted(self.name)} has a category not seen in training ({names}) in "
                f"{counted(len(unseen), 'row')} of {origin}. It is treated as {self.stand_in}."
            )

    def notes(self, values: "Series") -> Iterator[tuple[int, str]]:
        yield from super().notes(values)
        rows = (~values.is_in(self.categories)).arg_true()
        for row, name in zip(rows, values.gather(rows), strict=True):
            yield row, f"{quoted(self.name)} is {quoted(name)}, which was not in the training data, so it is ignored."

    def describe(self, values: "Series") -> str:
        encoding = "embedded" if self.is_embedded else "one-hot"
        return f"{encoding}: {listing(list(map(self.show, values.drop_nulls().unique().sort())), 4)}"

    def sample(self) -> str | None:
        return next(iter(self.categories), None) if self.typical is None else str(self.typical)

    def form_field(self) -> dict[str, Any]:
        return {"choices": list(map(self.show, self.categories)), "value": self.show(self.sample() or "")}

    def export_description(self) -> list[dict[str, Any]]:
        features = super().export_description()
        return features[:1] if self.is_embedded else features

    def _feature_details(self) -> list[dict[str, Any]]:
        case = {"keeps_case": True} if self.keeps_case else {}
        if self.is_embedded:
            return [{"categories": self.categories} | case]
        return [{"category": category} | case for category in self.categories]
